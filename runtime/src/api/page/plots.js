// Which plots the page has.

import { byId } from "./dom.js";
import { BYTES, MILLIS } from "./format.js";
import { Plot } from "./plot.js";

/** @typedef {import("./plot.js").Spec} Spec */

const NO_BATCH = "No batch has ended in this time.";

/** @type {Plot[]} */
const plots = [];

/** @type {(overview: import("./api.js").Overview) => Spec[]} */
function specs({ trigger, samples }) {
  const isRealTime = trigger?.kind === "realTime";
  /** @type {Spec[]} */
  const lags = [
    { title: "Lag", series: [{ name: "unread records", of: (sample) => sample.lagRecords }], lacking: "The sources do not tell." },
    { title: "Lag", series: [{ name: "unread files", of: (sample) => sample.lagBytes }], scale: BYTES, lacking: NO_BATCH },
  ];
  const told = lags.filter(({ series }) => samples.some((sample) => series[0].of(sample) !== null));
  /** @type {(name: string) => import("./plot.js").Series} */
  const phase = (name) => ({ name, of: (sample) => sample.phasesMs[name] });
  return [
    {
      title: "Rows a second",
      // A real-time query never rests between batches, so its two rates are one.
      series: [
        { name: "input", of: (sample) => sample.inputRate },
        isRealTime
          ? { name: "output", of: (sample) => sample.outputRate }
          : { name: "processing", of: (sample) => sample.processingRate },
      ],
      lacking: NO_BATCH,
    },
    {
      title: "Latency",
      scale: MILLIS,
      series: isRealTime
        ? [{ name: "median", of: (sample) => sample.latencyP50Ms }, { name: "p99", of: (sample) => sample.latencyP99Ms }]
        : [{ name: "longest batch", of: (sample) => sample.longestBatchMs }],
      lacking: isRealTime ? "No row has reached a sink in this time." : NO_BATCH,
    },
    {
      title: isRealTime ? "Checkpoint time" : "Batch time",
      scale: MILLIS,
      isStacked: true,
      series: (isRealTime ? ["commit"] : ["execute", "commit", "plan", "look"]).map(phase),
      lacking: NO_BATCH,
    },
    ...(told.length > 0 ? told : [lags[0]]),
    {
      title: "Watermark",
      scale: MILLIS,
      series: [{ name: "behind the clock", of: (sample) => sample.watermarkDelayMs }],
      lacking: "The query has no watermark.",
    },
    { title: "State", series: [{ name: "entries", of: (sample) => sample.stateRows }], lacking: NO_BATCH },
  ];
}

/** @type {(overview: import("./api.js").Overview) => void} */
export function showPlots(overview) {
  const wanted = specs(overview);
  while (plots.length < wanted.length) {
    plots.push(new Plot());
    byId("plots").append(plots[plots.length - 1].element);
  }
  for (const spare of plots.splice(wanted.length)) spare.element.remove();
  wanted.forEach((spec, index) => plots[index].draw(spec, overview.samples));
}
