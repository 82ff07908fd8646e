// The small parts that several views share.

/** @import { Paging, Problem, Tally } from "../types.js" */
import { count, dateAndTime, duration } from "../format.js";
import { html, nothing } from "../lit.js";
import { now, overview, silence } from "../pipeline.js";

const tones = {
  bad: ["failing", "diverged", "stopped", "not started", "needs attention", "out of date", "failed", "differs"],
  wary: ["retrying", "paused", "partly paused", "has warnings", "no topic", "not proven"],
  busy: ["catching up", "waiting", "in progress"],
  good: ["in step", "running", "healthy", "done"],
};

/** @param {string} state */
export const toneOf = (state) => Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? "plain";

/** @param {string} state */
export const pill = (state, text = state) => html`<span class="pill ${toneOf(state)}">${text}</span>`;

/**
 * @param {Tally} tally
 * @param {(state: string) => string} addressFor
 */
export function stateLinks(tally, addressFor) {
  return html`<p class="pills">
    ${tally.map(
      ({ state, count: tables }) =>
        html`<a class="pill ${toneOf(state)}" href=${addressFor(state)}>${count(tables)} ${state}</a>`,
    )}
  </p>`;
}

/** @param {string} time */
export function ago(time) {
  const age = duration((now() - Date.parse(time)) / 1000);
  return html`<time datetime=${time} title=${dateAndTime(time)}>${age} ago</time>`;
}

/** @param {string} time */
export const when = (time) => html`${dateAndTime(time)} (${ago(time)})`;

/**
 * A problem that was there at binwake's first look may be older than any time that it knows.
 * @param {string} time
 */
export function since(time) {
  const atFirstLook = Date.parse(time) <= Date.parse(overview.value?.summary?.first_taken ?? "");
  return html`since ${atFirstLook ? "at least " : ""}${when(time)}`;
}

/**
 * A button stays focusable while it is unavailable, so that the keyboard does not lose its place.
 * @param {string} text
 * @param {() => void} act
 * @param {{of?: string, unavailable?: boolean, tone?: string}} options of is what it acts on, for screen readers
 */
export function button(text, act, { of, unavailable = false, tone } = {}) {
  return html`<button type="button" class=${tone ?? nothing} aria-label=${of ? `${text} ${of}` : nothing}
    aria-disabled=${unavailable} @click=${() => unavailable || act()}>${text}</button>`;
}

/**
 * A button that changes something. A reader has none, and none works while binwake is silent.
 * @type {(...given: Parameters<typeof button>) => import("../types.js").View}
 */
export function action(text, act, options = {}) {
  if (overview.value?.read_only) return nothing;
  return button(text, act, { ...options, unavailable: options.unavailable || silence() !== "" });
}

/**
 * @param {Paging} paging
 * @param {string} things what is listed
 * @param {(page: number) => void} turn
 */
export function pager({ page, size, total }, things, turn) {
  const last = Math.max(1, Math.ceil(total / size));
  if (last === 1) return html`<p class="pager"><span>${count(total)} in all</span></p>`;
  /** @type {(text: string, to: number) => unknown} */
  const step = (text, to) =>
    button(text, () => turn(to), { of: `page of ${things}`, unavailable: to === page || to < 1 || to > last });
  return html`<p class="pager">
    <span>${count((page - 1) * size + 1)} to ${count(Math.min(page * size, total))} of ${count(total)}</span>
    ${step("First", 1)} ${step("Previous", page - 1)} ${step("Next", page + 1)} ${step("Last", last)}
  </p>`;
}

/** @param {Problem} problem */
export function advice({ reason, detail, cure, alternative }) {
  return html`
    <p>${reason}</p>
    ${detail ? html`<p class="quiet">${detail}</p>` : nothing}
    <p><span class="quiet">Cure:</span> <code>${cure}</code></p>
    ${alternative ? html`<p><span class="quiet">Or:</span> <code>${alternative}</code></p>` : nothing}
  `;
}

/**
 * Says that a part of the page could not be brought up to date, unless the header says so of all.
 * @param {string | undefined} reason
 */
export function failure(reason) {
  return reason && !silence() ? html`<p class="box bad" role="alert">This could not be read: ${reason}</p>` : nothing;
}
