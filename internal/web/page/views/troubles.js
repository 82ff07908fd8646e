/** @import { Trouble } from "../types.js" */
import { addressOf, tableAddress } from "../address.js";
import { capitalized, count, inWords, plural } from "../format.js";
import { html, nothing, repeat } from "../lit.js";
import { advice, since } from "./widgets.js";

/** @param {Trouble[]} all */
export function troubles(all) {
  return html`<div id="problems" tabindex="-1">
    ${repeat(all, (trouble) => `${trouble.owner} ${trouble.sink} ${trouble.kind} ${trouble.tables.length > 0}`, box)}
  </div>`;
}

/** @param {Trouble} trouble */
function box(trouble) {
  const owner = trouble.sink ? `Sink ${trouble.sink}` : capitalized(trouble.owner);
  return html`<section class="problem box ${trouble.harmless ? "wary" : "bad"}">
    <h2>
      ${owner}: ${inWords(trouble.kind)}
      ${trouble.since ? html`<span class="quiet">${since(trouble.since)}</span>` : nothing}
    </h2>
    ${trouble.tables.length ? inTables(trouble) : withoutTables(trouble)}
  </section>`;
}

/** @param {Trouble} trouble */
function inTables({ tables, count: total, problems, varied, sink, kind }) {
  const all = `${addressOf({ problem: kind, sink })}#tables`;
  return html`
    <p class="affected">
      <span>In ${plural(total, "table")}:</span>
      ${tables.map((table) => html`<a href=${tableAddress(table)}>${table}</a>`)}
      ${total > tables.length ? html`<a href=${all}>List all ${count(total)}</a>` : nothing}
    </p>
    ${varied ? html`<p class="quiet">This is for ${tables[0]}. Each table's page has its own reason and cure.</p>` : nothing}
    ${problems.map(advice)}
  `;
}

/** @param {Trouble} trouble */
function withoutTables({ count: total, problems }) {
  const more = total - problems.length;
  // A cure that the next one repeats is given once.
  const sharesCure = (/** @type {number} */ i) => problems[i]?.cure === problems[i + 1]?.cure;
  return html`
    ${problems.map((problem, i) => (sharesCure(i) ? html`<p>${problem.reason}</p>` : advice(problem)))}
    ${more ? html`<p>There are ${count(more)} more, which <code>binwake status</code> lists.</p>` : nothing}
  `;
}
