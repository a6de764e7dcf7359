// The stages as a graph: a row for each, so that their loads line up, and the shuffles as lanes beside them.

import { byId, html, svg } from "./dom.js";
import { amount, counted, percent } from "./format.js";

/** @typedef {import("./api.js").Stage} Stage */
/** @typedef {{key: string, next: string[], row: HTMLElement, kind: string}} Vertex */

const LANE = 16;
const BEND = 16;
/** A stage whose busiest task works less than this holds nothing up yet. */
const BOTTLENECK_SHARE = 0.7;
/** Below this, which one is the busiest is chance. */
const NOTABLE_SHARE = 0.05;

/** @type {(load: import("./api.js").Load) => HTMLElement} */
function bar({ busy, busiest, backPressured }) {
  const [working, waiting, tick] = ["series-0", "series-1", "tick"].map((name) => html("i", { class: name }));
  working.style.width = `${busy * 100}%`;
  waiting.style.width = `${Math.min(backPressured, 1 - busy) * 100}%`;
  tick.style.left = `${busiest * 100}%`;
  const label = `${percent(busy)} busy, ${percent(backPressured)} waiting for the next stage, busiest task ${percent(busiest)}`;
  return html("div", { class: "bar", role: "img", title: label, "aria-label": label }, working, waiting, busiest >= 0.01 && tick);
}

/** @type {(stage: Stage, isBusiest: boolean) => Vertex[]} */
function verticesOf({ id, name, tasks, feeds, sinks, load }, isBusiest) {
  const isBottleneck = isBusiest && load.busiest >= BOTTLENECK_SHARE;
  const kind = isBottleneck ? "is-bottleneck" : "";
  const badge = html("span", { class: isBottleneck ? "badge warn" : "badge quiet" }, isBottleneck ? "Bottleneck" : "Busiest");
  const [what, where] = name === "driver" ? ["collect", "in the driver"] : [name, counted(tasks ?? 1, "task")];
  const title = [html("b", {}, what), " ", html("span", { class: "quiet" }, where), " ", isBusiest && badge];
  const row = html(
    "li",
    { class: `stage ${kind}` },
    html("div", { class: "name" }, ...title),
    html("div", { class: "rate" }, amount(load.rowsPerSecond), html("span", { class: "quiet" }, " rows/s")),
    bar(load),
    html("div", { class: "share" }, percent(load.busy), html("span", { class: "quiet" }, " busy")),
  );
  const ends = sinks.map((sink, index) => {
    const label = sink.name === "default" ? `${sink.format} sink` : `${sink.format} sink · ${sink.name}`;
    return { key: `${id}/${index}`, next: [], kind: "is-sink", row: html("li", {}, html("div", { class: "name quiet" }, label)) };
  });
  return [{ key: String(id), next: [...new Set(feeds.map(String)), ...ends.map((end) => end.key)], row, kind }, ...ends];
}

/**
 * An edge holds a lane from its start to its end, and a vertex sits in the first lane that leads to it.
 * @type {(vertices: Vertex[]) => {lanes: number[], edges: {from: number, to: number, lane: number}[]}}
 */
function layOut(vertices) {
  /** @type {(string | null)[]} */
  let held = [];
  const free = () => (held.includes(null) ? held.indexOf(null) : held.length);
  /** @type {number[]} */
  const lanes = [];
  const edges = [];
  for (const [from, { key, next }] of vertices.entries()) {
    lanes.push(held.includes(key) ? held.indexOf(key) : free());
    held = held.map((target) => (target === key ? null : target));
    for (const [index, target] of next.entries()) {
      const lane = index === 0 ? lanes[from] : free();
      held[lane] = target;
      edges.push({ from, to: vertices.findIndex((vertex) => vertex.key === target), lane });
    }
  }
  return { lanes, edges };
}

/** @type {(overview: import("./api.js").Overview) => void} */
export function showGraph({ stages, busiestStage }) {
  const graph = byId("graph");
  if (stages.length === 0) return graph.replaceChildren(html("p", { class: "quiet" }, "The query is not planned yet."));
  const vertices = stages.flatMap((stage) => verticesOf(stage, stage.id === busiestStage && stage.load.busiest >= NOTABLE_SHARE));
  const { lanes, edges } = layOut(vertices);
  /** @type {(lane: number) => number} */
  const x = (lane) => 14 + lane * LANE;
  graph.style.setProperty("--gutter", `${x(Math.max(...lanes, ...edges.map((edge) => edge.lane))) + 18}px`);
  graph.replaceChildren(html("ol", {}, ...vertices.map((vertex) => vertex.row)));

  const ys = vertices.map(({ row }) => row.offsetTop + 17);
  /** @type {(from: number, to: number, y: number) => string} */
  const bend = (from, to, y) => `C${x(from)} ${y + BEND * 0.7} ${x(to)} ${y + BEND * 0.3} ${x(to)} ${y + BEND}`;
  const paths = edges.map(({ from, to, lane }) => {
    const [start, end] = [ys[from], ys[to] - BEND];
    return svg("path", { d: `M${x(lanes[from])} ${start}${bend(lanes[from], lane, start)}V${end}${bend(lane, lanes[to], end)}` });
  });
  const nodes = vertices.map(({ kind }, index) => {
    const [cx, cy, name] = [x(lanes[index]), ys[index], `node ${kind}`];
    if (kind === "is-sink") return svg("path", { class: name, d: `M${cx - 6} ${cy - 5}h12l-6 11z` });
    return svg("circle", { class: name, cx, cy, r: 5 });
  });
  graph.append(svg("svg", { "aria-hidden": "true" }, ...paths, ...nodes));
}
