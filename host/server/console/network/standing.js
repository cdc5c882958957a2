// How a node stands, by what is stored of it.
import { recordButton } from "../case/record.js";
import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, spaced } from "../lib/format.js";
import { badge, caseLink, facts, when } from "../lib/ui.js";

/**
 * Nothing here says that a node is well: only that it answered, and that nothing speaks against it.
 * @param {NetworkNode} node
 * @returns {{ kind: "fault" | "unreached" | "alerting" | "answered" | "unasked", label: string }}
 */
export function standing({ faults, failing, alerts, contact, role }) {
  if (contact?.failure) return { kind: "unreached", label: spaced(contact.failure) };
  if (faults.length) return { kind: "fault", label: spaced(faults[0].kind) };
  if (failing.length) return { kind: "fault", label: `fails ${failing[0]}` };
  if (alerts.length) return { kind: "alerting", label: counted(alerts.length, "alert") };
  return contact ? { kind: "answered", label: role ?? "answered" } : { kind: "unasked", label: "not read lately" };
}

/** @param {NetworkNode} node */
export const isTroubled = (node) => !["answered", "unasked"].includes(standing(node).kind);

/** @param {NetworkNode} node */
export function standingBadge(node) {
  const { kind, label } = standing(node);
  return isTroubled(node) && badge(label, kind === "fault" ? "bad" : "warn");
}

/** @param {NetworkNode} node */
export function contactView({ contact }) {
  if (!contact) return "Not known: it has not been read lately.";
  const word = contact.failure ? spaced(contact.failure) : contact.is_captured ? "a capture was read" : "answered";
  return [
    badge(word, contact.failure ? "warn" : "plain"),
    " at ",
    when(contact.at),
    " ",
    recordButton(contact.evidence),
  ];
}

/** @param {NetworkNode} node */
export function standingView(node) {
  const { name, faults, failing, alerts } = node;
  const fault = (/** @type {Fault} */ it) =>
    h(
      "div",
      null,
      badge(spaced(it.kind), "bad"),
      " by ",
      caseLink(it.case),
      " of ",
      when(it.found_at),
      `: ${it.summary}`,
    );
  const firing = `#${withQuery("/alerts", { device: name, status: "firing" })}`;
  return facts([
    ["Last contact", contactView(node)],
    ["Faults", faults.length > 0 && faults.map(fault)],
    ["Fails", failing.length > 0 && h("a", { href: "#/state/assertions" }, failing.join(", "))],
    ["Alerts", alerts.length > 0 && h("a", { href: firing }, [...new Set(alerts)].join(", "))],
  ]);
}
