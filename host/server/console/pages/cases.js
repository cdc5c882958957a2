// Asking a question, and the list of cases.

import { causesInBrief, stateBadge } from "../case/report.js";
import { newKey, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flowFields, packetOf } from "../lib/flow.js";
import { selectors, shorten } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { go, may } from "../lib/page.js";
import { caseLink, field, formRow, heading, input, remark, select, table, tabs, when } from "../lib/ui.js";

/** @typedef {(text: string, devices: string[], key: string) => Promise<unknown>} Send */

/**
 * Questions that were typed and not sent, by their page's address.
 * @type {Map<string, string>}
 */
const drafts = new Map();

/** @type {import("../lib/page.js").Page} */
export async function casesPage({ me, signal, query }) {
  /** @type {Send} */
  const open = async (question, devices, key) =>
    go(`/cases/${(await post("/cases", { question, devices }, { key })).id}`);
  const ask =
    may(me, "operate") &&
    questionForm("Investigate", "What is wrong, or what do you want to know?", open, query.get("device"));
  return h(
    "div",
    null,
    heading("Cases"),
    ask && menu(false),
    ask,
    await listing({ path: "/cases", signal, seconds: 3 }, casesTable),
  );
}

/** @type {import("../lib/page.js").Page} */
export async function flowPage({ me, signal, query }) {
  if (!may(me, "operate")) throw new Error("only an operator can open a case");
  const complaints = [
    ["", "not said"],
    ["down", "nothing gets through"],
    ["partial", "some of it fails"],
    ["slow", "it is slow"],
  ];
  /** @param {string} key */
  const open = async (key) => {
    const typed = Object.fromEntries([...new FormData(asking)].map(([name, value]) => [name, String(value).trim()]));
    const flow = {
      from: typed.from,
      to: typed.to,
      ...packetOf(typed),
      size: Number(typed.size) || undefined,
      complaint: typed.complaint || undefined,
    };
    go(`/cases/${(await post("/cases", flow, { key })).id}`);
  };
  const asking = onceForm(
    "Investigate",
    open,
    flowFields(query),
    field("Packet size", input("size", { type: "number", min: 28, max: 65535, placeholder: "bytes" })),
    field("Complaint", select("complaint", /** @type {[string, string][]} */ (complaints))),
  );
  asking.classList.add("even");
  return h(
    "div",
    null,
    heading("Cases"),
    menu(true),
    asking,
    await listing({ path: "/cases", signal, seconds: 3 }, casesTable),
  );
}

/** @param {boolean} isFlow */
const menu = (isFlow) =>
  tabs([
    ["Ask in words", "/cases", !isFlow],
    ["Ask about a flow", "/cases/flow", isFlow],
  ]);

/** @param {CaseSummary[]} cases */
export function casesTable(cases) {
  /** @param {CaseSummary} it */
  const question = (it) => [
    h("a", { href: `#/cases/${it.id}` }, shorten(it.question, 160)),
    it.earlier?.map(({ question, verdict, causes }, at) =>
      remark(at > 0 && `Then: ${shorten(question, 160)} `, causesInBrief(causes) || verdict),
    ),
    remark(it.latest_question && `Then: ${shorten(it.latest_question, 160)} `, causesInBrief(it.causes)),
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
  const page = location.hash;
  text.value = drafts.get(page) ?? "";
  text.addEventListener("input", () => drafts.set(page, text.value));
  const devices = h("input", { name: "devices", placeholder: "optional", value: device, autocapitalize: "none" });
  /** @param {string} key */
  const submit = async (key) => {
    await send(text.value, selectors(devices.value), key);
    text.value = "";
    drafts.delete(page);
  };
  const element = onceForm(submitLabel, submit, field(label, text), field("Devices", devices));
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  });
  return element;
}

/**
 * A retry after a lost answer has the same key, and so opens no second case.
 * @param {string} label
 * @param {(key: string) => Promise<unknown>} action
 * @param {import("../lib/dom.js").Child[]} fields
 */
function onceForm(label, action, ...fields) {
  let key = newKey();
  const renew = () => {
    key = newKey();
  };
  const element = formRow(label, () => action(key).then(renew), fields);
  element.addEventListener("input", renew);
  return element;
}
