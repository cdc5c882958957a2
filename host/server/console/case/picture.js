// The part of the network that a case is about.
import { h, svg } from "../lib/dom.js";
import { counted, shorten, spaced } from "../lib/format.js";
import { remark, section } from "../lib/ui.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [118, 42, 176, 78, 10];

/** @param {Picture} picture */
export function pictureView({ nodes, links, left_out }) {
  if (nodes.length < 2) return null;
  const corner = (/** @type {PictureNode} */ it) => [MARGIN + it.column * ACROSS, MARGIN + it.row * DOWN];
  const centres = new Map(nodes.map((it) => [it.name, [corner(it)[0] + WIDTH / 2, corner(it)[1] + HEIGHT / 2]]));
  const [width, height] = [WIDTH, HEIGHT].map(
    (size, axis) => Math.max(...nodes.map((it) => corner(it)[axis])) + size + MARGIN,
  );
  /** @param {PictureLink} link */
  const line = (link) => {
    const [[x1, y1], [x2, y2]] = [link.a, link.b].map((name) => centres.get(name) ?? [0, 0]);
    // A straight line would pass behind the boxes between its ends.
    const bow = x1 === x2 && Math.abs(y2 - y1) > DOWN ? WIDTH * 1.2 : 0;
    const d = `M${x1} ${y1}Q${(x1 + x2) / 2 + bow} ${(y1 + y2) / 2} ${x2} ${y2}`;
    const title = svg("title", null, `${link.a} ${link.a_ports} to ${link.b} ${link.b_ports}`);
    return svg("path", { class: `link ${link.way ?? ""} ${link.fault ? "fault" : ""}`, d }, title);
  };
  /** @param {PictureNode} node */
  const box = (node) => {
    const [x, y] = corner(node);
    const kind = node.faults.length ? "fault" : node.unreached ? "unreached" : node.answers ? "" : "unasked";
    const label = spaced(node.faults[0] ?? node.unreached ?? (node.answers ? (node.role ?? "") : "not read"));
    const parts = [
      svg("title", null, `${node.name}: ${label}`),
      svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 5 }),
      svg("text", { x: x + WIDTH / 2, y: y + 18 }, shorten(node.name, 16)),
      svg("text", { x: x + WIDTH / 2, y: y + 33, class: "label" }, shorten(label, 20)),
    ];
    return svg("a", { class: `node ${kind}`, href: `#/devices/${encodeURIComponent(node.name)}` }, parts);
  };
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, "aria-label": "Topology" },
    links.map(line),
    nodes.map(box),
  );
  const key = [
    links.some((it) => it.way === "routed") && h("span", { class: "key routed" }, "the path"),
    links.some((it) => it.way === "expected") && h("span", { class: "key expected" }, "where the path should go"),
    nodes.some((it) => it.faults.length) && h("span", { class: "key fault" }, "the fault"),
    nodes.some((it) => it.unreached) && h("span", { class: "key unreached" }, "could not be reached"),
    left_out > 0 && `${counted(left_out, "more device")} not drawn`,
  ];
  // A wide drawing scrolls before it gets too small to read, and a narrow one is never enlarged.
  drawing.style.minWidth = `${Math.min(width, 730)}px`;
  const frame = h("div", { class: "picture" }, drawing);
  const showFault = () => {
    const fault = drawing.querySelector(".node.fault")?.getBoundingClientRect();
    const { left, width } = frame.getBoundingClientRect();
    if (fault) frame.scrollLeft += fault.left + fault.width / 2 - left - width / 2;
  };
  new ResizeObserver(showFault).observe(frame);
  return section("Topology", frame, remark(key));
}
