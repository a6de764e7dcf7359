// Builds elements. Strings always become text nodes, so nothing that a query or a row holds is read as markup.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string | false | null} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {T}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Leaves an element alone if it would not change, so that a selection in it lasts.
 * @type {(element: Element, ...children: Child[]) => void}
 */
export function show(element, ...children) {
  const wanted = fill(/** @type {Element} */ (element.cloneNode()), {}, children);
  if (!wanted.isEqualNode(element)) element.replaceChildren(...wanted.childNodes);
}

/** @type {(columns: {name: string, isNumber: boolean}[], rows: Child[][]) => HTMLElement} */
export function table(columns, rows) {
  /** @type {(tag: string, cells: Child[]) => HTMLElement} */
  const row = (tag, cells) =>
    html("tr", {}, ...cells.map((cell, index) => html(tag, columns[index].isNumber ? { class: "number" } : {}, cell)));
  const head = html("thead", {}, row("th", columns.map((column) => column.name)));
  return html("table", {}, head, html("tbody", {}, ...rows.map((cells) => row("td", cells))));
}
