// Talks to the driver. Addresses are relative, so the page works behind `kubectl proxy` too.

/**
 * `runtime/src/api/history.rs` says what these mean.
 * @typedef {{
 *   time: number, batches: number, inputRate: number, outputRate: number, processingRate: number | null,
 *   phasesMs: Record<string, number>, longestBatchMs: number | null, latencyP50Ms: number | null,
 *   latencyP99Ms: number | null, lagRecords: number | null, lagBytes: number | null,
 *   watermarkDelayMs: number | null, stateRows: number, stateBytes: number,
 * }} Sample
 * @typedef {{rowsPerSecond: number, busy: number, busiest: number, backPressured: number}} Load
 * @typedef {{
 *   id: number, name: string, tasks: number | null, feeds: number[], sinks: {name: string, format: string}[],
 *   load: Load,
 * }} Stage
 * @typedef {{
 *   name: string | null, namespace: string | null, version: string, now: number, needsToken: boolean,
 *   status: {phase: string, message: string, executors?: string[], checkpoint?: {location: string}},
 *   trigger: {kind: string, intervalMs: number} | null, lastTrigger: number, tables: string[], stages: Stage[],
 *   busiestStage: number | null, samples: Sample[],
 *   commits: {batchId: number, time: number, tookMs: number | null}[],
 *   notices: {time: number, isFailure: boolean, message: string | null, count: number}[],
 * }} Overview
 */

const PATIENCE_MS = 10_000;

/** @type {Record<string, string>} */
let headers = {};

/** @type {(token: string) => void} */
export function useToken(token) {
  // `fetch` would throw on any other character, and no token has one.
  headers = /^[ -~]+$/.test(token) ? { Authorization: `Bearer ${token}` } : {};
}

/** @type {() => Promise<Overview>} */
export async function overview() {
  const reply = await fetch("v1/overview", { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return reply.json();
}

/**
 * Numbers come as `JSON.rawJSON` where the browser has that, since a BIGINT or a DECIMAL may not fit a double.
 * @type {(sql: string) => Promise<{error?: string, columns: string[], rows: Record<string, unknown>[]}>}
 */
export async function select(sql) {
  const reply = await fetch("v1/sql", { method: "POST", headers, body: JSON.stringify({ sql }) });
  const exact = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON).rawJSON;
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) => (exact && context && typeof value === "number" ? exact(context.source) : value);
  return JSON.parse(await reply.text(), keepDigits);
}
