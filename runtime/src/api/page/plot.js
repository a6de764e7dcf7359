// One plot over time, as lines or as stacked layers, which shows its values under the pointer.

import { html, show, svg } from "./dom.js";
import { amount, clock, unitOf } from "./format.js";

/** @typedef {import("./api.js").Sample} Sample */
/** @typedef {{name: string, of: (sample: Sample) => number | null | undefined}} Series */
/**
 * `lacking` says why it may have no values.
 * @typedef {{title: string, series: Series[], scale?: import("./format.js").Scale, isStacked?: boolean, lacking: string}} Spec
 */

const [LEFT, TOP, BOTTOM] = [52, 8, 116];
const SHORTEST_SPAN_MS = 10_000;

/** @type {(most: number) => number} */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/**
 * The stretches of indices that have values.
 * @type {(values: (number | null)[]) => number[][]}
 */
function stretches(values) {
  /** @type {number[][]} */
  const all = [[]];
  values.forEach((value, index) => (value === null ? all.push([]) : all[all.length - 1].push(index)));
  return all.filter((stretch) => stretch.length > 0);
}

export class Plot {
  #heading = html("figcaption", { class: "heading" });
  #canvas = svg("svg", { role: "img" });
  #tip = html("div", { class: "tip", hidden: "" });
  /** @type {number | null} */
  #pointer = null;
  #redraw = () => {};
  element = html("figure", { class: "card plot" }, this.#heading, this.#canvas, this.#tip);

  constructor() {
    /** @type {(pointer: number | null) => void} */
    const point = (pointer) => {
      this.#pointer = pointer;
      this.#redraw();
    };
    this.#canvas.addEventListener("pointermove", (event) => point(event.clientX - this.#canvas.getBoundingClientRect().left));
    this.#canvas.addEventListener("pointerleave", () => point(null));
  }

  /**
   * @param {Spec} spec
   * @param {Sample[]} samples
   */
  draw(spec, samples) {
    this.#redraw = () => this.draw(spec, samples);
    const { title, series, scale, isStacked } = spec;
    const keys = series.map(({ name }, index) => html("li", {}, html("i", { class: `series-${index}` }), name));
    show(this.#heading, html("h2", {}, title), html("ul", { class: "legend" }, ...keys));
    this.#canvas.setAttribute("aria-label", `${title}, over time`);
    this.#tip.hidden = true;

    const width = this.#canvas.getBoundingClientRect().width;
    const values = series.map(({ of }) => samples.map((sample) => of(sample) ?? null));
    /** @type {(layer: number, index: number) => number} */
    const below = (layer, index) => (isStacked ? values.slice(0, layer).reduce((sum, own) => sum + (own[index] ?? 0), 0) : 0);
    const tops = values.map((own, layer) => own.map((value, index) => (value === null ? null : value + below(layer, index))));
    const known = tops.flat().filter((value) => value !== null);
    if (known.length === 0) {
      const why = samples.length > 0 ? spec.lacking : "No figures yet.";
      return this.#canvas.replaceChildren(svg("text", { x: width / 2, y: BOTTOM / 2, "text-anchor": "middle" }, why));
    }

    const most = Math.max(...known) || 2;
    const unit = scale && unitOf(most, scale);
    const top = roundUp(most / (unit?.[0] ?? 1)) * (unit?.[0] ?? 1);
    const end = samples[samples.length - 1].time;
    const start = Math.min(samples[0].time, end - SHORTEST_SPAN_MS);
    const xs = samples.map(({ time }) => LEFT + ((time - start) / (end - start)) * (width - LEFT));
    /** @type {(value: number) => number} */
    const y = (value) => BOTTOM - (value / top) * (BOTTOM - TOP);
    const axes = [0, top / 2, top].flatMap((value) => [
      svg("line", { class: "grid", x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, value ? amount(value, scale, unit) : "0"),
    ]);
    axes.push(svg("text", { x: LEFT, y: BOTTOM + 17 }, clock(start)));
    axes.push(svg("text", { x: width, y: BOTTOM + 17, "text-anchor": "end" }, clock(end)));

    const shapes = tops.map((own, layer) => {
      const parts = stretches(own).flatMap((stretch) => {
        const upper = stretch.map((index) => `${xs[index]},${y(own[index] ?? 0)}`);
        const lower = stretch.map((index) => `${xs[index]},${y(below(layer, index))}`).reverse();
        const outline = [...upper, ...lower].join(" ");
        if (stretch.length === 1 && isStacked) return [svg("polyline", { class: "curve", points: outline })];
        if (stretch.length === 1) return [svg("circle", { class: "dot", cx: xs[stretch[0]], cy: y(own[stretch[0]] ?? 0), r: 2.5 })];
        if (isStacked) return [svg("polygon", { class: "layer", points: outline })];
        const shade = layer === 0 ? [svg("polygon", { class: "area", points: outline })] : [];
        return [...shade, svg("polyline", { class: "curve", points: upper.join(" ") })];
      });
      return svg("g", { class: `series-${layer}` }, ...parts);
    });
    this.#canvas.replaceChildren(...axes, ...shapes.reverse());
    if (this.#pointer !== null) this.#explain(spec, samples, xs, this.#pointer);
  }

  /**
   * @param {Spec} spec
   * @param {Sample[]} samples
   * @param {number[]} xs
   * @param {number} pointer
   */
  #explain({ series, scale }, samples, xs, pointer) {
    const nearest = xs.reduce((best, x, index) => (Math.abs(x - pointer) < Math.abs(xs[best] - pointer) ? index : best), 0);
    this.#canvas.append(svg("line", { class: "cursor", x1: xs[nearest], x2: xs[nearest], y1: TOP, y2: BOTTOM }));
    const lines = series.map(({ name, of }, index) => {
      const value = of(samples[nearest]);
      const shown = html("b", {}, value == null ? "–" : amount(value, scale));
      return html("div", {}, html("i", { class: `series-${index}` }), `${name} `, shown);
    });
    this.#tip.replaceChildren(html("div", { class: "quiet" }, clock(samples[nearest].time)), ...lines);
    const isLeft = xs[nearest] > xs[xs.length - 1] / 2;
    Object.assign(this.#tip.style, { left: isLeft ? `${LEFT + 24}px` : "", right: isLeft ? "" : "24px" });
    this.#tip.hidden = false;
  }
}
