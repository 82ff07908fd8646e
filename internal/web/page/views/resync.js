// The question before a resync: what it costs, whom it is for, and its dry run.

/** @import { Description, Order } from "../types.js" */
import { call, withQuery } from "../api.js";
import { Feed } from "../feed.js";
import { plural } from "../format.js";
import { allJobs, startJob } from "../jobs.js";
import { html, live, nothing } from "../lit.js";
import { redraw } from "../screen.js";
import { ask } from "./dialog.js";
import { jobCards } from "./job.js";
import { action, failure } from "./widgets.js";

/**
 * @typedef {object} Draft
 * @property {Required<Omit<Order, "action" | "letter" | "before">>} choices
 * @property {Feed<Description>} description
 * @property {number} [dryRun] the id of the job that has tried these choices
 */

/**
 * @param {string} table
 * @param {string} sink empty for all of the table's
 */
export function confirmResync(table, sink) {
  /** @type {Draft} */
  const draft = { choices: { table, sink, prune: false, keep_own: false }, description: new Feed(Infinity) };
  ask({
    title: `Resync ${table}?`,
    body: () => form(draft),
    verb: () => (draft.choices.prune ? "Resync and prune" : "Resync"),
    order: () => ({ action: "resync", ...draft.choices }),
  });
}

/**
 * @param {Draft} draft
 * @param {Partial<Draft["choices"]>} changes
 */
function choose(draft, changes) {
  draft.choices = { ...draft.choices, ...changes };
  draft.choices.keep_own &&= draft.choices.prune;
  draft.dryRun = undefined;
  redraw();
}

/** @param {Draft} draft */
async function tryOut(draft) {
  const { choices } = draft;
  const id = await startJob({ action: "dry run", ...choices });
  if (choices === draft.choices) draft.dryRun = id;
}

/** @param {Draft} draft */
function form(draft) {
  const { table, sink } = draft.choices;
  const path = withQuery("api/description", { table });
  const found = draft.description.read(path, () => call(path));
  const sinks = found?.sinks.map((each) => each.sink) ?? (sink ? [sink] : []);
  return html`
    <p id="cost">${cost(found, sink ? [sink] : sinks, sink === "")}</p>
    ${failure(draft.description.error?.message)} ${found && !sinks.length ? nothing : sinkChoices(draft, sinks)}
  `;
}

/**
 * @param {Draft} draft
 * @param {string[]} sinks
 */
function sinkChoices(draft, sinks) {
  const { sink, prune } = draft.choices;
  const pick = (/** @type {{target: HTMLSelectElement}} */ event) => choose(draft, { sink: event.target.value });
  return html`
    <p>
      <label>
        For
        <select id="resync-sink" @change=${pick}>
          <option value="">every sink and consumer</option>
          ${sinks.map((name) => html`<option value=${name} .selected=${name === sink}>only sink ${name}</option>`)}
        </select>
      </label>
    </p>
    ${checkbox(draft, "prune", pruning(sink))}
    ${prune ? checkbox(draft, "keep_own", "Delete only rows that the sink wrote") : nothing}
    <p class="controls">
      ${action("Dry run", () => tryOut(draft))}
      <span class="quiet">It reads both sides, and counts what would be written and deleted.</span>
    </p>
    ${jobCards(allJobs().filter((job) => job.id === draft.dryRun))}
  `;
}

/**
 * @param {Description | undefined} found
 * @param {string[]} sinks
 * @param {boolean} forAll
 */
function cost(found, sinks, forAll) {
  const rows = found?.estimate ? `about ${plural(found.estimate, "row")}` : "every row";
  const written = sinks.length ? ` Each is written again in ${sinks.join(", ")}, over any edit there.` : "";
  const consumers = forAll ? " The topic's consumers get each again." : "";
  return `It reads ${rows} from the source, which is not locked.${written}${consumers}`;
}

/** @param {string} sink */
function pruning(sink) {
  const where = sink ? `in ${sink}, even if it does not own its rows` : "in the sinks that own their rows";
  return `Prune: delete the rows that the source lacks, ${where}`;
}

/**
 * @param {Draft} draft
 * @param {"prune" | "keep_own"} name
 * @param {string} text
 */
function checkbox(draft, name, text) {
  const set = (/** @type {{target: HTMLInputElement}} */ event) => choose(draft, { [name]: event.target.checked });
  return html`<p>
    <label><input id=${name} type="checkbox" .checked=${live(draft.choices[name])} @change=${set}> ${text}</label>
  </p>`;
}
