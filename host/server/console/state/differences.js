// Rows that differ between two times, the earlier beside the later.
import { recordButton } from "../case/record.js";
import { h } from "../lib/dom.js";
import { badge, deviceLink } from "../lib/ui.js";
import { valueText } from "./tables.js";

/**
 * @param {Values | undefined} values
 * @param {Values | undefined} other
 */
function side(values, other) {
  if (!values) return h("td", { class: "none" }, "not there");
  if (values.line)
    return h("td", { class: other ? "" : "differs" }, values.under ? `${values.under} > ` : "", valueText(values.line));
  const pairs = Object.entries(values).map(([name, value]) => {
    const pair = `${name}=${valueText(value)}`;
    return [other && valueText(other[name]) !== valueText(value) ? h("strong", { class: "differs" }, pair) : pair, " "];
  });
  return h("td", { class: other ? "" : "differs" }, pairs);
}

/**
 * @param {Difference[]} differences
 * @param {import("../lib/dom.js").Child[]} labels Of the two times.
 */
export function differencesView(differences, labels) {
  /** @param {Difference} it */
  const rows = (it) => {
    const [before, after] = it.change === "removed" ? [it.values, undefined] : [it.before, it.values];
    const about = [
      deviceLink(it.device),
      ` ${it.table} `,
      badge(it.change, "info"),
      " ",
      it.change === "changed" && `${it.summary} `,
      it.evidence.map(recordButton),
    ];
    return [
      h("tr", null, h("th", { colspan: 2, scope: "colgroup" }, about)),
      h("tr", null, side(before, after), side(after, before)),
    ];
  };
  return sideBySide(labels, differences.map(rows));
}

/**
 * @param {import("../lib/dom.js").Child[]} labels
 * @param {import("../lib/dom.js").Child} rows
 */
export function sideBySide(labels, rows) {
  const head = h(
    "tr",
    null,
    labels.map((label) => h("th", { scope: "col" }, label)),
  );
  return h("table", { class: "sides", tabindex: -1 }, h("thead", null, head), h("tbody", null, rows));
}
