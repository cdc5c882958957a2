// One record: its header, whether its signature holds, and its text with the quoted places marked.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { explain } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { matchesOf, placesOf } from "../lib/marks.js";
import { button, caseLink, deviceLink, facts, fold, modal, mono, notice, outcomeBadge, when } from "../lib/ui.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Span } from "../lib/marks.js" */

/** @type {Record<string, string>} */
export const STATES = {
  current: "as read at the time",
  historical: "what was",
  intended: "what should be",
  aggregated: "measured over time",
  guidance: "guidance, not evidence",
};

/**
 * @param {string} id
 * @param {{ finding?: Finding, term?: string, shown?: string }} [marking] `shown` is what a command's filter left of it.
 */
export async function recordView(id, { finding, term = "", shown } = {}) {
  /** @type {EvidenceRecord} */
  const record = await get(`/evidence/${id}`);
  const hasFailed = Boolean(record.outcome) && !["data", "empty"].includes(record.outcome ?? "");
  const failure =
    hasFailed && notice("warn", `This check ended as ${record.outcome}, so it says nothing about the network.`);
  const signature = await get(`/evidence/${id}/proof`).then(
    ({ checkpoint }) => {
      const [origin, size] = checkpoint.split("\n");
      const words = `Signature checked by this site: it is in the log ${origin}, of ${size} records.`;
      return notice(hasFailed ? "plain" : "good", icon("signed"), words);
    },
    (error) => notice("bad", `The signature could not be checked. ${explain(error)}`),
  );
  const pieces = finding?.excerpt?.length ? finding.excerpt : [finding?.quote ?? ""];
  const places = finding ? placesOf(record.text, pieces) : matchesOf(record.text, term);
  const header = facts([
    ["Device", record.device && deviceLink(record.device)],
    ["Asked", record.command && mono(record.command)],
    ["Sent", record.sent !== record.command && record.sent && mono(record.sent)],
    ["Outcome", record.outcome && [outcomeBadge(record.outcome), " ", record.detail]],
    ["Source", `${record.source}, ${record.command ? STATES[record.state] : record.kind}`],
    ["Collected", when(record.collected_at)],
    ["True at", record.observed_at !== record.collected_at && when(record.observed_at)],
    ["For", [record.requester, record.case && [", in ", caseLink(record.case)], `: ${record.reason}`]],
    ["Notes", record.notes?.map((note) => h("div", null, note))],
  ]);
  const whole = record.erased ? notice("warn", "Its text is erased.") : record.text && marked(record.text, places);
  const isFiltered = shown !== undefined && shown !== record.text;
  const text = isFiltered
    ? [marked(shown || "No line matches.", []), fold("The whole reply, as it was recorded", () => whole)]
    : whole;
  return h("div", { class: "record" }, failure, hasFailed ? [header, text, signature] : [signature, header, text]);
}

/**
 * @param {string} text
 * @param {Span[]} places
 */
function marked(text, places) {
  const pieces = places.flatMap(([start, end], at) => [
    text.slice(places[at - 1]?.[1] ?? 0, start),
    h("mark", null, text.slice(start, end)),
  ]);
  return h("pre", { class: "code reply", tabindex: 0 }, pieces, text.slice(places.at(-1)?.[1] ?? 0));
}

/**
 * Opens a record beside the page.
 * @param {string} id
 * @param {Finding} [finding]
 */
export async function openRecord(id, finding) {
  const view = await recordView(id, { finding });
  const close = button(icon("close"), () => dialog.close(), { tone: "quiet" });
  close.ariaLabel = "Close";
  const title = h("header", { class: "heading" }, h("h2", null, h("a", { href: `#/evidence/${id}` }, id)), close);
  const dialog = modal("drawer", id, title, finding && h("p", { class: "claimed" }, finding.statement), view);
  dialog.querySelector("mark")?.scrollIntoView({ block: "center" });
}

/** @param {string} id */
export function recordButton(id) {
  const element = button(id, () => openRecord(id), { tone: "quiet" });
  element.classList.add("id");
  return element;
}
