// Searching the evidence log, and one record.
import { recordView } from "../case/record.js";
import { post, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, explain, shorten } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { go } from "../lib/page.js";
import {
  badge,
  button,
  caseLink,
  field,
  formRow,
  heading,
  mono,
  notice,
  outcomeBadge,
  remark,
  table,
  when,
} from "../lib/ui.js";

/** @import { Page } from "../lib/page.js" */

/** @type {Page} */
export async function evidencePage({ query, me, signal }) {
  const labels = Object.entries({ contains: "Text in a command or a reply", device: "Device", case: "Case" });
  const inputs = labels.map(([name]) => h("input", { name, value: query.get(name), autocapitalize: "none" }));
  const typed = () => Object.fromEntries(inputs.map((input) => [input.name, input.value.trim()]));
  const search = formRow(
    "Search",
    () => go(withQuery("/evidence", typed())),
    inputs.map((input, at) => field(labels[at][1], input)),
  );
  const result = h("div");
  const verify = async () => {
    const { records } = await post("/evidence/verify");
    fill(result, notice("good", `The log verifies under this site's key: ${counted(records, "record")}.`));
  };
  const draw = (/** @type {EvidenceRecord[]} */ records, /** @type {boolean} */ hasMore) =>
    recordsTable(records, query.get("contains"), hasMore ? "None among the newest records." : undefined);
  const { contains, device: node, case: id } = typed();
  // An intent only announces the commands that the records after it answer.
  const intents = String(query.has("intents"));
  const wanted = { contains, node, case: id.replace(/^\d+$/, "case-$&"), whole_numbers: "true", intents };
  const toggle = withQuery("/evidence", { ...typed(), intents: query.has("intents") ? null : "shown" });
  const list = /^(case-\d+)?$/.test(wanted.case)
    ? await listing({ path: "/evidence", query: wanted, signal }, draw).catch((error) => notice("bad", explain(error)))
    : notice("bad", "A case is written as case-12, or as 12.");
  return h(
    "div",
    null,
    heading("Evidence", !me.groups.length && button("Verify the whole log", verify)),
    result,
    search,
    list,
    remark(
      h("a", { href: `#${toggle}` }, `${query.has("intents") ? "Hide" : "Show"} the records that announce commands`),
    ),
  );
}

/**
 * @param {EvidenceRecord[]} records
 * @param {string | null} [term] To mark in the record that is opened.
 */
export function recordsTable(records, term = null, emptyText = "No record matches.") {
  return table(
    [
      {
        label: "Record",
        cell: (it) => h("a", { class: "id", href: `#${withQuery(`/evidence/${it.id}`, { term })}` }, it.id),
      },
      { label: "Time", cell: (it) => when(it.collected_at), class: "minor" },
      { label: "Device", cell: (it) => h("span", { class: "name" }, it.device) },
      { label: "What", cell: (it) => (it.command ? mono(shorten(it.command, 160)) : it.reason), class: "wide" },
      { label: "Result", cell: (it) => (it.outcome ? outcomeBadge(it.outcome) : badge(it.kind, "info")) },
      { label: "Case", cell: (it) => it.case && caseLink(it.case), class: "minor" },
    ],
    records,
    emptyText,
  );
}

/** @type {Page} */
export async function recordPage({ params: { id }, query, title }) {
  const view = await recordView(id, { term: query.get("term") ?? "" });
  title(id);
  return h("div", null, heading(id), view);
}
