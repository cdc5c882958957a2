// Numbers, times and words as people read them.

import { preference } from "./preferences.js";

/**
 * `2026-03-01 03:14:07`, in UTC or the browser's zone as the reader chose.
 * @param {string | number} timestamp
 */
export function dateAndTime(timestamp) {
  const date = new Date(timestamp);
  const shift = preference("times") === "UTC" ? 0 : date.getTimezoneOffset() * 60_000;
  return new Date(date.getTime() - shift).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {string | number} timestamp */
export const timeOfDay = (timestamp) => dateAndTime(timestamp).slice(11);

export const zone = () => (preference("times") === "UTC" ? "UTC" : "local time");

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** @param {number} value */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 4 });

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * `auth-failed` as `auth failed`.
 * @param {string} word
 */
export const spaced = (word) => word.replace(/[-_]/g, " ");

/**
 * A message of the API as a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  // A message may begin with a device's name or an id, whose letters must stay as they are.
  const begun = /^(the|this|there|that|a|an|no|only|too|wrong|name|sign)\b/.test(text);
  return (begun ? text[0].toUpperCase() + text.slice(1) : text) + (/[.?!]$/.test(text) ? "" : ".");
}

/**
 * @param {string} text
 * @param {number} length
 */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/**
 * Names or selectors, as typed with commas or spaces between.
 * @param {string} text
 */
export const selectors = (text) => text.split(/[\s,;]+/).filter(Boolean);
