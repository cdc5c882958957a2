// Signing in, and showing the page that the address names.
import { ApiError, connection, get, post } from "./lib/api.js";
import { fill, h, refill } from "./lib/dom.js";
import { explain } from "./lib/format.js";
import { applyTheme } from "./lib/preferences.js";
import { field, form, modal, notice } from "./lib/ui.js";
import { ROUTES } from "./pages.js";
import { shell } from "./shell.js";

/** @import { Child } from "./lib/dom.js" */
/** @import { Me } from "./lib/page.js" */

let leaving = new AbortController();

function place() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path && path !== "/" ? path : "/cases", query: new URLSearchParams(query) };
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
    title(route.nav?.label ?? "Console");
    return route.page({ params, query, signal, me, title, refresh: () => show(me, main) });
  };
  const page = await draw().catch((error) => notice("bad", explain(error)));
  if (signal.aborted) return;
  (main.dataset.address === location.hash ? refill : fill)(main, page);
  Object.assign(main.dataset, { path, address: location.hash });
  main.querySelector("mark")?.scrollIntoView({ block: "center" });
}

/**
 * @param {(...children: Child[]) => void} put Shows the form.
 * @returns {Promise<Me>}
 */
function signIn(put) {
  return new Promise((resolve) => {
    const name = h("input", { name: "name", autocomplete: "username", autocapitalize: "none" });
    const secret = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
    const submit = async () => {
      const login = name.value.trim() ? { name: name.value, password: secret.value } : { token: secret.value };
      resolve(await post("/session", login));
    };
    put(form("Sign in", submit, field("Name", name), field("Password, or a token with no name", secret)));
    name.focus();
  });
}

/** @param {Child[]} children */
function signInPage(...children) {
  const heading = h("h1", null, h("img", { src: "/console/icon.svg", alt: "" }), "Linesman");
  fill(document.body, h("main", { class: "sign-in" }, heading, children));
}

/**
 * Over the page, so that nothing typed there is lost. Anyone else, or the same person with other rights, starts afresh.
 * @param {Me} me
 */
async function signInAgain(me) {
  if (document.querySelector("dialog.again")) return;
  const title = "Your session has ended";
  const again = await signIn((form) => modal("confirm again", title, h("h2", null, title), form));
  const rights = (/** @type {Me} */ it) => JSON.stringify([it.name, it.role, it.groups]);
  if (rights(again) !== rights(me)) location.reload();
  for (const dialog of document.querySelectorAll("dialog")) if (dialog.matches(".again")) dialog.close();
}

/** @returns {Promise<Me>} */
async function identify() {
  const { path, query } = place();
  const token = query.get("token");
  if (token) history.replaceState(null, "", `#${path}`);
  return (token ? post("/session", { token }) : get("/session")).catch((error) => {
    if (error instanceof ApiError && error.status) return signIn(signInPage);
    throw error;
  });
}

async function start() {
  applyTheme();
  const [me, main] = [await identify(), h("main", { id: "page", tabindex: -1 })];
  fill(document.body, await shell(me, main, () => show(me, main)));
  connection.addEventListener("signed-out", () => signInAgain(me));
  addEventListener("hashchange", async () => {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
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
