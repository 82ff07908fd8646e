import { LoginError, call, logIn } from "./api.js";
import { button, byId, count, el, patch, plot } from "./dom.js";

/**
 * @typedef {{reason: string, cure: string, alternative?: string, detail?: string}} Problem
 * @typedef {{sink: string, state: string, lag_records: ?number, lag_seconds: ?number, proven_equal?: string,
 *   parked: number, dead_letters: number, problems: Problem[]}} SinkStatus
 * @typedef {{table: string, records_per_second: number, snapshot?: {rows: number, estimate: number}, problem?: Problem, sinks: SinkStatus[]}} TableStatus
 * @typedef {{state: string, position?: string, lag_seconds: number, problem?: Problem}} CaptureStatus
 * @typedef {{name: string, retained_bytes: number, limit_bytes?: number, reason?: string}} Slot
 * @typedef {{healthy: boolean, capture: CaptureStatus, slot?: Slot, tables: TableStatus[], warnings: Problem[]}} Status
 * @typedef {{time: string, lag_records: number, records_per_second: number}} Point
 * @typedef {{name: string, brokers: number, sinks: {name: string, type: string}[], status: Status, history: Point[]}} Overview
 * @typedef {{id: number, table: string, sink: string, key: string, reason: string}} Letter
 * @typedef {{name: string, before: string, after: string, changed: boolean}} Field
 * @typedef {{partition: number, offset: number, time: string, key: string, op: string, fields: Field[], raw?: string}} Entry
 * @typedef {{kind: string, key: (string|{base64: string}|null)[], columns?: string[]}} Difference
 * @typedef {{table: string, sink: string, skipped?: string, note?: string, key: string[], rows: number, changed: number, missing: number,
 *   extra: number, repaired: number, unsettled: number, unsorted?: number, differences: Difference[]}} Verdict
 * @typedef {{done: boolean, verdicts: Verdict[], current?: Verdict & {wait?: object}}} Verification
 */

/** From the worst to the best. */
const tones = new Map([
  ["failing", "bad"], ["diverged", "bad"], ["stopped", "bad"], ["needs attention", "bad"], ["no answer", "bad"],
  ["retrying", "busy"], ["paused", "busy"], ["catching up", "busy"], ["in step", "good"], ["running", "good"], ["healthy", "good"],
]);
const picker = /** @type {HTMLSelectElement} */ (byId("table"));
const password = /** @type {HTMLInputElement} */ (byId("password"));

/** @param {string} state */
const pill = (state) => el("span", { class: `pill ${tones.get(state) ?? ""}` }, state);

/** @param {...(Node|string)} children */
const tell = (...children) => byId("outcome").replaceChildren(...children);

/** @param {() => Promise<void>} work */
const attempt = (work) => () => work().catch((error) => tell(el("p", { class: "bad" }, error.message)));

/** @param {string} state */
function showHealth(state) {
  byId("health").className = pill(state).getAttribute("class") ?? "";
  byId("health").textContent = state;
}

/** @param {Slot} slot */
function describeSlot({ retained_bytes, limit_bytes, reason }) {
  /** @param {number} bytes */
  const size = (bytes) => `${count(Math.round(bytes / 2 ** 20))} MiB`;
  return `holds ${size(retained_bytes)} of WAL${limit_bytes ? `, of at most ${size(limit_bytes)}` : ""}${reason ? `: ${reason}` : ""}`;
}

/** @param {Overview} view */
function showFlow({ status, brokers, sinks }) {
  /** @type {(title: string, state: Node|string, detail: string) => Node} */
  const stage = (title, state, detail) => el("li", {}, el("strong", {}, title), state, el("p", { class: "quiet" }, detail));
  const { capture, slot, tables } = status;
  patch(byId("flow"), [
    ...(slot ? [stage(`Slot ${slot.name}`, "", describeSlot(slot))] : []),
    stage("Capture", pill(capture.state), capture.position ? `${capture.position}, ${count(capture.lag_seconds)} s behind` : "no position yet"),
    stage("Kafka", "", `${brokers ? "external brokers" : "embedded broker"}, ${tables.length} tables`),
    ...sinks.map(({ name, type }) => {
      const routes = tables.flatMap((t) => t.sinks).filter((s) => s.sink === name);
      const worst = [...tones.keys()].find((state) => routes.some((s) => s.state === state)) ?? "no tables";
      const lag = routes.some((s) => s.lag_records === null) ? "lag unknown" : `${count(routes.reduce((sum, s) => sum + (s.lag_records ?? 0), 0))} records behind`;
      return stage(name, pill(worst), `${type}, ${lag}`);
    }),
  ]);
}

/** @param {Status} status */
function showProblems({ capture, warnings, tables }) {
  /** @type {(where: string, problem?: Problem) => Node[]} */
  const box = (where, problem) => problem
    ? [el("div", { class: "problem" }, el("strong", {}, where), `: ${problem.reason}`,
      problem.detail ? el("p", {}, problem.detail) : "",
      el("p", {}, "Cure: ", el("code", {}, problem.cure)),
      problem.alternative ? el("p", {}, "Or: ", el("code", {}, problem.alternative)) : "")]
    : [];
  patch(byId("problems"), [
    ...box("Capture", capture.problem),
    ...warnings.flatMap((warning) => box("Warning", warning)),
    ...tables.flatMap((t) => [...box(t.table, t.problem), ...t.sinks.flatMap((s) => s.problems.flatMap((p) => box(`${t.table} in ${s.sink}`, p)))]),
  ]);
}

/** @param {Point[]} history */
function showCharts(history) {
  const now = history[history.length - 1];
  plot("lag", history.map((p) => ({ time: Date.parse(p.time), value: p.lag_records })));
  plot("rate", history.map((p) => ({ time: Date.parse(p.time), value: p.records_per_second })));
  byId("lag-now").textContent = `${count(now.lag_records)} records`;
  byId("rate-now").textContent = `${count(now.records_per_second)} records a second`;
}

/** @param {SinkStatus} s */
function lagOf({ lag_records, lag_seconds }) {
  if (lag_records === null) return "unknown";
  return lag_seconds === null ? count(lag_records) : `${count(lag_records)} (${count(lag_seconds)} s)`;
}

/**
 * @param {TableStatus} t
 * @param {SinkStatus} [s]
 */
function tableRow({ table, snapshot, records_per_second }, s) {
  const progress = snapshot
    ? [el("progress", { value: `${snapshot.rows}`, max: `${Math.max(snapshot.estimate, snapshot.rows + 1)}` }), `${count(snapshot.rows)} of about ${count(snapshot.estimate)}`]
    : ["none due"];
  return el("tr", {},
    el("td", {}, table),
    el("td", { "data-label": "Sink" }, s?.sink ?? "none"),
    el("td", {}, s ? pill(s.state) : ""),
    el("td", { "data-label": "Lag" }, s ? lagOf(s) : ""),
    el("td", { "data-label": "Proven equal" }, s?.proven_equal ? new Date(s.proven_equal).toLocaleString() : s ? "never" : ""),
    el("td", { "data-label": "Rate" }, `${count(records_per_second)}/s`),
    el("td", { "data-label": "Parked" }, count(s?.parked ?? 0)),
    el("td", { "data-label": "Snapshot" }, ...progress),
    el("td", {},
      s ? button("Verify", attempt(() => verify(table, s.sink, false)), { "aria-label": `Verify ${table} in ${s.sink}` }) : "",
      button("Resync", attempt(() => resync(table)), { "aria-label": `Resync ${table}` })));
}

/** @param {TableStatus[]} tables */
function showTables(tables) {
  patch(byId("tables"), tables.flatMap((t) => (t.sinks.length ? t.sinks.map((s) => tableRow(t, s)) : [tableRow(t)])));
  const chosen = picker.value;
  patch(picker, tables.map((t) => el("option", { value: t.table }, t.table)));
  if (tables.some((t) => t.table === chosen)) picker.value = chosen;
  else if (tables.length) attempt(loadRecords)();
}

/** @param {Letter[]} letters */
function showLetters(letters) {
  byId("letters-section").hidden = letters.length === 0;
  patch(byId("letters"), letters.map((l) => el("tr", {},
    el("td", {}, l.table), el("td", { "data-label": "Sink" }, l.sink), el("td", {}, el("code", {}, l.key)), el("td", {}, l.reason),
    el("td", {}, button("Retry", attempt(() => retry([l.id])), { "aria-label": `Retry letter ${l.id}` })))));
}

/** @param {string} table */
async function resync(table) {
  await call("api/resync", JSON.stringify({ table }));
  tell(`${table} will be read again.`);
}

/** @param {number[]} ids none for all */
async function retry(ids) {
  /** @type {{resolved: number, kept: number}} */
  const { resolved, kept } = JSON.parse(await call("api/retry", JSON.stringify({ ids })));
  tell(`Retried ${resolved} dead letters by reading their rows again.`, kept ? ` ${kept} are kept, as capture has no such table.` : "");
}

/** Counts the verifications begun, so that a later one ends an earlier one. */
let verifications = 0;

/**
 * @param {string} table
 * @param {string} sink
 * @param {boolean} repair
 */
async function verify(table, sink, repair) {
  tell(`Verifying ${table} in ${sink}`);
  // The state goes back as the text that it came as: parsing would round large keys.
  for (let text = JSON.stringify({ table, sink, repair }), mine = ++verifications; mine === verifications; ) {
    text = await call("api/verify", text);
    /** @type {(name: string, value: unknown, context?: {source?: string}) => unknown} */
    const keepDigits = (name, value, context) => (typeof value === "number" && /^\d+$/.test(name) ? context?.source ?? `${value}` : value);
    /** @type {Verification} */
    const { done, verdicts, current } = JSON.parse(text, keepDigits);
    if (done) return tell(...verdicts.flatMap(verdictLines));
    if (current) tell(`Verifying ${table} in ${sink}: ${count(current.rows)} rows read`, current.wait ? ", waiting for the sink to catch up" : "");
  }
}

/** @param {Verdict} v */
function verdictLines(v) {
  const found = v.changed + v.missing + v.extra, title = `${v.table} in ${v.sink}: `;
  if (v.skipped) return [el("p", {}, `${title}not compared, as ${v.skipped}`)];
  const summary = found ? `${v.changed} changed, ${v.missing} missing and ${v.extra} extra of ${count(v.rows)} rows` : `${v.unsettled || v.unsorted ? "not proven" : "equal"}, ${count(v.rows)} rows`;
  const keyOf = (/** @type {Difference} */ d) => d.key.map((value, i) => `${v.key[i]}=${value instanceof Object ? value.base64 : value}`).join(", ");
  const notes = [v.repaired && `Repaired ${v.repaired} of ${found}.`, v.unsettled && `${v.unsettled} rows changed too often to be compared.`,
    v.unsorted && `${v.unsorted} rows that the source lacks may be the target's own.`, v.note];
  return [
    el("p", { class: found > v.repaired || v.unsettled ? "bad" : "good" }, title + summary),
    ...v.differences.map((d) => el("p", {}, el("code", {}, `${d.kind.padEnd(8)} ${keyOf(d)}${d.columns ? ` in ${d.columns.join(", ")}` : ""}`))),
    ...notes.filter(Boolean).map((note) => el("p", {}, `${note}`)),
    found > v.repaired ? button("Repair", attempt(() => verify(v.table, v.sink, true)), { id: "repair" }) : "",
  ];
}

async function loadRecords() {
  const table = picker.value;
  /** @type {Entry[]} */
  const entries = JSON.parse(await call(`api/records?${new URLSearchParams({ table })}`));
  if (table !== picker.value) return;
  const choose = (/** @type {number} */ chosen) => {
    buttons.forEach((node, i) => node.setAttribute("aria-pressed", `${i === chosen}`));
    showRecord(entries[chosen]);
  };
  const buttons = entries.map((e, i) => button(`${new Date(e.time).toLocaleTimeString("en-GB")}  ${e.op.padEnd(6)}  ${e.key}`, () => choose(i)));
  byId("records").replaceChildren(...buttons);
  if (entries.length) choose(Math.max(0, entries.findIndex((e) => e.fields.length > 0)));
  else byId("record").replaceChildren("The topic has no records.");
}

/** @param {Entry} entry */
function showRecord({ partition, offset, fields, raw }) {
  const rows = fields.map((f) => el("tr", { class: f.changed ? "changed" : "" }, el("td", {}, f.name), el("td", {}, f.before), el("td", {}, f.after)));
  const head = el("thead", {}, el("tr", {}, ...["Column", "Before", "After"].map((title) => el("th", {}, title))));
  byId("record").replaceChildren(
    raw ? el("pre", {}, raw) : el("table", { class: "values" }, head, el("tbody", {}, ...rows)),
    el("p", { class: "quiet" }, `Partition ${partition}, offset ${offset}`));
}

/** @param {boolean} needed */
function showLogin(needed) {
  byId("login").hidden = !needed;
  byId("pipeline").hidden = needed;
}

/** @param {string} key */
async function enter(key) {
  try {
    await logIn(key);
    byId("refusal").textContent = "";
  } catch (error) {
    byId("refusal").textContent = `That did not log you in: ${error instanceof Error ? error.message : error}`;
  }
}

async function followLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname);
  await enter(key);
}

async function refresh() {
  try {
    /** @type {Overview} */
    const view = JSON.parse(await call("api/overview"));
    showLogin(false);
    byId("name").textContent = view.name;
    showHealth(view.status.healthy ? "healthy" : "needs attention");
    showFlow(view);
    showProblems(view.status);
    showCharts(view.history);
    showTables(view.status.tables);
    showLetters(view.status.tables.some((t) => t.sinks.some((s) => s.dead_letters > 0)) ? JSON.parse(await call("api/dead-letters")) : []);
  } catch (error) {
    showLogin(error instanceof LoginError);
    showHealth(error instanceof LoginError ? "not logged in" : "no answer");
    patch(byId("problems"), [el("div", { class: "problem" }, `binwake does not answer, so what follows is out of date: ${error}`)]);
  }
  setTimeout(refresh, 1200);
}

picker.addEventListener("change", attempt(loadRecords));
byId("reload").addEventListener("click", attempt(loadRecords));
byId("retry-all").addEventListener("click", attempt(() => retry([])));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  enter(password.value.trim());
  password.value = "";
});
addEventListener("hashchange", followLink);
await followLink();
refresh();
