// A table's own page.

/** @import { Description, Pipeline, TableView } from "../types.js" */
import { onLeave } from "../address.js";
import { call, withQuery } from "../api.js";
import { Feed } from "../feed.js";
import { count, plural } from "../format.js";
import { lastEnding, tableJobs } from "../jobs.js";
import { html, nothing, repeat } from "../lit.js";
import { tableStatus } from "../table-status.js";
import { acceptButton } from "./accept.js";
import { copyCard, problemBox } from "./copy.js";
import { jobCards } from "./job.js";
import { deadLetters } from "./letters.js";
import { records } from "./records.js";
import { readProgress, tableActions } from "./table-actions.js";
import { ago, failure, pill } from "./widgets.js";

/** @type {Feed<Description>} */
const description = new Feed(10);
onLeave(() => description.clear());

/**
 * @param {Pipeline} pipeline
 * @param {string} table
 */
export function tablePage(pipeline, table) {
  const question = `${table} ${lastEnding()}`;
  const row = tableStatus.read(question, () => call(withQuery("api/table", { table }), { seconds: 3 }));
  const doubt = tableStatus.error?.message ?? row?.doubt;
  if (!row) return html`<h1>${table}</h1> ${failure(doubt)}`;
  const letters = row.sinks.reduce((sum, sink) => sum + sink.dead_letters, 0);
  const found = description.read(question, () => call(withQuery("api/description", { table })));
  return html`
    ${failure(doubt)}
    <div class="stack ${doubt ? "doubted" : ""}">
      ${heading(pipeline, row, doubt ? "out of date" : row.state)}
      ${repeat(
        row.sinks,
        (sink) => sink.sink,
        (sink, i) => copyCard(pipeline, row, sink, row.lag[i] ?? [], found),
      )}
    </div>
    ${row.sinks.length ? deadLetters(pipeline, table, letters) : nothing} ${row.topic ? records(table, found) : nothing}
    ${failure(description.error?.message)} ${found?.columns.length ? definition(found) : nothing}
  `;
}

/**
 * @param {Pipeline} pipeline
 * @param {TableView} row
 * @param {string} state
 */
function heading(pipeline, row, state) {
  const { table, problem } = row;
  const stopped = pipeline.summary.capture.problem;
  return html`<section id="table" class="card" tabindex="-1">
    <div class="controls">
      <h1>${table} ${pill(state)}</h1>
      ${tableActions(pipeline, row, "")}
    </div>
    <p class="quiet">
      ${row.dropped ? "The source has dropped it." : nothing} ${publishing(row)} Checked ${ago(row.taken)}.
    </p>
    ${stopped ? problemBox(stopped) : nothing} ${problem ? problemBox(problem) : nothing}
    ${acceptButton(table, "")}
    ${readProgress(row)} ${jobCards(tableJobs(row, ""))}
  </section>`;
}

/** @param {TableView} row */
function publishing({ topic, records_per_second, resyncs, last_resync }) {
  if (!topic) return "It has not been published yet.";
  const reads = resyncs ? `; read again ${plural(resyncs, "time")}, last for: ${last_resync}` : "";
  return `Topic ${topic}, ${count(records_per_second)} records a second${reads}.`;
}

/** @param {Description} found */
function definition({ columns, indexes, partitions, estimate }) {
  return html`<section id="definition" class="card">
    <h2>Definition</h2>
    <p class="quiet">
      As it is published, in ${plural(partitions, "partition")}${estimate ? `; about ${plural(estimate, "row")}` : ""}.
    </p>
    <table>
      <thead><tr><th>Column</th><th>Type</th><th>Role</th></tr></thead>
      <tbody>
        ${columns.map(
          ({ name, type, nullable, key }) =>
            html`<tr><td><code>${name}</code></td><td>${type}</td><td>${key ? "key" : nullable ? "" : "not null"}</td></tr>`,
        )}
      </tbody>
    </table>
    ${indexes.map((index) => html`<p><span class="quiet">Index</span> <code>${index}</code></p>`)}
  </section>`;
}
