// The SQL box.

import { select } from "./api.js";
import { byId, html, table } from "./dom.js";
import { counted } from "./format.js";

const SHOWN_ROWS = 1000;

const form = /** @type {HTMLFormElement} */ (byId("sql"));
const statement = /** @type {HTMLTextAreaElement} */ (byId("statement"));
const button = /** @type {HTMLButtonElement} */ (form.querySelector("button"));

/** @type {(value: unknown) => boolean} */
const isNumber = (value) => typeof value !== "string" && /^-?\d/.test(JSON.stringify(value) ?? "");

/** @type {(value: unknown) => Node | string} */
function cell(value) {
  if (value == null) return html("span", { class: "quiet" }, "null");
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @type {() => Promise<[note: string, result: HTMLElement]>} */
async function run() {
  const { error, columns, rows } = await select(statement.value);
  if (error) return ["", html("pre", { class: "bad" }, error)];
  if (new Set(columns).size < columns.length) {
    return ["", html("pre", { class: "bad" }, "Two columns have one name. Rename one with AS.")];
  }
  // A null is left out of its row, and a column may be called `constructor`.
  const shown = rows.slice(0, SHOWN_ROWS).map((row) => columns.map((name) => (Object.hasOwn(row, name) ? row[name] : null)));
  const heads = columns.map((name, index) => ({ name, isNumber: shown.some((row) => isNumber(row[index])) }));
  const note = (rows.length > SHOWN_ROWS ? `The first ${SHOWN_ROWS.toLocaleString("en")} of ` : "") + counted(rows.length, "row");
  return [note, table(heads, shown.map((row) => row.map(cell)))];
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (button.disabled) return;
  button.disabled = true;
  const [note, result] = await run().catch(() => ["", html("pre", { class: "bad" }, "The driver did not answer.")]);
  byId("sql-note").replaceChildren(note);
  byId("result").replaceChildren(result);
  button.disabled = false;
});

statement.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

/** @type {(overview: import("./api.js").Overview) => void} */
export function showSql({ tables, needsToken }) {
  const wasHidden = form.hidden;
  form.hidden = tables.length === 0 || needsToken;
  if (form.hidden || !wasHidden || statement.value) return;
  const name = /^[a-z_]\w*$/i.test(tables[0]) ? tables[0] : `\`${tables[0].replaceAll("`", "``")}\``;
  statement.value = `SELECT * FROM ${name} LIMIT 20`;
}
