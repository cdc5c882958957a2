// Proposed changes: their plans, and approving and applying them.
import { recordButton } from "../case/record.js";
import { operationText } from "../case/report.js";
import { get, post } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { counted, spaced } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { go, keepCurrent, may } from "../lib/page.js";
import { prose } from "../lib/prose.js";
import {
  badge,
  button,
  caseLink,
  code,
  confirmDialog,
  deviceLink,
  facts,
  field,
  heading,
  mono,
  notice,
  remark,
  section,
  table,
  when,
} from "../lib/ui.js";

/** @import { Me, Page } from "../lib/page.js" */

/** @type {Record<string, import("../lib/ui.js").Tone>} */
const TONES = {
  proposed: "warn",
  approved: "info",
  applying: "info",
  applied: "good",
  failed: "bad",
  unknown: "bad",
  "rolled-back": "warn",
};
/** @type {Record<string, string>} */
const STAGES = {
  apply: "Lines to send",
  confirm: "To keep it, once its checks hold",
  save: "To save it, once its checks hold",
  revert: "To roll back while the timer runs",
  undo: "Lines that undo it",
};
/** @type {Record<string, string>} */
const SAVING = {
  no: "No: a restart loses it",
  "after-checks": "Yes, once its checks hold",
  always: "Yes: this platform always does",
};

const statusBadge = (/** @type {Change} */ it) => badge(spaced(it.status), TONES[it.status]);

/** @type {Page} */
export async function changesPage({ signal }) {
  return h("div", null, heading("Changes"), await listing({ path: "/changes", signal, seconds: 3 }, changesTable));
}

/** @param {Change[]} changes */
export function changesTable(changes) {
  return table(
    [
      { label: "Change", cell: (it) => h("a", { class: "id", href: `#/changes/${it.id}` }, it.id) },
      { label: "Status", cell: statusBadge },
      { label: "Device", cell: (it) => deviceLink(it.device) },
      { label: "Operation", cell: (it) => [mono(operationText(it.operation)), remark(it.reason)], class: "wide" },
      { label: "Proposed", cell: (it) => [when(it.proposed_at), remark(it.proposer)], class: "minor" },
    ],
    changes,
    "No change has been proposed.",
  );
}

/** @type {Page} */
export async function changePage({ params: { id }, me, signal, title }) {
  const element = h("div");
  const update = async () => show(await Promise.all([get(`/changes/${id}`), get("/status")]));
  /** @type {(now: [Change, SiteState]) => void} */
  const show = redrawing(element, ([change, site]) => [
    heading(`${operationText(change.operation)} on ${change.device}`, actions(change, me, site, update)),
    h("p", { class: "about" }, statusBadge(change), ` ${change.id} · `, prose(change.detail)),
    !site.changes_enabled && change.status === "approved" && notice("warn", "Changes are switched off in site.toml."),
    details(change),
  ]);
  await keepCurrent(signal, 2, update);
  title(id);
  return element;
}

/**
 * @param {Change} change
 * @param {Me} me
 * @param {SiteState} site
 * @param {() => Promise<void>} update
 */
function actions(change, me, site, update) {
  const act = (/** @type {string} */ action, body = {}) =>
    post(`/changes/${change.id}/${action}`, body).finally(() => update().catch(console.warn));
  const lines = () => code(change.plan?.scripts.find((it) => it.stage === "apply")?.lines.join("\n"));
  const broken = (change.prediction?.effects ?? [])
    .filter((it) => it.about === "assertion" && it.after === "fail")
    .map((it) => it.name);
  const warning = broken.length ? ` They break: ${broken.join(", ")}.` : "";
  const agreed = (/** @type {string} */ verb, body = {}) =>
    button(
      verb,
      async () =>
        (await confirmDialog(`${verb} these lines on ${change.device}?${warning}`, verb, lines())) &&
        act(verb.toLowerCase(), body),
      { tone: "primary" },
    );
  const explained = (/** @type {string} */ verb) =>
    button(verb, async () => {
      const reason = h("input", { name: "reason", required: true });
      if (await confirmDialog(`${verb} ${change.id}?`, verb, field("Why", reason)))
        await act(verb.toLowerCase(), { reason: reason.value });
    });
  const [{ status }, approves, operates] = [change, may(me, "approve"), may(me, "operate")];
  const isMe = (/** @type {string} */ name) => mayBeOnePerson(name, me.name);
  const isOwn = !site.one_operator && [change.proposer, ...change.earlier_proposers].some(isMe);
  const mayApprove = approves && !isOwn && !change.approvals.some((it) => isMe(it.approver));
  return [
    approves && ["proposed", "approved"].includes(status) && explained("Deny"),
    mayApprove && status === "proposed" && agreed("Approve", { digest: change.digest, acknowledge: broken }),
    operates && status === "approved" && site.changes_enabled && agreed("Apply"),
    operates &&
      ["stale", "unplanned"].includes(status) &&
      button("Plan anew", async () => go(`/changes/${(await act("replan")).id}`)),
    status === "unknown" &&
      change.locks_device && [operates && button("Recover", () => act("recover")), approves && explained("Unlock")],
  ];
}

/**
 * As the service judges it, so that no button is offered that it would refuse.
 * @param {string[]} names
 */
function mayBeOnePerson(...names) {
  const [short, long] = names.map((it) => it.replace(/^[^:]*:/, "").toLowerCase()).sort((a, b) => a.length - b.length);
  return short === long || long.split("@")[0] === short;
}

/** @param {Prediction} prediction */
function predicted({ effects, unchanged, notes = [] }) {
  const verbs = { fail: "Breaks", pass: "Mends", unknown: "Unknown" };
  return section("What it would do", [
    table(
      [
        { label: "Effect", cell: (it) => verbs[it.after] },
        { label: "On", cell: (it) => [it.name, remark(it.about)] },
        { label: "Why", cell: (it) => it.summary, class: "wide" },
      ],
      effects,
      "It mends and breaks nothing that was followed.",
    ),
    remark([`${unchanged} flows and assertions stay as they are.`, ...notes].join(" ")),
  ]);
}

/** @param {Change} change */
function details({ plan, decision, ...change }) {
  /** @param {Expectation} it */
  const expectation = (it) =>
    `${it.device} ${operationText(it.operation)} => ${it.rows === 0 ? "no row with" : ""}${operationText({ name: "", arguments: it.values })}`;
  const checks = (/** @type {string} */ title, /** @type {Expectation[]} */ list) =>
    list.length > 0 && section(title, code(list.map(expectation).join("\n")));
  const about = facts([
    ["Reason", change.reason],
    ["Proposer", [change.proposer, change.case && [", in ", caseLink(change.case)]]],
    ["Evidence", change.evidence.length > 0 && change.evidence.map(recordButton)],
    ["Result", plan?.expected],
    ["Scope", plan && `${plan.radius}. ${plan.scope}`],
    ["Management", plan?.management.why],
    ["Saved", plan && SAVING[plan.saving]],
    ["Device's timer", plan?.edit.timer_minutes && `Rolls back after ${plan.edit.timer_minutes} min unconfirmed`],
    ["Policy", decision && `${counted(decision.approvers, "approver")}. ${decision.reason}`],
    ["Digest", change.digest && mono(change.digest.slice(0, 12))],
  ]);
  const history = table(
    [
      { label: "Time", cell: (it) => when(it.at) },
      { label: "Step", cell: (it) => [it.text, remark(it.by)], class: "wide" },
      { label: "Record", cell: (it) => recordButton(it.record) },
    ],
    change.history,
  );
  return [
    about,
    change.prediction && predicted(change.prediction),
    plan && [
      h(
        "div",
        { class: "columns" },
        plan.scripts.map((it) => section(STAGES[it.stage], code(it.lines.join("\n")))),
      ),
      checks("Pre-checks", plan.pre_checks),
      checks("Post-checks", [...plan.effect, ...plan.post_checks]),
      checks("The symptom, which must then be gone", plan.symptom),
    ],
    section("History", history),
  ];
}
