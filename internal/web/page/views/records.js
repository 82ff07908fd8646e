// A table's last records, as they arrive.

/** @import { Description, Heading, Recent } from "../types.js" */
import { onLeave } from "../address.js";
import { call, withQuery } from "../api.js";
import { Feed } from "../feed.js";
import { dateAndTime } from "../format.js";
import { html, live, nothing, repeat } from "../lit.js";
import { redraw } from "../screen.js";
import { idOf, record } from "./record.js";
import { failure } from "./widgets.js";

/** @type {Feed<Recent>} */
const recent = new Feed(2);
let following = true;
/** The sink whose own topic is shown, if any. */
let sink = "";
/** @type {Heading | undefined} until someone chooses one, the newest row's is shown */
let chosen;
onLeave(() => showSink(""));

/** @param {string} name */
function showSink(name) {
  sink = name;
  following = true;
  chosen = undefined;
  recent.clear();
}

/** @param {Heading} heading */
function choose(heading) {
  chosen = heading;
  redraw();
}

/** @param {{target: HTMLInputElement}} event */
function follow({ target }) {
  following = target.checked;
  redraw();
}

/**
 * @param {string} table
 * @returns {Promise<Recent>}
 */
async function load(table) {
  const known = recent.value;
  /** @type {Recent} */
  const answer = await call(withQuery("api/records", { table, sink, version: known?.version }));
  return answer.records || !known ? answer : known;
}

/**
 * @param {string} table
 * @param {Description} [description]
 */
export function records(table, description) {
  const headings = (following ? recent.read(table, () => load(table)) : recent.value)?.records;
  const hiding = description?.sinks.filter((each) => each.own_topic).map((each) => each.sink) ?? [];
  return html`<section id="records" class="card" tabindex="-1">
    <div class="controls">
      <h2>Records</h2>
      ${hiding.length ? topicChoice(hiding) : nothing}
      <label><input id="live" type="checkbox" .checked=${live(following)} @change=${follow}> Live</label>
    </div>
    ${failure(recent.error?.message)} ${headings ? browser(table, headings) : nothing}
  </section>`;
}

/** @param {string[]} sinks those that hide something, and so have records of their own */
function topicChoice(sinks) {
  return html`<label>
    As they reach
    <select id="records-sink" @change=${(/** @type {{target: HTMLSelectElement}} */ event) => showSink(event.target.value)}>
      <option value="">the topic</option>
      ${sinks.map((name) => html`<option value=${name} .selected=${name === sink}>sink ${name}</option>`)}
    </select>
  </label>`;
}

/**
 * @param {string} table
 * @param {Heading[]} headings
 */
function browser(table, headings) {
  const shown = chosen ?? headings.find(({ op }) => op !== "marker") ?? headings[0];
  if (!shown) return html`<p class="quiet">The topic has no records.</p>`;
  // The chosen one stays when newer ones push it out, as it may have the focus.
  const listed = headings.some((heading) => idOf(heading) === idOf(shown)) ? headings : [...headings, shown];
  return html`<div class="browser">
    <div class="headings" role="radiogroup" aria-label="The last records">
      ${repeat(listed, idOf, (heading) => option(heading, idOf(heading) === idOf(shown)))}
    </div>
    <div id="record" tabindex="-1" @focusin=${() => choose(shown)} @mousedown=${() => choose(shown)}>${record(table, sink, shown)}</div>
  </div>`;
}

/**
 * @param {Heading} heading
 * @param {boolean} checked
 */
function option(heading, checked) {
  const pick = () => choose(heading);
  return html`<label>
    <input type="radio" name="record" .checked=${live(checked)} @change=${pick} @focus=${pick}>
    <span>${dateAndTime(heading.time)} <strong>${heading.op}</strong> ${heading.key}</span>
  </label>`;
}
