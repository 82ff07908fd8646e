// The question before an accept. That takes whatever is known when it runs, so the question's list stays current.

/** @import { Problem } from "../types.js" */
import { place } from "../format.js";
import { html, nothing } from "../lit.js";
import { tableStatus } from "../table-status.js";
import { ask } from "./dialog.js";
import { action } from "./widgets.js";

/** @param {Problem} problem */
function isAcceptable({ kind, cure, alternative }) {
  return kind === "events_missed" || `${cure} ${alternative}`.includes("binwake accept ");
}

/** @param {string} sink empty for capture's own problem */
function acceptable(sink) {
  const row = tableStatus.value;
  const own = row?.problem ? [row.problem] : [];
  const problems = sink ? (row?.sinks.find((each) => each.sink === sink)?.problems ?? []) : own;
  return problems.filter(isAcceptable);
}

/**
 * @param {string} table
 * @param {string} sink empty for capture's own problem
 */
export function acceptButton(table, sink) {
  const of = place(table, sink);
  const confirm = () =>
    ask({
      title: `Accept the differences of ${of}?`,
      body: () => consequences(sink),
      verb: () => "Accept",
      order: () => ({ action: "accept", table, sink }),
    });
  return acceptable(sink).length ? action("Accept", confirm, { of }) : nothing;
}

/** @param {string} sink */
function consequences(sink) {
  // An accept that names no sink is for every sink too.
  const others = sink ? [] : (tableStatus.value?.sinks ?? []);
  const problems = [...acceptable(sink), ...others.flatMap((each) => acceptable(each.sink))];
  const reasons = problems.length ? problems.map((problem) => problem.reason) : ["nothing"];
  return html`
    <p>All that is known to differ when you agree is wanted from then on, and no longer shows. Now that is:</p>
    <ul class="bullets">${reasons.map((reason) => html`<li>${reason}</li>`)}</ul>
    <p>Where a row of the source's waits because the target has another under its key, the source's replaces it.</p>
  `;
}
