// Asking a question, and the list of cases.

import { causesInBrief, stateBadge } from "../case/report.js";
import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { selectors, shorten } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { go, may } from "../lib/page.js";
import { caseLink, field, form, heading, remark, table, when } from "../lib/ui.js";

/** @typedef {(text: string, devices: string[], key: string) => Promise<unknown>} Send */

/** @type {import("../lib/page.js").Page} */
export async function casesPage({ me, signal, query }) {
  /** @type {Send} */
  const open = async (question, devices, key) =>
    go(`/cases/${(await post("/cases", { question, devices }, { key })).id}`);
  const ask =
    may(me, "operate") &&
    questionForm("Investigate", "What is wrong, or what do you want to know?", open, query.get("device"));
  return h("div", null, heading("Cases"), ask, await listing({ path: "/cases", signal, seconds: 3 }, casesTable));
}

/** @param {CaseSummary[]} cases */
export function casesTable(cases) {
  /** @param {CaseSummary} it */
  const question = (it) => [
    h("a", { href: `#/cases/${it.id}` }, shorten(it.question, 160)),
    it.latest_question && remark(`Then: ${shorten(it.latest_question, 160)}`),
    remark(causesInBrief(it.causes)),
  ];
  return table(
    [
      { label: "Case", cell: (it) => caseLink(it.id) },
      { label: "Result", cell: stateBadge },
      { label: "Question", cell: question, class: "wide" },
      { label: "For", cell: (it) => h("span", { class: "name" }, it.requester), class: "minor" },
      { label: "Opened", cell: (it) => when(it.opened_at) },
    ],
    cases,
    "There are no cases yet.",
  );
}

/**
 * Enter sends it, and Shift with Enter starts a new line.
 * @param {string} submitLabel
 * @param {string} label
 * @param {Send} send
 * @param {string | null} [device]
 */
export function questionForm(submitLabel, label, send, device = null) {
  const text = h("textarea", { name: "question", rows: 1, required: true });
  const devices = h("input", { name: "devices", placeholder: "optional", value: device, autocapitalize: "none" });
  // A retry after a lost answer has the same key, and so opens no second case.
  let key = newKey();
  const submit = async () => {
    await send(text.value, selectors(devices.value), key);
    [text.value, key] = ["", newKey()];
  };
  const element = form(submitLabel, submit, field(label, text), field("Devices", devices));
  element.addEventListener("input", () => {
    key = newKey();
  });
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  });
  element.classList.add("row");
  return element;
}

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
