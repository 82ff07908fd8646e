// The list of tables, a page at a time.

/** @import { Job, Listed, Listing, Pipeline, SinkStatus } from "../types.js" */
import { amend, onLeave, parameter, tableAddress } from "../address.js";
import { call, withQuery } from "../api.js";
import { Feed } from "../feed.js";
import { count, inWords, lag } from "../format.js";
import { currentJobs, isOvertaken, lastEnding } from "../jobs.js";
import { html, nothing, repeat } from "../lit.js";
import { now } from "../pipeline.js";
import { filters } from "./filters.js";
import { jobCards } from "./job.js";
import { readProgress, tableActions } from "./table-actions.js";
import { ago, button, failure, pager, pill } from "./widgets.js";

/** How long a job's result stays at its row. The table's page keeps it. */
const resultMilliseconds = 15 * 60 * 1000;

/** @type {Feed<Listing>} */
const listing = new Feed(1.5);
/** The query under which someone has begun to work on the rows. Those then stay, though their states change. */
let pinned = "";
onLeave(() => {
  pinned = "";
  listing.clear();
});

function query() {
  const names = ["search", "state", "sink", "problem", "sort", "page"];
  return withQuery("api/tables", Object.fromEntries(names.map((name) => [name, parameter(name)])));
}

/** @returns {Promise<Listing>} */
function load() {
  if (pinned !== query()) pinned = "";
  const kept = pinned ? (listing.value?.rows ?? []) : [];
  return call(`${query()}&${new URLSearchParams(kept.map((row) => ["keep", row.table]))}`);
}

/** @param {string} to */
function pin(to) {
  if (pinned === to) return;
  pinned = to;
  listing.refresh();
}

/** @param {Pipeline} pipeline */
export function tableList(pipeline) {
  const found = listing.read(`${query()} ${pipeline.summary.looks} ${lastEnding()}`, load);
  return html`<section id="tables" class="card" tabindex="-1" aria-labelledby="tables-title">
    <h2 id="tables-title">Tables</h2>
    ${filters(pipeline.summary)} ${failure(listing.error?.message)} ${found ? rows(pipeline, found) : nothing}
  </section>`;
}

/**
 * @param {Pipeline} pipeline
 * @param {Listing} found
 */
function rows(pipeline, found) {
  const stay = () => pin(query());
  return html`
    <div class="controls">
      ${pager(found, "tables", (page) => amend({ page }))}
      ${found.moved ? button("The order has changed: sort again", () => pin("")) : nothing}
    </div>
    <ul class="rows" @focusin=${stay} @click=${stay}>
      ${repeat(
        found.rows,
        (row) => row.table,
        (row) => tableRow(pipeline, row),
      )}
    </ul>
    ${found.rows.length ? nothing : html`<p class="quiet">No table matches.</p>`}
  `;
}

/**
 * @param {Pipeline} pipeline
 * @param {Listed} row
 */
function tableRow(pipeline, row) {
  const isOld = (/** @type {Job} */ job) => now() - Date.parse(job.ended ?? "") > resultMilliseconds;
  const jobs = currentJobs((job) => job.table === row.table).filter((job) => !isOld(job) && !isOvertaken(job, row));
  return html`<li class="table-row" tabindex="-1" data-table=${row.table}>
    <p class="name">
      <a href=${tableAddress(row.table)}>${row.table}</a>
      <span class="quiet">${count(row.records_per_second)}/s</span>
    </p>
    <div class="copies">
      ${row.problem ? html`<p>${pill("failing")} <span>capture</span> <span class="why">${inWords(row.problem.kind)}</span></p>` : nothing}
      ${row.sinks.map(copy)} ${row.topic && !row.sinks.length ? html`<p>${pill("no sink")}</p>` : nothing}
    </div>
    <p class="controls">${tableActions(pipeline, row, parameter("sink"))}</p>
    <div class="whole">${readProgress(row)} ${jobCards(jobs)}</div>
  </li>`;
}

/** @param {SinkStatus} sink */
function copy(sink) {
  const kinds = [...new Set(sink.problems.map((problem) => inWords(problem.kind)))];
  const unproven = sink.not_compared ? "cannot be compared" : "never proven equal";
  const proof = sink.proven_equal ? html`proven equal ${ago(sink.proven_equal)}` : unproven;
  return html`<p>
    ${pill(sink.state)} <span>${sink.sink}</span> <span class="quiet">lag ${lag(sink)}</span>
    ${kinds.length ? html`<span class="why">${kinds.join(", ")}</span>` : html`<span class="quiet">${proof}</span>`}
  </p>`;
}
