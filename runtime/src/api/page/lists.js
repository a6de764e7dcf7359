// Recent checkpoints, warnings and failures, the latest first.

import { byId, html, show, table } from "./dom.js";
import { clock, duration } from "./format.js";

/** @typedef {import("./api.js").Overview} Overview */

const COLUMNS = [
  { name: "Batch", isNumber: false },
  { name: "Committed", isNumber: false },
  { name: "Took", isNumber: true },
];
const SHOWN_COMMITS = 6;

/** @type {(text: string) => HTMLElement} */
const quiet = (text) => html("p", { class: "quiet" }, text);

/** @type {(overview: Overview) => void} */
export function showCommits({ commits, status }) {
  show(byId("location"), status.checkpoint?.location ?? "");
  const rows = commits
    .slice(-SHOWN_COMMITS)
    .reverse()
    .map(({ batchId, time, tookMs }) => [String(batchId), clock(time), tookMs === null ? "restored" : duration(tookMs)]);
  show(byId("commits"), rows.length > 0 ? table(COLUMNS, rows) : quiet("None yet."));
}

/** @type {(overview: Overview) => void} */
export function showNotices({ notices }) {
  const items = notices.toReversed().map(({ time, isFailure, message, count }) =>
    html(
      "li",
      {},
      html("b", { class: isFailure ? "bad" : "warn" }, isFailure ? "Failure" : "Warning"),
      html("span", { class: "quiet" }, count > 1 ? `${count} times, last at ${clock(time)}` : clock(time)),
      message === null ? quiet("Its text needs the token, below.") : html("pre", {}, message),
    ),
  );
  show(byId("notices"), items.length > 0 ? html("ul", {}, ...items) : quiet("None since this driver started."));
}
