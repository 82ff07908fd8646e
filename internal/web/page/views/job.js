// A job's progress and its result, wherever it is shown.

/** @import { Job } from "../types.js" */
import { tableAddress } from "../address.js";
import { capitalized } from "../format.js";
import { cancelJob } from "../jobs.js";
import { html, nothing, repeat } from "../lit.js";
import { confirmRepair } from "./confirmations.js";
import { differences } from "./differences.js";
import { action, ago, pill, toneOf } from "./widgets.js";

/**
 * @param {Job[]} jobs
 * @param {{named?: boolean}} options named is for a list in which nothing else says what each job is about
 */
export function jobCards(jobs, { named = false } = {}) {
  return repeat(
    jobs,
    (job) => job.id,
    (job) => card(job, named),
  );
}

/**
 * @param {Job} job
 * @param {boolean} named
 */
function card(job, named) {
  const state = job.state === "running" ? "in progress" : job.state;
  const of = `the ${job.action} of ${job.table}`;
  return html`<div class="job box ${toneOf(state)}" tabindex="-1" data-action=${job.action} data-state=${job.state}>
    <div aria-live=${named ? "off" : "polite"}>
      <p class="controls">
        <strong>${title(job, named)}</strong> ${pill(state)}
        <span class="quiet" aria-live="off">${ago(job.ended ?? job.began)}</span>
      </p>
      ${job.lines.map((line) => html`<p>${line}</p>`)}
    </div>
    ${job.ended ? nothing : progress(job, of)}
    ${job.state === "differs" && !named ? findings(job) : nothing}
  </div>`;
}

/**
 * @param {Job} job
 * @param {boolean} named
 */
function title({ action, table, sink, prune, letter }, named) {
  const subject = action === "retry" || action === "discard" ? ` of letter ${letter} ` : " ";
  const link = named && table ? html`<a href=${tableAddress(table)}>${table}</a>` : nothing;
  return html`${capitalized(action)}${prune ? " with prune" : ""}${subject}${link}${sink ? ` in ${sink}` : ""}`;
}

/**
 * @param {Job} job
 * @param {string} of
 */
function progress(job, of) {
  const { text, done, total } = job.progress;
  return html`<p class="controls">
    <progress aria-label="Progress" value=${total ? done : nothing} max=${total || nothing}></progress>
    <span>${text}</span>
    ${job.cancellable ? action("Cancel", () => cancelJob(job), { of }) : nothing}
  </p>`;
}

/** @param {Job} job */
function findings(job) {
  const { table = "", sink = "" } = job;
  return html`
    ${differences(job)}
    <p class="controls">${action("Repair", () => confirmRepair(table, sink), { of: table })}</p>
  `;
}
