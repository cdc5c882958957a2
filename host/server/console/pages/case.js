// One case, kept current from its events.
import { pictureView } from "../case/picture.js";
import { plotsView } from "../case/plots.js";
import { hasEnded, reportParts, stateBadge, understanding } from "../case/report.js";
import { checksView, stepsView } from "../case/trace.js";
import { all, download, get, post, withQuery } from "../lib/api.js";
import { fill, h, redrawing, refill } from "../lib/dom.js";
import { counted, duration, number, selectors, shorten } from "../lib/format.js";
import { keepCurrent, may } from "../lib/page.js";
import {
  button,
  confirmDialog,
  deviceLink,
  empty,
  field,
  heading,
  modal,
  notice,
  remark,
  section,
  table,
  tabs,
} from "../lib/ui.js";
import { questionForm } from "./cases.js";

const HEADING_LENGTH = 160;
const LATEST_CHECKS = 12;

/** @type {import("../lib/page.js").Page} */
export async function casePage({ params: { id, tab = "" }, me, signal, title }) {
  const [path, canAct] = [`/cases/${id}`, may(me, "operate")];
  const [head, prompt, late, body, earlier, further] = Array.from({ length: 6 }, () => h("div"));
  /** @type {CaseSummary} */
  const { question: first, requester } = await get(path);
  /** @type {TraceEntry[]} */
  let entries = [];
  /** @type {(part: string) => import("./cases.js").Send} */
  const reply = (part) => (text, devices, key) => post(`${path}/${part}`, { text, devices }, { key });
  /** @type {(report: CaseReport) => void} */
  const showHead = redrawing(head, (report) => caseHeading(first, report, path, canAct));
  /** @type {(question: string) => void} */
  const showPrompt = redrawing(
    prompt,
    (question) =>
      question && [
        notice("warn", `The investigator asks: ${question}`),
        canAct && questionForm("Answer", "Your answer", reply("answer")),
      ],
  );
  /** @type {(isOver: boolean) => void} */
  const showFurther = redrawing(
    further,
    (isOver) => isOver && canAct && !tab && questionForm("Ask", "A further question", reply("ask")),
  );
  /** @type {(count: number) => void} */
  const showLate = redrawing(late, (count) => {
    const link = h("a", { href: `#${withQuery("/alerts", { case: id })}` }, counted(count, "alert"));
    return (
      count > 0 && notice("warn", h("span", null, "Not looked at yet, and so not covered by this report: ", link, "."))
    );
  });
  /** @type {CaseReport[]} */
  const reports = [];
  /** @param {CaseReport} latest */
  const showEarlier = async (latest) => {
    const count = latest.exchanges.filter((it) => it.kind === "follow-up").length;
    if (tab || reports.length >= count) return;
    const report = (/** @type {number} */ at) => get(`${path}/report`, { question: at + 1 }).catch(() => null);
    reports.splice(0, reports.length, ...(await Promise.all(Array.from({ length: count }, (_, at) => report(at)))));
    fill(earlier, section("Earlier questions", reports.map(earlierView)));
    // A cause that was found stays in sight.
    const folds = earlier.querySelectorAll("details");
    const withCause = reports.filter(Boolean).findLastIndex((it) => it.causes.length > 0);
    if (withCause >= 0) folds[withCause].open = true;
  };
  /** @type {CaseReport | undefined} */
  let report;
  let drawn = "";
  const update = async () => {
    // A later entry can be stored a moment before an earlier one, so whatever follows a hole is read again.
    const whole = entries.filter((entry, at) => entry.n === at + 1);
    entries = [...whole, ...(await all(`${path}/trace`, { cursor: whole.length }))];
    const changes = await Promise.all(report?.changes.map((it) => get(`/changes/${it.id}`).catch(() => null)) ?? []);
    const now = JSON.stringify([entries.length, changes.map((it) => [it?.status, it?.detail])]);
    if (requester === "alerts") {
      /** @type {Alert[]} */
      const alerts = (await get("/alerts", { case: id })).items;
      showLate(alerts.filter((it) => it.unexamined).length);
    }
    if (now === drawn) return;
    report = /** @type {CaseReport} */ (await get(`${path}/report`));
    showHead(report);
    showPrompt(report.awaiting ?? "");
    refill(body, await view(tab, report, entries, path));
    await showEarlier(report);
    showFurther(hasEnded(report.status));
    drawn = now;
  };
  await keepCurrent(signal, 1, update);
  title(id);
  const views = { "": "Report", findings: "Findings", checks: "Checks", model: "What the model saw" };
  const menu = tabs(
    Object.entries(views).map(([name, label]) => [label, name ? `${path}/${name}` : path, name === tab]),
  );
  return h("div", { class: "case" }, head, prompt, late, menu, body, earlier, further);
}

/** @param {string} path */
async function showTicket(path) {
  const text = h(
    "textarea",
    { name: "ticket", class: "code", readonly: true, "aria-label": "The report, in Markdown" },
    (await get(`${path}/ticket`)).markdown,
  );
  const title = h(
    "header",
    { class: "heading" },
    h("h2", null, "The report, selected for copying"),
    button("Close", () => dialog.close()),
  );
  const dialog = modal("drawer", "The report for a ticket", title, text);
  text.focus({ preventScroll: true });
  text.select();
}

/**
 * @param {CaseReport | null} report
 * @param {number} at
 */
function earlierView(report, at) {
  if (!report) return remark(`The report on question ${at + 1} could not be read. The evidence log has it.`);
  const { conclusion, notes, gaps, hypotheses } = reportParts(report, true);
  const summary = h("summary", null, stateBadge(report), ` ${at + 1}. ${report.question}`);
  return h("details", { class: "fold" }, summary, understanding(report), conclusion, notes, gaps, hypotheses);
}

/**
 * @param {string} title
 * @param {CaseReport} report
 * @param {string} path
 * @param {boolean} canAct
 */
function caseHeading(title, report, path, canAct) {
  const widen = async () => {
    const devices = h("input", { name: "devices", required: true });
    if (await confirmDialog("Let this case ask more devices", "Allow", field("Names or selectors", devices))) {
      await post(`${path}/widen`, { devices: selectors(devices.value) });
    }
  };
  const actions = hasEnded(report.status)
    ? [
        button("Copy for a ticket", () => showTicket(path)),
        button("Export evidence", () => download(`/evidence/bundle?case=${report.id}`, `${report.id}.bundle`)),
      ]
    : canAct && [button("Widen scope", widen), button("Cancel case", () => post(`${path}/cancel`))];
  const { commands, devices, time_ms, model_calls, input_tokens, output_tokens, cost } = report.usage;
  const spent = [
    `planned by ${report.first && report.model ? `playbooks and ${report.model}` : (report.model ?? report.planner)}`,
    `${counted(commands, "check")} on ${counted(devices, "device")} in ${duration(time_ms)}`,
    model_calls && `${counted(model_calls, "model call")}, ${counted(input_tokens + output_tokens, "token")}`,
    cost && `cost ${number(cost)}`,
  ];
  const about = h("p", { class: "about" }, stateBadge(report), " ", [report.id, ...spent].filter(Boolean).join(" · "));
  const latest = report.question !== title && h("p", null, h("strong", null, "Latest question: "), report.question);
  const brief = shorten(title.split("\n")[0], HEADING_LENGTH);
  return [
    heading(brief, actions),
    brief !== title && h("pre", { class: "code pasted", tabindex: 0 }, title),
    latest,
    understanding(report),
    about,
  ];
}

/** @param {TraceEntry | undefined} news */
function progress(news) {
  const going = "This is the playbooks' report, and it may yet be updated.";
  if (news?.event !== "waiting") return `${going} ${news?.next ?? ""}`;
  const doing = news.tokens_written ? `has written ${counted(news.tokens_written, "token")}` : "is still reading";
  return `${going} ${news.model} ${doing}, after ${news.seconds} s.`;
}

/**
 * @param {string} tab
 * @param {CaseReport} report
 * @param {TraceEntry[]} entries
 * @param {string} path
 */
async function view(tab, report, entries, path) {
  const parts = reportParts(report, true, tab || !report.causes.length ? [] : (await get(`${path}/ticket`)).entries);
  if (tab === "checks") return checksView(entries);
  if (tab === "model") return stepsView(entries);
  if (tab === "findings")
    return [parts.timeline, section("Other findings", parts.others || empty("None.")), scopeView(report)];
  const picture = pictureView(await get(`${path}/picture`));
  if (!hasEnded(report.status)) {
    const latest = entries.filter((it) => it.event === "check" && !it.reused).slice(-LATEST_CHECKS);
    const news = entries.findLast((it) => it.event === "waiting" || it.event === "first-report");
    const first = report.first && [remark(progress(news)), parts.conclusion];
    return [first, parts.notes, section("Latest checks", checksView(latest)), picture, parts.hypotheses];
  }
  const hasPast = report.timeline.some((moment) => moment.state === "historical" || moment.state === "aggregated");
  const columns = h("div", { class: "columns" }, parts.hypotheses, parts.examined);
  return [
    parts.conclusion,
    parts.notes,
    parts.gaps,
    parts.changes,
    picture,
    await plotsView(report),
    hasPast && parts.timeline,
    columns,
  ];
}

/** @param {CaseReport} report */
function scopeView(report) {
  return section(
    "Scope",
    table(
      [
        { label: "Device", cell: (it) => deviceLink(it.device) },
        { label: "Joined as", cell: (it) => [it.joined, remark(it.why)], class: "wide" },
      ],
      report.scope,
    ),
  );
}
