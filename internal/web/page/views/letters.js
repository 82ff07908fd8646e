// The dead letters of one table or of all, a page at a time.

/** @import { DeadLetter, Job, LetterPage, Pipeline } from "../types.js" */
import { amend, onLeave, parameter, tableAddress } from "../address.js";
import { call, withQuery } from "../api.js";
import { Feed } from "../feed.js";
import { allJobs, currentJobs, lastEnding, startJob } from "../jobs.js";
import { html, nothing, repeat } from "../lit.js";
import { confirmDiscard, confirmDiscardAll, confirmRetryAll } from "./confirmations.js";
import { jobCards } from "./job.js";
import { action, failure, pager } from "./widgets.js";

/** @type {Feed<LetterPage>} */
const letters = new Feed(10);
/** @type {Map<number, DeadLetter>} those that were shown, so that one which a job has closed keeps its place */
const seen = new Map();
onLeave(() => {
  letters.clear();
  seen.clear();
});

/** @param {number} page */
function turn(page) {
  seen.clear();
  amend({ page });
}

/** @param {DeadLetter} letter */
function isAbout({ id }) {
  return (/** @type {Job} */ job) => (job.action === "retry" || job.action === "discard") && job.letter === id;
}

/**
 * @param {Pipeline} pipeline
 * @param {string} table empty for every table's
 * @param {number} counted is how many the status has, which tells when to look again
 */
export function deadLetters(pipeline, table, counted) {
  const path = withQuery("api/dead-letters", { table, page: parameter("page") });
  const found = letters.read(`${path} ${counted} ${lastEnding()}`, () => call(path, { seconds: 30 }));
  return html`<section id="letters" class="card" tabindex="-1">
    <div class="controls">
      ${table ? html`<h2>Dead letters</h2>` : html`<h1>Dead letters</h1>`}
      ${found?.total ? allActions(pipeline, table, found) : nothing}
    </div>
    ${jobCards(currentJobs((job) => job.action.endsWith(" all") && (job.table ?? "") === table))}
    ${failure(letters.error?.message)} ${found ? list(pipeline, found) : nothing}
  </section>`;
}

/**
 * @param {Pipeline} pipeline
 * @param {string} table
 * @param {LetterPage} found
 */
function allActions({ has_source }, table, found) {
  return html`
    ${has_source ? action("Retry all", () => confirmRetryAll(table, found)) : nothing}
    ${action("Discard all", () => confirmDiscardAll(table, found))}
  `;
}

/**
 * @param {Pipeline} pipeline
 * @param {LetterPage} found
 */
function list(pipeline, found) {
  const jobs = allJobs();
  const isOpen = (/** @type {DeadLetter} */ letter) => found.letters.some(({ id }) => id === letter.id);
  for (const letter of found.letters) seen.set(letter.id, letter);
  const shown = [...seen.values()].filter((letter) => isOpen(letter) || jobs.some(isAbout(letter)));
  return html`
    ${found.total ? pager(found, "dead letters", turn) : html`<p class="quiet">There are none.</p>`}
    <ul class="rows">
      ${repeat(
        shown.sort((a, b) => a.id - b.id),
        (letter) => letter.id,
        (letter) => row(pipeline, letter, isOpen(letter)),
      )}
    </ul>
  `;
}

/**
 * @param {Pipeline} pipeline
 * @param {DeadLetter} letter
 * @param {boolean} open
 */
function row({ has_source }, letter, open) {
  const { id, table, sink, key, reason } = letter;
  const jobs = currentJobs(isAbout(letter));
  const options = { of: `letter ${id}`, unavailable: !open || jobs.some((job) => !job.ended) };
  return html`<li class="letter-row" tabindex="-1" data-letter=${id}>
    <p class="name">
      <code>${key}</code>
      ${parameter("table") ? nothing : html`<a href=${tableAddress(table)}>${table}</a>`}
      <span class="quiet">in ${sink}, letter ${id}${open ? "" : ", closed"}</span>
    </p>
    <p>${reason}</p>
    <p class="controls">
      ${has_source ? action("Retry", () => startJob({ action: "retry", table, sink, letter: id }), options) : nothing}
      ${action("Discard", () => confirmDiscard(letter), options)}
    </p>
    <div class="whole">${jobCards(jobs)}</div>
  </li>`;
}
