/** @import { Pipeline, Summary } from "../types.js" */
import { addressOf } from "../address.js";
import { count, duration, plural } from "../format.js";
import { allJobs } from "../jobs.js";
import { html, nothing } from "../lit.js";
import { doubt, lookNow } from "../pipeline.js";
import { chart } from "./chart.js";
import { jobCards } from "./job.js";
import { stages } from "./stages.js";
import { tableList } from "./tables.js";
import { troubles } from "./troubles.js";
import { ago, button, since, stateLinks, toneOf } from "./widgets.js";

/** How many of the jobs that have ended are listed. Each table's page has its own. */
const listedJobs = 10;

/** @param {Pipeline} pipeline */
export function overviewPage(pipeline) {
  return html`
    ${verdict(pipeline.summary)} ${troubles(pipeline.summary.troubles)} ${stages(pipeline)}
    <div class="pair">
      <section id="lag" class="card">${chart("Lag", pipeline.lag, (n) => plural(n, "record"))}</section>
      <section id="rate" class="card">${chart("Applied", pipeline.rate, (n) => `${count(n)} a second`)}</section>
    </div>
    ${tableList(pipeline)} ${jobs()}
  `;
}

/** @param {Summary} summary */
function verdict(summary) {
  const onsets = summary.troubles.flatMap((trouble) => trouble.since ?? []);
  const first = onsets.sort((a, b) => Date.parse(a) - Date.parse(b))[0];
  return html`<section id="verdict" class="card">
    <div>
      <h1 class=${doubt() ? "" : toneOf(summary.health)}>${headline(summary)}</h1>
      ${first ? html`<p>${summary.troubles.length > 1 ? "The oldest has" : "It has"} lasted ${since(first)}.</p>` : nothing}
      ${stateLinks(summary.states, (state) => `${addressOf({ state })}#tables`)}
      ${summary.capture.problem ? html`<p>Until capture is cured, “in step” means only that a sink has all that was published.</p>` : nothing}
    </div>
    <p class="controls quiet">
      <span>Checked ${ago(summary.taken)}, and at least every ${duration(summary.pace_seconds)}</span>
      ${button("Check now", lookNow)}
    </p>
  </section>`;
}

/** @param {Summary} summary */
function headline({ troubles, sinks }) {
  const problems = troubles.filter((trouble) => !trouble.harmless).length;
  const paused = sinks.reduce((sum, sink) => sum + sink.paused, 0);
  if (doubt()) return "It is not known whether anything is wrong";
  if (problems) return `${plural(problems, "problem needs", "problems need")} a person`;
  if (troubles.length) return "A pattern matches no table";
  return paused ? `Nothing is wrong, but ${plural(paused, "copy is", "copies are")} paused` : "Nothing is wrong";
}

function jobs() {
  const shown = allJobs().filter((job, i) => !job.ended || i < listedJobs);
  return html`<section id="jobs" class="card" tabindex="-1" aria-labelledby="jobs-title">
    <h2 id="jobs-title">Jobs</h2>
    ${shown.length ? nothing : html`<p class="quiet">Nobody has started one on this page since binwake started.</p>`}
    ${jobCards(shown, { named: true })}
  </section>`;
}
