// The top of the page: which query this is, whether it keeps up, and its main figures.

import { byId, html, show } from "./dom.js";
import { BYTES, age, amount, counted, duration } from "./format.js";

/** @typedef {import("./api.js").Overview} Overview */
/** @typedef {import("./api.js").Sample} Sample */
/** @typedef {[tone: string, title: string, detail: string]} Verdict */

const TREND_SAMPLES = 15;
/** A batch that is this much overdue is worth a mention. */
const LONG_BATCH_MS = 30_000;
/** @type {Record<string, [tone: string, title: string]>} */
const PHASES = {
  WaitingForSlots: ["warn", "Short of executors"],
  BackingOff: ["bad", "Failed, and starts again"],
  Failed: ["bad", "Failed"],
  Refused: ["bad", "Refused"],
  Displaced: ["bad", "Displaced"],
};

/** @type {(samples: Sample[], unit: "lagRecords" | "lagBytes") => boolean} */
function isLagGrowing(samples, unit) {
  const lags = samples.slice(-TREND_SAMPLES).map((sample) => sample[unit] ?? 0);
  const third = Math.floor(lags.length / 3);
  if (third === 0) return false;
  // Some records are always on their way. A file that waits was left out of a batch.
  const least = unit === "lagRecords" ? 2 * samples[samples.length - 1].inputRate : 0;
  // Whole thirds are compared, since lag rises and falls with each batch.
  return Math.min(...lags.slice(-third)) > Math.max(least, ...lags.slice(0, third));
}

/** @type {(sample: Sample | undefined) => [value: string | false, unit: string]} */
function lag(sample) {
  const files = sample?.lagBytes != null && amount(sample.lagBytes, BYTES);
  if (sample?.lagRecords == null) return [files, ""];
  return [amount(sample.lagRecords), sample.lagBytes ? `records, ${files}` : "records"];
}

/** @type {(overview: Overview) => Verdict} */
function judge({ status, trigger, samples, now, lastTrigger }) {
  if (status.phase !== "Running" || !trigger) return [...(PHASES[status.phase] ?? ["quiet", status.phase]), status.message];
  const last = samples.at(-1);
  if (now - lastTrigger > trigger.intervalMs + LONG_BATCH_MS) {
    return ["warn", "No batch has ended lately", `The one in hand has taken up to ${age(now - lastTrigger)}.`];
  }
  if (["availableNow", "once"].includes(trigger.kind)) return ["good", "Running", "It ends when it has read its input."];
  if (!last) return ["quiet", "Running", "The first figures are on their way."];
  if (isLagGrowing(samples, "lagRecords") || isLagGrowing(samples, "lagBytes")) {
    return ["warn", "Falling behind", "Input arrives faster than it is read, and the lag grows."];
  }
  const isTimed = trigger.kind === "processingTime" && trigger.intervalMs > 0;
  if (isTimed && samples.slice(-3).every((sample) => (sample.longestBatchMs ?? 0) > trigger.intervalMs)) {
    return ["warn", "Behind its trigger", `Batches take longer than ${duration(trigger.intervalMs)}.`];
  }
  if (samples.length < 3) return ["quiet", "Running", "It is too early to tell whether it keeps up."];
  if (last.batches === 0) return ["good", "Idle", "It has read all the input that there is."];
  return ["good", "Keeping up", "The lag is not growing."];
}

/** @type {(verdict: Verdict) => void} */
export function showVerdict([tone, title, detail]) {
  byId("verdict").className = tone;
  show(byId("verdict"), html("strong", {}, title), html("span", {}, detail));
}

/** @type {(overview: Overview) => string} */
function about({ namespace, trigger, status }) {
  const every = trigger?.intervalMs ? duration(trigger.intervalMs) : "";
  /** @type {Record<string, string>} */
  const triggers = {
    realTime: `real-time, a checkpoint every ${every}`,
    processingTime: every ? `a batch every ${every}` : "batches back to back",
    availableNow: "available now",
    once: "once",
  };
  const executors = status.executors && counted(status.executors.length, "executor");
  return [namespace, trigger && triggers[trigger.kind], executors].filter(Boolean).join(" · ");
}

/** @type {(overview: Overview) => [name: string, value: string | false, unit: string][]} */
function tiles({ samples, commits, now, trigger }) {
  const [last, commit] = [samples.at(-1), commits.at(-1)];
  const isRealTime = trigger?.kind === "realTime";
  const took = samples.map((sample) => (isRealTime ? sample.latencyP99Ms : sample.longestBatchMs)).findLast((ms) => ms !== null);
  return [
    ["Input", !!last && amount(last.inputRate), "rows/s"],
    ["Output", !!last && amount(last.outputRate), "rows/s"],
    ["Lag", ...lag(last)],
    [isRealTime ? "Latency" : "Batch time", took != null && duration(took), isRealTime ? "p99" : ""],
    ["State", !!last && amount(last.stateRows), last?.stateRows === 1 ? "entry" : "entries"],
    ["Last checkpoint", !!commit && age(now - commit.time), "ago"],
  ];
}

/** @type {(overview: Overview) => void} */
export function showHeadline(overview) {
  document.title = overview.name ? `${overview.name} · Rillway` : "Rillway";
  show(byId("name"), overview.name ?? "Rillway");
  show(byId("about"), about(overview));
  show(byId("version"), `Rillway ${overview.version}`);
  showVerdict(judge(overview));
  const shown = tiles(overview).map(([name, value, unit]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value || "–", " ", !!value && html("small", {}, unit))),
  );
  show(byId("tiles"), ...shown);
}
