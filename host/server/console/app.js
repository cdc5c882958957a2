// Showing the page that the address names.
import { connection } from "./lib/api.js";
import { fill, h, refill } from "./lib/dom.js";
import { explain } from "./lib/format.js";
import { applyTheme } from "./lib/preferences.js";
import { notice } from "./lib/ui.js";
import { ROUTES } from "./pages.js";
import { shell } from "./shell.js";
import { identify, signInAgain } from "./sign_in.js";

/** @import { Me } from "./lib/page.js" */

let leaving = new AbortController();

function place() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path && path !== "/" ? path : "/overview", query: new URLSearchParams(query) };
}

/** @param {string} path */
function match(path) {
  const parts = path.split("/");
  for (const route of ROUTES) {
    const wanted = route.path.split("/");
    if (wanted.length !== parts.length || !wanted.every((it, at) => it[0] === ":" || it === parts[at])) continue;
    // Escaped anew, so that no address can steer a call to another route.
    const named = wanted.map((it, at) => [it.slice(1), encodeURIComponent(decodeURIComponent(parts[at]))]);
    return { route, params: Object.fromEntries(named) };
  }
  throw new Error("there is no such page");
}

/**
 * @param {Me} me
 * @param {HTMLElement} main
 */
async function show(me, main) {
  leaving.abort();
  leaving = new AbortController();
  const [{ signal }, { path, query }] = [leaving, place()];
  const title = (/** @type {string} */ text) => {
    document.title = `${text} · Linesman`;
  };
  const draw = async () => {
    const { route, params } = match(path);
    title(ROUTES.find((it) => it.nav && path.startsWith(it.path))?.nav?.label ?? "Console");
    return route.page({ params, query, signal, me, title, refresh: () => show(me, main) });
  };
  const page = await draw().catch((error) => notice("bad", explain(error)));
  if (signal.aborted) return;
  (main.dataset.address === location.hash ? refill : fill)(main, page);
  Object.assign(main.dataset, { path, address: location.hash });
  main.querySelector("mark")?.scrollIntoView({ block: "center" });
}

async function start() {
  applyTheme();
  const [me, main] = [await identify(place()), h("main", { id: "page", tabindex: -1 })];
  fill(document.body, await shell(me, main, () => show(me, main)));
  const whenSignedOut = () =>
    connection.addEventListener("signed-out", () => signInAgain(me).then(whenSignedOut), { once: true });
  whenSignedOut();
  addEventListener("hashchange", async () => {
    for (const dialog of document.querySelectorAll("dialog")) if (!dialog.matches(".again")) dialog.close();
    await show(me, main);
    main.focus({ preventScroll: true });
    if (!main.querySelector("mark")) scrollTo(0, 0);
  });
  addEventListener("keydown", (event) => {
    const first = main.querySelector("textarea, input");
    const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
    if (event.key !== "/" || isTyping || !(first instanceof HTMLElement)) return;
    event.preventDefault();
    first.focus();
  });
  await show(me, main);
}

start().catch((error) => fill(document.body, h("main", { class: "sign-in" }, notice("bad", explain(error)))));
