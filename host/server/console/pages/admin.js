// Administration.
import { credentialsView } from "../admin/credentials.js";
import { directoriesView } from "../admin/directories.js";
import { tokensView, usersView } from "../admin/identities.js";
import { h } from "../lib/dom.js";
import { may } from "../lib/page.js";
import { tabbed } from "../lib/tabbed.js";
import { heading } from "../lib/ui.js";
import { pluginsView } from "./plugins.js";

/** @type {import("../lib/tabbed.js").Views} */
const VIEWS = {
  "": ["Users", usersView],
  tokens: ["Tokens", tokensView],
  directories: ["Directories", directoriesView],
  credentials: ["Credentials", credentialsView],
  plugins: ["Plugins", pluginsView],
};

/** @type {import("../lib/page.js").Page} */
export async function adminPage(view) {
  if (!may(view.me, "administer")) throw new Error("this page is for admins");
  return h("div", null, heading("Administration"), await tabbed(view, "/admin", VIEWS));
}
