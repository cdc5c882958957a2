// A report, with its conclusion first. A model's words are text like any other: no link or image in them is live.
import { h } from "../lib/dom.js";
import { spaced } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { prose } from "../lib/prose.js";
import { badge, button, code, dataTable, facts, mono, notice, remark, section, table, when } from "../lib/ui.js";
import { openRecord, recordButton, STATES } from "./record.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/ui.js" */

/** @type {Record<string, Tone>} */
const TONES = {
  fault: "bad",
  healthy: "good",
  unresolved: "warn",
  answered: "info",
  "awaiting-operator": "warn",
  failed: "warn",
  supported: "bad",
  contradicted: "plain",
  open: "warn",
  uncheckable: "warn",
};

/** @param {string} status */
export const hasEnded = (status) => ["completed", "failed", "cancelled"].includes(status);

/** @param {{ status: string, verdict: string | null }} it */
export function stateBadge({ status, verdict }) {
  const word = status === "completed" && verdict ? verdict : status;
  return badge(spaced(word), TONES[word] ?? (hasEnded(word) ? "plain" : "info"));
}

/** @param {Cause[]} causes */
export const causesInBrief = (causes) => causes.map((cause) => `${spaced(cause.kind)} on ${cause.device}`).join("; ");

/** @param {Operation} operation */
export function operationText({ name, arguments: given = {} }) {
  return [name, ...Object.entries(given).map(([key, value]) => `${key}=${value}`)].join(" ");
}

/**
 * @param {CaseReport} report
 * @param {boolean} isLocal Whether its records can be opened here.
 * @param {TicketEntry[]} [ticket]
 */
export function reportParts(report, isLocal, ticket = []) {
  /** @param {string[]} ids */
  const findings = (ids) => report.findings.filter((finding) => ids.includes(finding.id));
  /** @param {Finding[]} list */
  const claims = (list) =>
    list.length > 0 &&
    h(
      "ul",
      { class: "claims" },
      list.map((it) => h("li", null, claim(it, isLocal))),
    );
  const cited = [...report.causes.flatMap((cause) => cause.findings), ...report.symptom];
  const symptom = findings(report.symptom).filter(
    (it) => !report.causes.some((cause) => cause.findings.includes(it.id)),
  );
  const account = (/** @type {Cause | undefined} */ it) => JSON.stringify([it?.summary, it?.caps, it?.findings]);
  /**
   * @param {Cause} cause
   * @param {number} at
   */
  const causeCard = (cause, at) => [
    h("h2", null, `${spaced(cause.kind)} on ${cause.device} `, badge(`${cause.confidence} confidence`)),
    !ticket.length && remark(location(cause)),
    // The two ends of a link share one account.
    !ticket.length &&
      account(cause) !== account(report.causes[at + 1]) && [
        h("p", null, cause.summary),
        cause.caps?.map((cap) => remark(`Confidence was lowered: ${cap}`)),
      ],
  ];
  const entries = facts(ticket.map(({ label, lines }) => [label, lines.map((line) => h("div", null, prose(line)))]));
  const grounds = claims(findings(report.causes.flatMap((cause) => cause.findings)));
  const headline = { healthy: "No fault in what was examined", unresolved: "No cause was established" }[report.verdict];
  const gist = (/** @type {{verdict: string, causes: Cause[]}} */ { verdict, causes }) =>
    causes.map((it) => `${spaced(it.kind)} on ${it.device}, ${it.confidence} confidence`).join("; ") || verdict;
  const overturned = report.first && gist(report.first) !== gist(report) && gist(report.first);
  const conclusion = h(
    "section",
    { class: `conclusion ${TONES[report.verdict]}` },
    report.causes.map(causeCard),
    ticket.length > 0 && entries,
    grounds && [h("h3", null, "The evidence"), grounds],
    !report.causes.length && h("h2", null, report.answer ?? headline),
    report.table && [
      dataTable(
        report.table.headings.map((label, at) => ({ label, cell: (/** @type {string[]} */ row) => row[at] })),
        report.table.rows,
        "No rows.",
      ),
      report.table.more > 0 && remark(`There are ${report.table.more} more.`),
      code(report.table.command),
    ],
    report.pointed && [
      h("h3", null, "The model points at"),
      claims(findings(report.pointed)),
      remark("The line is checked. That it matters is the model's guess."),
    ],
    overturned && h("p", null, h("strong", null, "The playbooks first said: "), overturned),
    !ticket.length && report.affects?.map((it) => h("p", null, h("strong", null, "Also affected: "), it)),
    report.explanation && h("p", null, report.explanation, remark("The planner's account, which nothing verifies.")),
    symptom.length > 0 && [
      h("h3", null, report.causes.length ? "The symptom" : "What shows it"),
      claims(symptom.slice(0, 12)),
    ],
    !ticket.length &&
      report.next_step &&
      h("p", { class: "next" }, h("strong", null, "Next: "), prose(report.next_step)),
  );
  const others = report.findings.filter((it) => !cited.includes(it.id) || symptom.indexOf(it) >= 12);
  return {
    conclusion,
    notes: [...report.notes, ...report.disagreements.map((it) => it.summary)].map((note) => notice("warn", note)),
    gaps:
      report.gaps.length > 0 &&
      section(
        "Could not check",
        h(
          "ul",
          { class: "plain" },
          report.gaps.map((it) => gap(it, isLocal)),
        ),
      ),
    changes:
      report.changes.length > 0 &&
      section(
        "Changes that this case proposed",
        report.changes.map((it) => proposal(it, isLocal)),
      ),
    hypotheses:
      report.hypotheses.length > 0 &&
      section(
        "Hypotheses",
        report.hypotheses.map((it) => hypothesis(it, claims(findings([...it.supporting, ...it.conflicting])))),
      ),
    examined:
      report.examined.length > 0 &&
      section(
        "Examined",
        h(
          "ul",
          null,
          report.examined.map((it) => h("li", null, it)),
        ),
      ),
    others: claims(others),
    timeline: report.timeline.length > 0 && section("Timeline", timeline(report, isLocal)),
  };
}

/** @param {CaseReport} report */
export function understanding({ understood_as }) {
  const words = understood_as ?? "no symptom and no table that the playbooks know";
  return h("p", null, h("strong", null, "Understood as: "), words);
}

/** @param {Cause} cause */
function location(cause) {
  const way = { forward: "on the way there", reverse: "on the way back" }[cause.direction ?? ""];
  const parts = [cause.interface, cause.stage && `${spaced(cause.stage)} stage`, way].filter(Boolean);
  return parts.length > 0 ? `Where: ${parts.join(", ")}` : undefined;
}

/**
 * @param {Finding} finding
 * @param {boolean} isLocal
 */
function claim(finding, isLocal) {
  const [isVerified, source] = [finding.status === "verified", finding.sources.at(-1)];
  const whence = source && ` · ${source.device} · ${source.source ?? source.command}`;
  const tense = source && source.state !== "current" && ` · ${STATES[source.state]}`;
  const quote = finding.excerpt?.join("  ") || finding.quote;
  const parts = [
    icon(isVerified ? "check" : "doubt"),
    h(
      "span",
      null,
      finding.statement,
      quote && mono(quote),
      remark(
        finding.kind === "absent" && isVerified && "An absence: ",
        isVerified ? finding.computed : `Not verified: ${finding.doubt}`,
      ),
      remark(
        finding.evidence,
        whence,
        source && [" · read at ", when(source.observed_at ?? source.collected_at)],
        tense,
      ),
    ),
  ];
  const element =
    isLocal && source ? button(parts, () => openRecord(finding.evidence, finding)) : h("div", null, parts);
  element.className = `claim ${isVerified ? "good" : "warn"}`;
  return element;
}

/**
 * @param {Gap} it
 * @param {boolean} isLocal
 */
function gap(it, isLocal) {
  return h(
    "li",
    null,
    prose(it.summary),
    " ",
    it.evidence && (isLocal ? recordButton(it.evidence) : it.evidence),
    remark(it.remedy),
  );
}

/**
 * @param {ProposedChange} change
 * @param {boolean} isLocal
 */
function proposal(change, isLocal) {
  const id = isLocal ? h("a", { class: "id", href: `#/changes/${change.id}` }, change.id) : change.id;
  const status = badge(`${isLocal ? "now" : "then"} ${spaced(change.status)}`, "info");
  return [
    h("p", null, id, ` on ${change.device}: `, mono(operationText(change.operation)), " ", status),
    change.lines.length > 0 && code(change.lines.join("\n")),
  ];
}

/**
 * @param {Hypothesis} it
 * @param {Child} claims
 */
function hypothesis(it, claims) {
  const word = it.status === "contradicted" ? "ruled out" : it.status;
  const summary = h("summary", null, badge(word, TONES[it.status]), " ", it.statement);
  return h(
    "details",
    { class: "fold" },
    summary,
    remark(it.why),
    it.missing.map((lack) => remark(`Missing: ${lack}`)),
    claims,
  );
}

/**
 * @param {CaseReport} report
 * @param {boolean} isLocal
 */
function timeline(report, isLocal) {
  /** @param {Moment} moment */
  const what = (moment) => report.findings.filter((it) => it.id === moment.finding).map((it) => claim(it, isLocal));
  return table(
    [
      { label: "Time", cell: (it) => [when(it.at) ?? "unknown", remark(it.doubt)] },
      { label: "Tense", cell: (it) => badge(STATES[it.state], it.state === "current" ? "plain" : "info") },
      { label: "Finding", cell: what, class: "wide" },
    ],
    report.timeline,
  );
}
