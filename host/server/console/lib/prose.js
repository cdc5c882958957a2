// The service's sentences, which are written for a terminal. A command that the console can do becomes its page.
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * The words after `linesman`, the page that does the same, and its name. No pattern lets outside text out of the path.
 * @type {[RegExp, string, string][]}
 */
const PAGES = [
  [/^case ask (case-\d+)/, "/cases/$1", "a further question on $1"],
  [/^case answer (case-\d+)/, "/cases/$1", "the form on $1"],
  [/^case (?:report|show) (case-\d+)/, "/cases/$1", "$1"],
  [/^change recover (chg-\d+)/, "/changes/$1", "Recover, on $1,"],
  [/^change \w+ (chg-\d+)/, "/changes/$1", "the page of $1"],
  [/^evidence show (ev-\d+)/, "/evidence/$1", "$1"],
  [/^evidence list --case (case-\d+)/, "/evidence?case=$1", "the evidence of $1"],
  [/^device check (\w[\w.-]*)/, "/devices/$1", "Check access, on $1"],
  [/^discover$/, "/network", "Map the network"],
  [/^baseline take/, "/state/baselines", "Take a baseline"],
  [/^user /, "/admin", "Administration"],
  [/^credential /, "/admin/credentials", "Credentials"],
];

const COMMAND = /(`[^`\n]+`|(?<=: )linesman [a-z]+(?: [^\s`]+)*?(?=\.?$|\. ))/;

/**
 * @param {Child} text
 * @returns {Child}
 */
export function prose(text) {
  if (Array.isArray(text)) return text.map(prose);
  if (typeof text !== "string") return text;
  return text.split(COMMAND).map((part, at) => (at % 2 ? command(part.replace(/^`|`$/g, "")) : part));
}

/** @param {string} line */
function command(line) {
  if (!line.startsWith("linesman ")) return h("code", null, line);
  for (const [pattern, path, name] of PAGES) {
    const [words] = pattern.exec(line.slice("linesman ".length)) ?? [];
    if (words) return h("a", { href: `#${words.replace(pattern, path)}` }, words.replace(pattern, name));
  }
  return [h("code", null, line), " (in a terminal)"];
}
