// Figures as people read them.

const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {[size: number, name: string][]} Scale */

/** @type {Scale} */
export const MILLIS = [[1, "ms"], [1e3, "s"], [60e3, "min"], [3600e3, "h"], [86400e3, "d"]];
/** @type {Scale} */
export const BYTES = [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]];

/** @type {(value: number, scale: Scale) => [number, string]} */
export const unitOf = (value, scale) => scale.findLast(([size]) => value >= size) ?? scale[0];

/**
 * With no scale it is a count.
 * @type {(value: number, scale?: Scale, unit?: [number, string]) => string}
 */
export function amount(value, scale, unit) {
  if (!scale) return COMPACT.format(value);
  const [size, name] = unit ?? unitOf(value, scale);
  return `${THREE_DIGITS.format(value / size)} ${name}`;
}

/** @type {(millis: number) => string} */
export const duration = (millis) => amount(millis, MILLIS);

/** @type {(millis: number) => string} */
export function age(millis) {
  const [size, name] = unitOf(millis, MILLIS);
  return millis < 1e3 ? "<1 s" : `${Math.round(millis / size)} ${name}`;
}

/** @type {(share: number) => string} */
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * In the reader's zone, and with the day unless that is today.
 * @type {(time: number) => string}
 */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${date.toLocaleDateString("en", { month: "short", day: "numeric" })} `;
  return day + date.toLocaleTimeString("en-GB");
}
