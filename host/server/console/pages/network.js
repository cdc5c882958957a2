// The map of the network, with its state and a path on it.
import { get, post, postForLines, withQuery } from "../lib/api.js";
import { askingForm, asOf, moment, momentField } from "../lib/asking.js";
import { fill, h, redrawing } from "../lib/dom.js";
import { flowFields, packetOf } from "../lib/flow.js";
import { counted } from "../lib/format.js";
import { keepCurrent, may, remember, remembered } from "../lib/page.js";
import { button, confirmDialog, deviceLink, field, heading, input, notice, remark, tabs, when } from "../lib/ui.js";
import { networkMap } from "../network/map.js";
import { hasArrived, wayView } from "../network/path.js";
import { isTroubled, standingBadge, standingView } from "../network/standing.js";

/** @import { Page, View } from "../lib/page.js" */

const LISTED = 30;

/**
 * What both views share: the map, kept current, with its heading and its key.
 * @param {View} view
 * @param {ReturnType<typeof networkMap>} map
 * @param {(network: Network) => void} [onNews] Absent in the view of a path.
 */
async function frame({ me, signal }, map, onNews) {
  const age = h("div");
  /** @type {(network: Network) => void} */
  const show = redrawing(age, (network) => {
    map.show(network);
    onNews?.(network);
    const links = network.mapped_at
      ? ["as they were mapped at ", when(network.mapped_at)]
      : "from the inventory alone, since nothing is mapped yet";
    return remark(
      `${counted(network.nodes.length, "device")} and ${counted(network.links.length, "link")}, `,
      links,
      ". A device's state is that of its latest record.",
    );
  });
  const update = async () => show(await get("/network"));
  await keepCurrent(signal, 10, update);
  const discover = async () => {
    if (
      !(await confirmDialog(
        "Map the network?",
        "Map",
        h("p", null, "This reads the neighbours and addresses of every device."),
      ))
    )
      return;
    await postForLines("/map/discover", {});
    await update();
  };
  const isPath = !onNews;
  const keys = {
    fault: "a fault, or a failed assertion",
    alerting: "alerts",
    unreached: "out of reach",
    inferred: "a link inferred from addresses",
  };
  return {
    top: [
      heading("Network", may(me, "operate") && !me.groups.length && button("Map the network", discover)),
      tabs([
        ["Map", "/network", !isPath],
        ["Follow a path", "/network/path", isPath],
      ]),
    ],
    key: [remark(Object.entries(keys).map(([kind, words]) => [h("span", { class: `key ${kind}` }, words), " "])), age],
  };
}

/** @type {Page} */
export async function networkPage(view) {
  const search = input("search", { type: "search", value: remembered("search") });
  const panel = h("aside", { class: "panel", "aria-label": "Devices" });
  /** @type {Network} */
  let network = { nodes: [], links: [], addresses: {}, mapped_at: null };
  let picked = String(remembered("picked") ?? view.query.get("node") ?? "");
  const around = (/** @type {string} */ name) =>
    network.links.flatMap(({ a, b }) =>
      [
        [a, b],
        [b, a],
      ].filter(([near]) => near.device === name),
    );
  const pick = (/** @type {string} */ name, moves = true) => {
    picked = name;
    remember("picked", name);
    draw();
    if (name && moves) map.fit([name]);
    if (moves) (panel.querySelector("a") ?? search).focus({ preventScroll: true });
  };
  const map = networkMap((name) => pick(name, false));
  const found = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (/** @type {NetworkNode} */ it, /** @type {string} */ word) =>
      [it.name, it.site, it.role].join(" ").toLowerCase().includes(word) ||
      network.addresses[it.name]?.some((own) => own === word || (/[.:]$/.test(word) && own.startsWith(word)));
    return words.length ? network.nodes.filter((it) => words.every((word) => has(it, word))) : null;
  };
  const entry = (/** @type {string} */ name, /** @type {import("../lib/dom.js").Child} */ more) =>
    h(
      "li",
      null,
      button(name, () => pick(name), { tone: "quiet" }),
      more,
    );
  const draw = () => {
    const [node, matches] = [network.nodes.find((it) => it.name === picked), found()];
    map.pick(picked);
    const beside = around(picked).map(([, far]) => far.device);
    map.lightUp(matches && [...matches.map((it) => it.name), ...beside]);
    if (node) {
      const links = around(picked).map(([near, far]) =>
        entry(far.device, remark([near.interface, far.interface && `to ${far.interface}`].join(" "))),
      );
      const title = h(
        "h2",
        null,
        deviceLink(node.name),
        button("Close", () => pick(""), { tone: "quiet" }),
      );
      return fill(
        panel,
        title,
        remark([node.site, node.role].filter(Boolean).join(" · ")),
        standingView(node),
        h("h3", null, counted(links.length, "link")),
        h("ul", null, links),
      );
    }
    const listed = matches ?? network.nodes.filter(isTroubled);
    fill(
      panel,
      h(
        "h2",
        null,
        matches ? `${counted(listed.length, "device")} found` : `${counted(listed.length, "device")} in trouble`,
      ),
      h(
        "ul",
        null,
        listed.slice(0, LISTED).map((it) => entry(it.name, standingBadge(it))),
      ),
      listed.length > LISTED && remark(`The first ${LISTED} are listed.`),
    );
  };
  search.addEventListener("input", () => {
    remember("search", search.value);
    pick("", false);
    map.fit(found()?.map((it) => it.name));
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const matches = found() ?? [];
    pick((matches.find((it) => it.name.toLowerCase() === search.value.trim().toLowerCase()) ?? matches[0])?.name ?? "");
  });
  const { top, key } = await frame(view, map, (news) => {
    network = news;
    draw();
  });
  if (picked || found()) map.fit(picked ? [picked] : found()?.map((it) => it.name));
  const finder = h("div", { class: "form row" }, field("Find a name, a site, a role or an address", search));
  return h("div", null, top, finder, h("div", { class: "network" }, map.element, panel), key);
}

/** @type {Page} */
export async function pathPage(view) {
  const map = networkMap((name) => location.assign(`#${withQuery("/network", { node: name })}`));
  const { top, key } = await frame(view, map);
  view.title("Follow a path");
  /** @param {import("../lib/asking.js").Asked} asked */
  const answer = async (asked) => {
    map.trace(null);
    const [at, plain] = [
      moment(asked.at),
      { kind: "path", source: asked.from, destination: asked.to, ...packetOf(asked) },
    ];
    /** @type {Past<Paths>} */
    const { result, seen, verdict } = await post("/state/ask", { plain, at });
    const [ways, shown] = [h("div", { class: "actions" }), h("div")];
    const choose = (/** @type {"forward" | "reverse"} */ chosen) => {
      const option = (/** @type {"forward" | "reverse"} */ name, /** @type {string} */ label) =>
        result[name] &&
        Object.assign(
          button(label, () => choose(name)),
          { ariaPressed: String(name === chosen) },
        );
      const [way, hadFocus] = [result[chosen], ways.contains(document.activeElement)];
      fill(ways, option("forward", "The way there"), option("reverse", "The way back"));
      if (hadFocus) ways.querySelectorAll("button")[Number(chosen === "reverse")].focus();
      fill(shown, way && wayView(way));
      map.trace(way);
    };
    const gets = (/** @type {Way | null} */ way) => way?.ends.every(hasArrived);
    choose(gets(result.forward) && result.reverse && !gets(result.reverse) ? "reverse" : "forward");
    const investigate = may(view.me, "operate") && [
      " ",
      h("a", { href: `#${withQuery("/cases/flow", { ...asked, at: null })}` }, "Investigate this flow"),
    ];
    return [
      verdict === "answered" ? h("p", null, result.summary) : notice("warn", result.summary),
      remark(asOf(at, seen, verdict === "answered"), " This follows the tables, and sends no probe.", investigate),
      ways,
      shown,
    ];
  };
  const fields = [flowFields(view.query), await momentField(view)];
  const { form, result } = askingForm(view, { path: "/network/path", label: "Follow", fields, answer });
  return h(
    "div",
    null,
    top,
    form,
    h("div", { class: "network path" }, map.element),
    key,
    h("div", { class: "section" }, result),
  );
}
