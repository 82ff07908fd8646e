// One record's values, with what has changed marked.

/** @import { Field, Heading, Value, WholeRecord } from "../types.js" */
import { onLeave } from "../address.js";
import { asError, call, withQuery } from "../api.js";
import { Feed } from "../feed.js";
import { count, size } from "../format.js";
import { html, nothing } from "../lit.js";
import { redraw } from "../screen.js";
import { button, failure, when } from "./widgets.js";

/** A browser takes seconds to lay out more characters than these, so a longer value can only be saved. */
const mostShown = 2_000_000;

/** A larger record is fetched only when asked for, as the newest one is shown without anyone choosing it. */
const mostBytesUnasked = 4 * 2 ** 20;

/** @type {Feed<WholeRecord>} */
const opened = new Feed(Infinity);
/** @type {Map<string, Field>} the record's fields that were asked for whole */
const whole = new Map();
let path = "";
let fault = "";
let requested = false;
onLeave(() => open(""));

/** @param {Heading} heading */
export const idOf = ({ topic, partition, offset }) => `${topic} ${partition} ${offset}`;

/** @param {string} to */
function open(to) {
  path = to;
  fault = "";
  requested = false;
  whole.clear();
  opened.clear();
}

/**
 * @param {string} name
 * @param {(field: Field) => void} use
 */
async function withWhole(name, use) {
  const asked = path;
  try {
    /** @type {WholeRecord} */
    const { fields } = await call(`${path}&${new URLSearchParams({ whole: name })}`, { seconds: 120 });
    const field = fields.find((each) => each.name === name);
    if (field && asked === path) use(field);
  } catch (thrown) {
    fault = asError(thrown).message;
  }
  redraw();
}

/**
 * @param {Field} field
 * @param {"before" | "after"} side
 */
function save(field, side) {
  const { lead = "", change = "", tail = "" } = field[side] ?? {};
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([lead, change, tail]));
  link.download = `${field.name}-${side}.txt`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * @param {string} table
 * @param {string} sink
 * @param {Heading} heading
 */
export function record(table, sink, { topic, partition, offset, time, bytes }) {
  const wanted = withQuery("api/record", { table, sink, topic, partition, offset });
  if (wanted !== path) open(wanted);
  const fetches = requested || bytes <= mostBytesUnasked;
  const found = fetches ? opened.read(wanted, () => call(wanted, { seconds: 60 })) : undefined;
  const request = () => {
    requested = true;
    redraw();
  };
  return html`
    <p class="quiet">${when(time)}, partition ${partition}, offset ${offset}, ${size(bytes)}</p>
    ${fetches ? nothing : button("Fetch this large record", request)}
    ${failure(fault || opened.error?.message)} ${found ? values(found) : nothing}
  `;
}

/** @param {WholeRecord} found */
function values({ op, key, fields }) {
  if (!fields.length) return html`<p>It has the key <code>${key}</code>, and no value.</p>`;
  const sides = /** @type {const} */ (["before", "after"]).filter((side) => fields.some((field) => field[side]));
  return html`<table class="values">
    <thead>
      <tr><th>Column</th>${sides.map((side) => html`<th>${sides.length > 1 ? side : op}</th>`)}</tr>
    </thead>
    <tbody>
      ${fields.map(
        (field) => html`<tr class=${field.changed ? "changed" : ""}>
          <th scope="row"><code>${field.name}</code>${field.changed ? html` <span class="pill wary">changed</span>` : nothing}</th>
          ${sides.map((side) => html`<td class=${side} tabindex="-1">${cell(whole.get(field.name) ?? field, side)}</td>`)}
        </tr>`,
      )}
    </tbody>
  </table>`;
}

/**
 * @param {Field} field
 * @param {"before" | "after"} side
 */
function cell(field, side) {
  const value = field[side];
  if (!value) return html`<em>not in the record</em>`;
  if (value.null) return html`<em>NULL</em>`;
  if (value.length === 0) return html`<em>empty</em>`;
  return html`${text(value)}${value.cut ? rest(field, side, value) : nothing}`;
}

/** @param {Value} value */
function text({ lead, change, tail }) {
  return html`<code>${lead}${change ? html`<mark>${change}</mark>` : nothing}${tail}</code>`;
}

/**
 * @param {Field} field
 * @param {"before" | "after"} side
 * @param {Value} value
 */
function rest({ name, before, after }, side, { length }) {
  const of = `${name}, ${side}`;
  const fits = Math.max(before?.length ?? 0, after?.length ?? 0) <= mostShown;
  return html`<p class="controls">
    <span class="quiet">${count(length)} characters</span>
    ${fits ? button("Show all", () => withWhole(name, (field) => whole.set(name, field)), { of }) : nothing}
    ${button("Save", () => withWhole(name, (field) => save(field, side)), { of })}
  </p>`;
}
