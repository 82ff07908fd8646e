/** @import { Overview } from "../types.js" */
import { addressOf } from "../address.js";
import { hasSession, LoginError, logOut } from "../api.js";
import { count } from "../format.js";
import { html, nothing } from "../lit.js";
import { doubt, overview } from "../pipeline.js";
import { button, toneOf, when } from "./widgets.js";

/** The state of the whole pipeline, as far as it is known now. */
export function health() {
  if (overview.error instanceof LoginError) return "not logged in";
  if (doubt()) return "out of date";
  return overview.value?.summary?.health ?? "connecting";
}

/** @param {Overview} [answer] */
export function header(answer) {
  return html`<header>
    <div class="bar">
      <a class="brand" href="./">
        <img src="icon.svg" alt="" width="24" height="24"> binwake <span class="quiet">${answer?.name}</span>
      </a>
      <span id="health" class="pill ${toneOf(health())}" role="status">${health()}</span>
      ${answer ? links(answer) : nothing}
    </div>
    ${health() === "out of date" ? staleNotice(answer) : nothing}
  </header>`;
}

/** @param {Overview} answer */
function links({ summary, jobs, read_only }) {
  const open = jobs.filter((job) => !job.ended).length;
  const letters = summary?.dead_letters ?? 0;
  const leave = () => {
    logOut();
    overview.clear();
  };
  return html`<nav aria-label="Pages">
    <a href="./#tables">Tables</a>
    <a href=${addressOf({ view: "dead-letters" })}>Dead letters${letters ? ` (${count(letters)})` : ""}</a>
    <a href="./#jobs">Jobs${open ? ` (${open})` : ""}</a>
    ${read_only ? html`<span class="pill plain">read-only</span>` : nothing}
    ${hasSession() ? button("Log out", leave) : nothing}
  </nav>`;
}

/** @param {Overview} [answer] */
function staleNotice(answer) {
  const taken = answer?.summary?.taken;
  return html`<p id="stale">
    <strong role="alert">This page is out of date: ${doubt()}.</strong>
    ${taken ? html`It shows how things stood at ${when(taken)}.` : nothing}
  </p>`;
}
