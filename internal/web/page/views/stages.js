// The pipeline's parts, in the order in which a change passes them.

/** @import { AuditSummary, Pipeline, SinkSummary, Slot, Summary } from "../types.js" */
import { addressOf } from "../address.js";
import { count, duration, plural, size } from "../format.js";
import { currentJobs, startJob } from "../jobs.js";
import { html, nothing, repeat } from "../lit.js";
import { confirmPause } from "./confirmations.js";
import { jobCards } from "./job.js";
import { action, ago, pill, stateLinks } from "./widgets.js";

/** @param {Pipeline} pipeline */
export function stages(pipeline) {
  const { summary, has_source } = pipeline;
  return html`<ul id="flow" aria-label="The pipeline">
    ${has_source ? source(summary) : nothing}
    ${repeat(
      summary.sinks,
      (sink) => sink.name,
      (sink) => sinkStage(sink, pipeline.can_pause),
    )}
    ${has_source && summary.sinks.length ? audit(summary.audit) : nothing}
  </ul>`;
}

/** @param {Summary} summary */
function source({ capture, slot }) {
  const place = capture.position ? `At ${capture.position}` : "No position yet";
  // A capture that does not follow the log cannot tell how far that has got.
  const behind = capture.state === "running" ? `${duration(capture.lag_seconds)} behind` : "lag unknown";
  return html`<li class="card">
    <h2>Source ${pill(capture.state, `capture ${capture.state}`)}</h2>
    <p class="quiet">${place}, ${behind}</p>
    ${slot ? retained(slot) : nothing}
  </li>`;
}

/** @param {Slot} slot */
function retained({ name, retained_bytes, limit_bytes, reason, cure }) {
  return html`
    <p>Slot ${name} holds ${size(retained_bytes)} of WAL${limit_bytes ? `, of at most ${size(limit_bytes)}` : ""}</p>
    ${limit_bytes ? html`<meter aria-label="Retained WAL" value=${retained_bytes / limit_bytes} high="0.5"></meter>` : nothing}
    ${reason ? html`<p class="quiet">${reason}${cure ? html`. Cure: <code>${cure}</code>` : nothing}</p>` : nothing}
  `;
}

/**
 * @param {SinkSummary} sink
 * @param {boolean} canPause
 */
function sinkStage({ name, type, states, lag_records, paused }, canPause) {
  const tables = states.reduce((sum, each) => sum + each.count, 0);
  const of = `sink ${name}`;
  const controls = html`<span class="controls">
    ${action("Pause", () => confirmPause(name, ""), { of, unavailable: paused > 0 && paused === tables })}
    ${paused ? action("Resume", () => startJob({ action: "resume", sink: name }), { of }) : nothing}
  </span>`;
  return html`<li class="card" tabindex="-1" data-sink=${name}>
    <h2>Sink ${name} <span class="quiet">${type}</span> ${canPause ? controls : nothing}</h2>
    ${stateLinks(states, (state) => `${addressOf({ sink: name, state })}#tables`)}
    <p class="quiet">
      ${lag_records === null ? "Lag unknown" : `${plural(lag_records, "record")} behind`}${paused ? `, ${count(paused)} paused` : ""}
    </p>
    ${jobCards(currentJobs((job) => job.sink === name && !job.table))}
  </li>`;
}

/** @param {AuditSummary} summary */
function audit({ off, repairs, interval_seconds, not_compared, copies, proven, oldest_proof }) {
  const unproven = `${addressOf({ state: "not proven" })}#tables`;
  const pace = `It compares each at most every ${duration(interval_seconds)}${repairs ? ", and repairs" : ""}.`;
  return html`<li id="audit" class="card">
    <h2>Audit ${off ? pill("off") : nothing}</h2>
    <p>
      ${count(proven)} of ${plural(copies, "copy", "copies")} proven equal${oldest_proof ? html`, the oldest ${ago(oldest_proof)}` : nothing}.
      ${not_compared ? `${count(not_compared)} more cannot be compared.` : nothing}
      ${proven < copies + not_compared ? html`<a href=${unproven}>List the others</a>` : nothing}
    </p>
    <p class="quiet">${off ? "Only Verify finds an edit on a target." : pace}</p>
  </li>`;
}
