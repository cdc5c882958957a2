// The fields that name a flow.
import { field, input, select } from "./ui.js";

/** @param {URLSearchParams} query */
export const flowFields = (query) => [
  field("From", input("from", { required: true, value: query.get("from"), placeholder: "a device or an address" })),
  field("To", input("to", { required: true, value: query.get("to"), placeholder: "a device or an address" })),
  field(
    "Protocol",
    select(
      "protocol",
      [
        ["", "any"],
        ["tcp", "TCP"],
        ["udp", "UDP"],
        ["icmp", "ICMP"],
      ],
      query.get("protocol"),
    ),
  ),
  field("Port", input("port", { type: "number", min: 1, max: 65535, value: query.get("port") })),
  field("VRF", input("vrf", { value: query.get("vrf"), placeholder: "default" })),
];

/**
 * What those fields say of the packet, as the API takes it.
 * @param {Record<string, unknown>} typed
 */
export const packetOf = ({ protocol, port, vrf }) => ({
  protocol: protocol || undefined,
  port: port ? Number(port) : undefined,
  vrf: vrf || undefined,
});
