// A path, hop by hop.
import { recordButton } from "../case/record.js";
import { h } from "../lib/dom.js";
import { spaced } from "../lib/format.js";
import { badge, dataTable, deviceLink, mono, remark } from "../lib/ui.js";

/** @param {Ending} end */
export const hasArrived = (end) => ["arrives", "attached"].includes(end.outcome);

/**
 * @param {Ending} end
 * @returns {"good" | "warn" | "bad"}
 */
export const toneOf = (end) =>
  hasArrived(end) ? "good" : ["unknown", "leaves-inventory"].includes(end.outcome) ? "warn" : "bad";

/** @param {Ending} end */
export const inBrief = (end) => spaced(end.outcome) + (end.stage ? `: ${spaced(end.stage)} stage` : "");

/** @param {Way} way */
export function wayView({ hops, ends, rewrites }) {
  const by = (/** @type {Hop} */ it) => [
    it.protocol,
    it.tunnel && `in ${it.tunnel}`,
    it.vlan && `VLAN ${it.vlan}`,
    it.vrf !== "default" && `VRF ${it.vrf}`,
  ];
  return [
    ends.map((it) => h("p", null, badge(inBrief(it), toneOf(it)), " ", it.summary)),
    hops.length > 0 &&
      dataTable(
        [
          { label: "Hop", cell: (it) => it.hop },
          { label: "Device", cell: (it) => deviceLink(it.device) },
          { label: "Route", cell: (it) => mono(it.prefix) },
          { label: "By", cell: (it) => by(it).filter(Boolean).join(", ") },
          { label: "Out of", cell: (it) => it.interface },
          { label: "Next hop", cell: (it) => [it.next_hop && mono(it.next_hop), " ", it.next_device] },
          { label: "Record", cell: (it) => recordButton(it.evidence) },
        ],
        hops,
      ),
    rewrites.map((it) => remark(it.summary)),
  ];
}
