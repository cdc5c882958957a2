// Every page of the console. Those with `nav` are in the menu, in this order.
import { alertPage, alertsPage, deliveriesPage } from "./pages/alerts.js";
import { casePage } from "./pages/case.js";
import { casesPage } from "./pages/cases.js";
import { changePage, changesPage } from "./pages/changes.js";
import { devicePage, devicesPage } from "./pages/devices.js";
import { evidencePage, recordPage } from "./pages/evidence.js";
import { fleetCasePage, fleetPage } from "./pages/fleet.js";
import { limitsPage } from "./pages/limits.js";
import { pluginsPage } from "./pages/plugins.js";

/** @type {import("./lib/page.js").Route[]} */
export const ROUTES = [
  { path: "/cases", page: casesPage, nav: { label: "Cases", icon: "case" } },
  { path: "/cases/:id", page: casePage },
  { path: "/cases/:id/:tab", page: casePage },
  { path: "/alerts", page: alertsPage, nav: { label: "Alerts", icon: "alert" } },
  { path: "/alerts/deliveries", page: deliveriesPage },
  { path: "/alerts/:id", page: alertPage },
  { path: "/changes", page: changesPage, nav: { label: "Changes", icon: "change" } },
  { path: "/changes/:id", page: changePage },
  { path: "/devices", page: devicesPage, nav: { label: "Devices", icon: "device" } },
  { path: "/devices/:name", page: devicePage },
  { path: "/evidence", page: evidencePage, nav: { label: "Evidence", icon: "evidence" } },
  { path: "/evidence/:id", page: recordPage },
  { path: "/plugins", page: pluginsPage, nav: { label: "Plugins", icon: "plugin" } },
  { path: "/limits", page: limitsPage, nav: { label: "Limits", icon: "limit", when: (me) => !me.groups.length } },
  {
    path: "/fleet",
    page: fleetPage,
    nav: { label: "Fleet", icon: "fleet", when: (me, site) => site.is_hub && !me.groups.length },
  },
  { path: "/fleet/:site/:id", page: fleetCasePage },
];
