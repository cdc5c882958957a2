// The parts that pages are made of.

import { UnknownOutcome } from "./api.js";
import { fill, h } from "./dom.js";
import { dateAndTime, explain, spaced, timeOfDay, zone } from "./format.js";
import { prose } from "./prose.js";

/** @import { Child } from "./dom.js" */
/** @typedef {"good" | "bad" | "warn" | "info" | "plain"} Tone */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: Row) => Child} cell
 * @property {string} [class] Any of `wide` (takes the spare width), `figure` (a number) and `minor` (not on a phone).
 */

/**
 * @param {Child} title
 * @param {Child[]} actions
 */
export function heading(title, ...actions) {
  return h("header", { class: "heading" }, h("h1", null, title), h("div", { class: "actions" }, actions));
}

/**
 * @param {Child} title
 * @param {Child[]} children
 */
export function section(title, ...children) {
  return h("section", { class: "section" }, h("h2", null, title), children);
}

/**
 * A remark beside a title, or below what it speaks of.
 * @param {Child[]} children
 */
export const remark = (...children) => h("small", { class: "remark" }, prose(children));

/** @param {Child[]} children */
export const empty = (...children) => h("p", { class: "empty" }, children);

/** @param {Child} text */
export const mono = (text) => h("code", null, text);

/** @param {Child} text */
export const code = (text) => h("pre", { class: "code" }, text);

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {Child} [emptyText]
 */
export function table(columns, rows, emptyText = "None.") {
  if (!rows.length) return empty(emptyText);
  const labels = columns.map((column) => h("th", { scope: "col", class: column.class }, column.label));
  const body = rows.map((row) => tableRow(columns, row));
  return h(
    "div",
    { class: "table" },
    h("table", null, h("thead", null, h("tr", null, labels)), h("tbody", null, body)),
  );
}

/**
 * A table that keeps its columns on a phone, and scrolls sideways.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {Child} [emptyText]
 */
export function dataTable(columns, rows, emptyText) {
  const element = table(columns, rows, emptyText);
  if (rows.length) Object.assign(element, { className: "data", tabIndex: 0 });
  return element;
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row} row
 */
export function tableRow(columns, row) {
  const cells = columns.map((column) => h("td", { class: column.class, "data-label": column.label }, column.cell(row)));
  return h("tr", null, cells);
}

/**
 * Labels and their values. One with no value is left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  const entries = given.map(([label, value]) => [h("dt", null, label), h("dd", null, value)]);
  return h("dl", { class: "facts" }, entries);
}

/**
 * @param {Child} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/**
 * Only `data` and `empty` say anything about the network.
 * @param {string} outcome
 */
export function outcomeBadge(outcome) {
  return badge(spaced(outcome), outcome === "data" || outcome === "empty" ? "plain" : "warn");
}

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export function notice(tone, ...children) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, children.map(asOnePiece));
}

/** @param {Child} child */
const asOnePiece = (child) => (typeof child === "string" ? h("span", null, prose(child)) : child);

/**
 * A button that waits for its action, and says why if that fails.
 * @param {Child} label
 * @param {() => unknown} action
 * @param {{ tone?: Tone | "primary" | "quiet" }} [options]
 */
export function button(label, action, { tone = "plain" } = {}) {
  const element = h("button", { type: "button", class: `button ${tone}` }, label);
  element.addEventListener("click", () => whileBusy(element, action).catch(showFailure));
  return element;
}

/**
 * @param {Child} label
 * @param {HTMLElement} input
 */
export const field = (label, input) => h("label", { class: "field" }, h("span", null, label), input);

/**
 * For a name, an address or a command, which a phone must not correct.
 * @param {string} name
 * @param {import("./dom.js").Attributes} [attributes]
 */
export const input = (name, attributes) =>
  h("input", { name, autocapitalize: "none", spellcheck: "false", ...attributes });

/**
 * @param {string} name
 * @param {(string | [value: string, label: string])[]} choices
 * @param {string | null} [chosen]
 */
export function select(name, choices, chosen = null) {
  const pairs = choices.map((it) => (typeof it === "string" ? [it, it] : it));
  return h(
    "select",
    { name },
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/**
 * A form on one line.
 * @type {typeof form}
 */
export function formRow(...parts) {
  const element = form(...parts);
  element.classList.add("row");
  return element;
}

/**
 * A form that keeps what was typed, and says why, if its action fails.
 * @param {string} submitLabel
 * @param {() => unknown} action
 * @param {Child[]} fields
 */
export function form(submitLabel, action, ...fields) {
  const submit = h("button", { type: "submit", class: "button primary" }, submitLabel);
  const failure = h("div", { class: "failure" });
  const element = h("form", { class: "form" }, fields, submit, failure);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(failure);
    whileBusy(submit, action).catch((error) => fill(failure, notice("bad", explain(error))));
  });
  return element;
}

/**
 * Shows a modal dialog, and removes it once it is closed.
 * @param {string} kind Its class.
 * @param {string} label
 * @param {Child[]} children
 */
export function modal(kind, label, ...children) {
  const dialog = h("dialog", { class: kind, "aria-label": label }, h("div", null, children));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("mousedown", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} title
 * @param {string} label Of the button that agrees.
 * @param {Child[]} body
 * @returns {Promise<boolean>}
 */
export function confirmDialog(title, label, ...body) {
  const back = button("Back", () => dialog.close());
  const agree = form(label, () => dialog.close("yes"), body, back);
  const dialog = modal("confirm", title, h("h2", null, title), agree);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/**
 * A time, with its date unless that is today.
 * @param {string | null | undefined} timestamp
 */
export function when(timestamp) {
  if (!timestamp) return null;
  const whole = dateAndTime(timestamp);
  const isToday = whole.slice(0, 10) === dateAndTime(Date.now()).slice(0, 10);
  return h("time", { datetime: timestamp, title: `${whole} ${zone()}` }, isToday ? timeOfDay(timestamp) : whole);
}

/** @param {string} id */
export const caseLink = (id) => h("a", { class: "id", href: `#/cases/${encodeURIComponent(id)}` }, id);

/** @param {string} name */
export const deviceLink = (name) => h("a", { class: "name", href: `#/devices/${encodeURIComponent(name)}` }, name);

/**
 * @param {[label: Child, path: string, isCurrent: boolean][]} entries
 */
export function tabs(entries) {
  const links = entries.map(([label, path, isCurrent]) =>
    h("a", { href: `#${path}`, "aria-current": isCurrent && "page" }, label),
  );
  return h("nav", { class: "tabs", "aria-label": "Views" }, links);
}

/**
 * Something folded away, whose content is made only once it is opened.
 * @param {Child} summary
 * @param {() => Child} content
 */
export function fold(summary, content) {
  const element = h("details", { class: "fold" }, h("summary", null, summary));
  element.addEventListener("toggle", () => element.append(h("div", null, content())), { once: true });
  return element;
}

/**
 * Busy is not `disabled`, which would take the keyboard's place away.
 * @param {HTMLElement} element
 * @param {() => unknown} action
 */
async function whileBusy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

/** @param {unknown} error */
function showFailure(error) {
  const close = button("Close", () => dialog.close());
  const title = error instanceof UnknownOutcome ? "It is not known whether that worked" : "That did not work";
  const dialog = modal("confirm", title, h("h2", null, title), notice("bad", explain(error)), close);
}
