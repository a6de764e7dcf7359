// Asks the driver for its overview again and again, and has each part of the page show it.

import * as api from "./api.js";
import { byId } from "./dom.js";
import { clock } from "./format.js";
import { showGraph } from "./graph.js";
import { showHeadline, showVerdict } from "./headline.js";
import { showCommits, showNotices } from "./lists.js";
import { showPlots } from "./plots.js";
import { showSql } from "./sql.js";

const REFRESH_MS = 1000;
const THEME_KEY = "rillway-theme";

/** @type {api.Overview | null} */
let last = null;

/** @type {() => Promise<void>} */
async function refresh() {
  const overview = await api.overview().catch(() => null);
  document.body.classList.toggle("is-stale", overview?.status.phase !== "Running");
  if (overview === null) {
    const since = last ? ` These figures are from ${clock(last.now)}.` : "";
    return showVerdict(["bad", "The driver does not answer", `The query has ended, or has a new driver.${since}`]);
  }
  last = overview;
  byId("unlock").hidden = !overview.needsToken;
  for (const showPart of [showHeadline, showGraph, showPlots, showNotices, showCommits, showSql]) showPart(overview);
}

/** @type {(chosen: string | null) => void} */
function useTheme(chosen) {
  if (chosen) document.documentElement.dataset.theme = chosen;
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  byId("theme").textContent = isDark ? "Light" : "Dark";
  byId("theme").onclick = () => {
    useTheme(isDark ? "light" : "dark");
    localStorage.setItem(THEME_KEY, isDark ? "light" : "dark");
  };
}

byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  api.useToken(/** @type {HTMLInputElement} */ (byId("token")).value.trim());
  await refresh();
  byId("refused").hidden = !last?.needsToken;
});

addEventListener("resize", () => {
  if (last) for (const showPart of [showGraph, showPlots]) showPart(last);
});

try {
  useTheme(localStorage.getItem(THEME_KEY));
} catch {
  // A browser may forbid storage.
  useTheme(null);
}

for (;;) {
  if (!document.hidden || !last) await refresh().catch(reportError);
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
