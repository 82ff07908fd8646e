// The controls that search, filter and sort the list of tables.

/** @import { Summary } from "../types.js" */
import { amend, parameter } from "../address.js";
import { inWords } from "../format.js";
import { html, live, nothing } from "../lit.js";
import { button } from "./widgets.js";

const states = ["in trouble", "failing", "diverged", "paused", "catching up", "in step", "not proven"];
const orders = { "": "trouble first", name: "name", lag: "most lag", rate: "busiest", proof: "oldest proof" };

/** @param {string} name */
function setter(name) {
  return (/** @type {{target: HTMLInputElement | HTMLSelectElement}} */ event) =>
    amend({ [name]: event.target.value, page: "" });
}

/** @param {string[]} values */
const allOr = (values) => Object.fromEntries([["", "all"], ...values.map((value) => [value, value])]);

/** @param {Summary} summary */
export function filters({ sinks }) {
  const problem = parameter("problem");
  return html`<div class="controls" role="search">
    <label class="search">
      Search <input id="search" type="search" .value=${live(parameter("search"))} @input=${setter("search")}>
    </label>
    ${choice("State", "state", allOr(states))}
    ${sinks.length > 1 || parameter("sink") ? choice("Sink", "sink", allOr(sinks.map((sink) => sink.name))) : nothing}
    ${choice("Sort by", "sort", orders)}
    ${problem ? button(`Only “${inWords(problem)}”: show all`, () => amend({ problem: "", page: "" })) : nothing}
  </div>`;
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} options the text of each value
 */
function choice(label, name, options) {
  const chosen = parameter(name);
  // An address may name what is not on offer, and the list must not pass for another.
  const entries = Object.entries(Object.hasOwn(options, chosen) ? options : { ...options, [chosen]: chosen });
  return html`<label>
    ${label}
    <select id=${name} @change=${setter(name)}>
      ${entries.map(([value, text]) => html`<option value=${value} .selected=${value === chosen}>${text}</option>`)}
    </select>
  </label>`;
}
