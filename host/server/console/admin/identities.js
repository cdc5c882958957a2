// Local users, and tokens.
import { get, post, send } from "../lib/api.js";
import { fill, h, redrawing } from "../lib/dom.js";
import { selectors } from "../lib/format.js";
import { keepCurrent } from "../lib/page.js";
import {
  badge,
  button,
  code,
  confirmDialog,
  field,
  form,
  formRow,
  input,
  modal,
  notice,
  remark,
  select,
  table,
  when,
} from "../lib/ui.js";

/** @import { View } from "../lib/page.js" */
/** @typedef {{ name: string, role: string, groups: string[], created_at: string, created_by: string }} User */
/** @typedef {User & { id: string, expires_at: string | null, revoked_at: string | null }} Token */

const ROLES = ["viewer", "operator", "approver", "auditor", "admin"];

/** @param {{ role: string, groups: string[] }} it */
export const rights = (it) => `${it.role}, for ${it.groups.length ? it.groups.join(", ") : "the whole site"}`;

/**
 * @param {string[]} roles
 * @param {User} [user]
 */
function rightsFields(roles, user) {
  const role = select("role", roles, user?.role);
  const groups = input("groups", {
    value: user?.groups.join(", "),
    placeholder: "the whole site",
    autocomplete: "off",
  });
  return {
    fields: [field("Role", role), field("Device groups", groups)],
    typed: () => ({ role: role.value, groups: selectors(groups.value) }),
  };
}

const newPassword = (required = true) =>
  input("password", { type: "password", autocomplete: "new-password", minlength: 12, required });

/** @param {View} view */
export async function usersView({ signal }) {
  const list = h("div");
  const path = (/** @type {User} */ user) => `/users/${encodeURIComponent(user.name)}`;
  /** @param {User} user */
  const change = (user) => {
    const [{ fields, typed }, password] = [rightsFields(ROLES, user), newPassword(false)];
    const save = async () => {
      await send("PATCH", path(user), { ...typed(), password: password.value || undefined });
      dialog.close();
      await update();
    };
    const back = button("Back", () => dialog.close());
    // So that a browser does not store the password as the admin's own.
    const whose = input("user", { value: user.name, autocomplete: "username", hidden: true });
    const edit = form("Save", save, whose, fields, field("A new password, which ends their sessions", password), back);
    const dialog = modal("confirm", user.name, h("h2", null, `Change ${user.name}`), edit);
  };
  /** @param {User} user */
  const remove = async (user) => {
    if (await confirmDialog(`Remove ${user.name}?`, "Remove", h("p", null, "Their sessions end at once.")))
      await send("DELETE", path(user)).then(update);
  };
  /** @type {(users: User[]) => void} */
  const show = redrawing(list, (users) =>
    table(
      [
        { label: "User", cell: (it) => h("span", { class: "name" }, it.name) },
        { label: "Rights", cell: rights, class: "wide" },
        { label: "Added", cell: (it) => [when(it.created_at), remark(it.created_by)], class: "minor" },
        {
          label: "",
          cell: (it) =>
            h(
              "span",
              { class: "name" },
              button("Change", () => change(it), { tone: "quiet" }),
              button("Remove", () => remove(it), { tone: "quiet" }),
            ),
        },
      ],
      users,
      "There is no local user. Keep a local admin for when a directory is down.",
    ),
  );
  const update = async () => show((await get("/users")).items);
  await keepCurrent(signal, 10, update);
  const [name, { fields, typed }, password] = [
    input("user", { required: true, autocomplete: "username" }),
    rightsFields(ROLES),
    newPassword(),
  ];
  const add = async () => {
    await post("/users", { name: name.value.trim(), ...typed(), password: password.value });
    adding.reset();
    await update();
  };
  const adding = formRow("Add user", add, field("Name", name), fields, field("Password", password));
  adding.classList.add("even");
  return [adding, list];
}

/** @param {View} view */
export async function tokensView({ signal }) {
  const [list, issued] = [h("div"), h("div")];
  /** @param {Token} token */
  const revoke = async ({ id, name }) => {
    if (await confirmDialog(`Revoke ${name}?`, "Revoke", h("p", null, "Whatever uses it is refused from then on.")))
      await send("DELETE", `/tokens/${id}`).then(update);
  };
  /** @param {Token} it */
  const state = (it) => {
    if (it.revoked_at) return badge("revoked");
    if (it.expires_at && Date.parse(it.expires_at) <= Date.now()) return badge("expired", "warn");
    return h(
      "span",
      { class: "name" },
      badge("valid", "good"),
      button("Revoke", () => revoke(it), { tone: "quiet" }),
    );
  };
  /** @type {(tokens: Token[]) => void} */
  const show = redrawing(list, (tokens) =>
    table(
      [
        { label: "Token", cell: (it) => [h("span", { class: "name" }, it.name), remark(it.id)] },
        { label: "Rights", cell: (it) => [rights(it), remark(`Made by ${it.created_by}`)], class: "wide" },
        { label: "Made", cell: (it) => when(it.created_at), class: "minor" },
        { label: "Expires", cell: (it) => when(it.expires_at) ?? "never", class: "figure" },
        { label: "State", cell: state },
      ],
      tokens.toReversed(),
      "There is no token.",
    ),
  );
  const update = async () => show((await get("/tokens")).items);
  await keepCurrent(signal, 10, update);
  const [name, { fields, typed }] = [input("token", { required: true }), rightsFields([...ROLES, "alerts"])];
  const expires = input("expires", { placeholder: "a year, 90d or never" });
  const create = async () => {
    const made = await post("/tokens", {
      name: name.value.trim(),
      ...typed(),
      expires: expires.value.trim() || undefined,
    });
    fill(issued, notice("good", `Copy the token ${made.name} now. It is never shown again.`), code(made.token));
    making.reset();
    await update();
  };
  const making = formRow("Make token", create, field("Name", name), fields, field("Lasts", expires));
  making.classList.add("even");
  return [making, issued, list];
}
