// Signing in: with a password or a token, or at an OIDC provider.
import { ApiError, get, post } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { keepCurrent } from "./lib/page.js";
import { field, form, modal, notice } from "./lib/ui.js";

/** @import { Child } from "./lib/dom.js" */
/** @import { Me } from "./lib/page.js" */

const RETURN_TO = "return-to";

/** @type {Record<string, string>} */
const REFUSALS = {
  403: "You are in no group that has a role here.",
  503: "The provider cannot be asked. A local user can still sign in, and an admin can see why.",
};

/**
 * @param {(...children: Child[]) => void} put Shows the form.
 * @param {boolean} isOverAPage The provider then gets a tab of its own.
 * @returns {Promise<Me>}
 */
async function signIn(put, isOverAPage) {
  /** @type {{ items: string[] }} */
  const { items: directories } = await get("/session/directories").catch(() => ({ items: [] }));
  const done = new AbortController();
  return new Promise((resolve) => {
    const name = h("input", { name: "name", autocomplete: "username", autocapitalize: "none" });
    const secret = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
    const submit = async () => {
      const login = name.value.trim() ? { name: name.value, password: secret.value } : { token: secret.value };
      resolve(await post("/session", login));
    };
    const leave = () => {
      if (isOverAPage) keepCurrent(done.signal, 1, () => get("/session").then(resolve, console.debug));
      else sessionStorage.setItem(RETURN_TO, location.hash.includes("refused=") ? "" : location.hash);
    };
    const link = {
      class: "button provider",
      href: "/api/v1/session/oidc",
      target: isOverAPage && "_blank",
      onclick: leave,
    };
    put(
      directories.includes("oidc") && h("a", link, "Use single sign-on"),
      form("Sign in", submit, field("Name", name), field("Password, or a token with no name", secret)),
    );
    name.focus();
  }).finally(() => done.abort());
}

/**
 * Over the page, so that nothing typed there is lost. Anyone else, or the same person with other rights, starts afresh.
 * @param {Me} me
 */
export async function signInAgain(me) {
  // The refusal may be that of a request which set out before they signed in.
  if (await get("/session").catch(() => null)) return;
  const title = "Your session has ended";
  /** @type {HTMLDialogElement | undefined} */
  let dialog;
  const put = (/** @type {Child[]} */ ...children) => {
    dialog = modal("confirm again", title, h("h2", null, title), children);
    // Closed, it would come back with the next request.
    dialog.addEventListener("close", () => dialog && put(children));
  };
  const again = await signIn(put, true);
  if (!hasSameRights(again, me)) location.reload();
  const open = dialog;
  dialog = undefined;
  open?.close();
}

/**
 * @param {Me} a
 * @param {Me} b
 */
export const hasSameRights = (a, b) => `${[a.name, a.role, a.groups]}` === `${[b.name, b.role, b.groups]}`;

/**
 * @param {{ path: string, query: URLSearchParams }} place
 * @returns {Promise<Me>}
 */
export async function identify({ path, query }) {
  const [token, refused, before] = [query.get("token"), query.get("refused"), sessionStorage.getItem(RETURN_TO)];
  sessionStorage.removeItem(RETURN_TO);
  if (token || refused || before) history.replaceState(null, "", before || `#${path}`);
  const page = (/** @type {Child[]} */ ...children) => {
    const heading = h("h1", null, h("img", { src: "/console/icon.svg", alt: "" }), "Linesman");
    const why =
      refused && notice("bad", REFUSALS[refused] ?? "That sign-in did not go through. The service's log says why.");
    fill(document.body, h("main", { class: "sign-in" }, heading, why, children));
  };
  return (token ? post("/session", { token }) : get("/session")).catch((error) => {
    if (error instanceof ApiError && error.status) return signIn(page, false);
    throw error;
  });
}
