// What surrounds every page: the menu, the stop switch, and the banners.
import { connection, get, post, send } from "./lib/api.js";
import { fill, h, redrawing } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { keepCurrent, may } from "./lib/page.js";
import { chooseNext, preference } from "./lib/preferences.js";
import { button, confirmDialog, field, notice } from "./lib/ui.js";
import { ROUTES } from "./pages.js";
import { hasSameRights } from "./sign_in.js";

/** @import { Me } from "./lib/page.js" */

/**
 * @param {Me} me
 * @param {HTMLElement} main
 * @param {() => Promise<void>} redraw
 */
export async function shell(me, main, redraw) {
  /** @type {SiteState} */
  const site = await get("/status");
  const [banners, offline, stopper] = [h("div"), h("div"), h("div")];
  const canStop = may(me, "operate") && !me.groups.length;
  /** @type {(state: SiteState) => void} */
  const showState = redrawing(banners, (state) => {
    fill(stopper, canStop && !state.stopped && button([icon("stop"), "Stop device traffic"], stop, { tone: "bad" }));
    const allow = canStop && button("Allow it again", () => start(state));
    return [
      state.stopped !== null && notice("bad", h("span", null, `Device traffic is halted: ${state.stopped}`), allow),
      state.trouble && notice("bad", `Nothing is sent, since ${state.trouble}.`),
    ];
  });
  const stop = async () => {
    const reason = h("input", { name: "reason" });
    const warning = h("p", null, "Every check and change halts within a second, until someone allows traffic again.");
    if (await confirmDialog("Stop device traffic?", "Stop", warning, field("Why", reason))) {
      showState(await post("/stop", { reason: reason.value || null }, { seconds: 10 }));
    }
  };
  const start = async (/** @type {SiteState} */ { stopped }) => {
    const why = h("p", null, `It was ${stopped}`);
    if (await confirmDialog("Allow device traffic again?", "Allow", why)) showState(await post("/start"));
  };
  await keepCurrent(new AbortController().signal, 5, async () => {
    showState(await get("/status"));
    // A directory can change someone's role while they work, and the pages offer what the old one allowed.
    if (!hasSameRights(await get("/session"), me)) location.reload();
  });
  connection.addEventListener("lost", () =>
    fill(offline, notice("warn", "Linesman does not answer. This page may be old.")),
  );
  connection.addEventListener("reached", () => fill(offline));

  const signOut = async () => {
    await send("DELETE", "/session");
    location.reload();
  };
  const foot = h(
    "div",
    { class: "foot" },
    stopper,
    h("div", { class: "choices" }, choice("theme", "Theme", redraw), choice("times", "Times", redraw)),
    h(
      "div",
      { class: "me" },
      h("span", null, me.name, h("small", null, me.role)),
      button("Sign out", signOut, { tone: "quiet" }),
    ),
  );
  const toggle = button(icon("menu"), () => side.classList.toggle("open"), { tone: "quiet" });
  toggle.ariaLabel = "Menu";
  const name = h("span", null, "Linesman", h("small", null, site.site));
  const brand = h("div", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), name, toggle);
  const side = h("aside", { class: "side" }, brand, menu(me, site), foot);
  addEventListener("hashchange", () => side.classList.remove("open"));
  const skip = button("Skip to the page", () => main.focus());
  skip.classList.add("skip");
  return [skip, side, h("div", { class: "content" }, h("div", { class: "banners" }, offline, banners), main)];
}

/**
 * @param {Me} me
 * @param {SiteState} site
 */
function menu(me, site) {
  const links = ROUTES.flatMap(({ path, nav }) =>
    nav && (nav.when?.(me, site) ?? true) ? [h("a", { href: `#${path}` }, icon(nav.icon), nav.label)] : [],
  );
  const mark = () => {
    for (const link of links)
      link.ariaCurrent = (location.hash.replace(/^#\/?$/, "") || "#/overview").startsWith(link.hash) ? "page" : null;
  };
  addEventListener("hashchange", mark);
  mark();
  return h("nav", { "aria-label": "Pages" }, links);
}

/**
 * @param {"theme" | "times"} name
 * @param {string} label
 * @param {() => Promise<void>} redraw
 */
function choice(name, label, redraw) {
  const next = () => {
    chooseNext(name);
    fill(element, `${label}: ${preference(name)}`);
    return redraw();
  };
  const element = button(`${label}: ${preference(name)}`, next, { tone: "quiet" });
  return element;
}
