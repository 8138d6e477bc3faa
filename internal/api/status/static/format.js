// Numbers and times, as people read them.

/** @type {(n: number) => string} */
export const number = (n) => n.toLocaleString("en");

/** @type {(n: number, one: string, many?: string) => string} */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @type {(text: string) => string} */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(time: string) => string} */
export const stamp = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** @param {number} seconds */
export function duration(seconds) {
  const day = 86400;
  const [unit, length] = [["years", 365 * day], ["days", day], ["h", 3600], ["min", 60]].find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / length)} ${unit}`;
}

/**
 * Another host's clock may be ahead, so an age may be below zero.
 * @param {number} seconds
 */
export const ago = (seconds) => (seconds < 1 ? "just now" : `${duration(seconds)} ago`);

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.max(0, units.findLastIndex((_, i) => n >= 1024 ** i));
  const scaled = n / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 10 ? 1 : 0))} ${units[power]}`;
}
