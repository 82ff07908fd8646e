/** @import { Point } from "../types.js" */
import { duration } from "../format.js";
import { html, nothing, svg } from "../lit.js";

const width = 600;
const height = 60;
const spanMilliseconds = 15 * 60 * 1000;

/**
 * Draws a value over time. A stretch in which it was unknown is shaded, and has no line.
 * @param {string} title
 * @param {Point[]} points
 * @param {(value: number) => string} spell
 */
export function chart(title, points, spell) {
  const times = points.map((point) => Date.parse(point.time));
  const end = times.at(-1) ?? 0;
  const start = Math.max(times[0] ?? 0, end - spanMilliseconds);
  const peak = Math.max(0, ...points.map((point) => point.value ?? 0));
  const latest = points.at(-1)?.value ?? null;
  const x = (/** @type {number} */ i) => (width * ((times[i] ?? end) - start)) / Math.max(1, end - start);
  const y = (/** @type {number} */ value) => height - 2 - ((height - 4) * value) / Math.max(1, peak);
  let line = "";
  let gaps = "";
  for (const [i, { value }] of points.entries()) {
    const before = Math.max(0, i - 1);
    if (value === null) gaps += `M${x(before)} 0H${x(i)}V${height}H${x(before)}Z`;
    else line += `${i === 0 || points[before]?.value === null ? "M" : "L"}${x(i)} ${y(value)}h0`;
  }
  const span = duration((end - start) / 1000);
  return html`<figure class="chart">
    <figcaption><strong>${title}</strong> ${latest === null ? "unknown" : spell(latest)}</figcaption>
    <svg viewBox="0 0 ${width} ${height}" preserveAspectRatio="none" role="img" aria-label="${title} over the last ${span}">
      ${svg`<path class="gaps" d=${gaps} /><path class="line" d=${line} />`}
    </svg>
    <p class="quiet">
      <span>The last ${span}${gaps ? ", shaded where unknown" : ""}</span>
      ${peak ? html`<span>At most ${spell(peak)}</span>` : nothing}
    </p>
  </figure>`;
}
