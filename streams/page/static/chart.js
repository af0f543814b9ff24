// Charts over time, drawn by uPlot.
import { day, moment } from "./format.js";
import { zoom } from "./location.js";
import { html, useLayoutEffect, useRef, useState } from "./ui.js";

export const PALETTE = ["blue", "teal", "amber", "purple", "green", "pink", "red", "olive"];
const dark = matchMedia("(prefers-color-scheme: dark)");
const BYTE_STEPS = Array.from({ length: 62 }, (_, power) => 2 ** power);
const TIME_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, ...[1, 2, 3, 6, 12, 24, 48, 120, 240, 480, 2400].map((hours) => hours * 3600)];

/**
 * `times` are in milliseconds. Each of `series` has { label, values, color }, and may be `dashed` or `filled`.
 * With `periods` each time is a first day, and with `bars` the series are stacked too.
 * `unit` is "bytes" or "seconds" where round numbers are not powers of ten.
 */
export function Chart({ label, times, series, format, bars, periods = bars, unit, height = 220 }) {
  const box = useRef();
  const [cursor, setCursor] = useState();
  useLayoutEffect(() => {
    let plot;
    const draw = () => {
      plot?.destroy();
      plot = newPlot(box.current, { times, series, format, bars, periods, unit, height }, setCursor);
    };
    draw();
    const resizing = new ResizeObserver(() => plot.setSize({ width: box.current.clientWidth, height }));
    resizing.observe(box.current);
    dark.addEventListener("change", draw);
    return () => {
      resizing.disconnect();
      dark.removeEventListener("change", draw);
      plot.destroy();
    };
  }, [JSON.stringify([times, series])]);
  const key = (each) => html`<i class="key ${each.color}" />${each.label}`;
  return html`
    <figure class="chart">
      <div ref=${box} role="img" aria-label=${label} />
      ${cursor && html`
        <div class="tooltip" style=${cursor.place}>
          <strong>${(periods ? day : moment)(times[cursor.index])}</strong>
          ${series.map((each) => each.values[cursor.index] != null &&
            html`<p><span>${key(each)}</span><b>${format(each.values[cursor.index])}</b></p>`)}
        </div>`}
      <figcaption>${series.map((each) => html`<span>${key(each)}</span>`)}</figcaption>
    </figure>`;
}

function newPlot(box, { times, series, format, bars, periods, unit, height }, setCursor) {
  const color = (name) => getComputedStyle(box).getPropertyValue(`--${name}`).trim();
  let drawn = series;
  if (bars) {
    // Each bar is the sum so far, and the tallest is drawn first.
    let sums = times.map(() => 0);
    drawn = series.map((each) => ({ ...each, values: (sums = sums.map((sum, at) => sum + (each.values[at] ?? 0))) })).reverse();
  }
  const half = (times[1] - times[0] || 86400e3) / 2;
  const axis = { stroke: color("dim"), font: `11px ${getComputedStyle(box).fontFamily}`, ticks: { show: false } };
  const options = {
    width: box.clientWidth,
    height,
    ms: 1,
    padding: [10, 14, 0, 0],
    legend: { show: false },
    cursor: { y: false, ...(bars && { points: { show: false } }), drag: { x: !periods, setScale: false } },
    scales: {
      x: periods ? { range: () => [times[0] - half, times.at(-1) + half] } : {},
      y: { range: (plot, least, most) => [0, most * 1.08 || 1] },
    },
    axes: [
      { ...axis, size: 28, space: 70, grid: { show: false }, values: (plot, ticks) => ticks.map(tickText), ...(periods && { splits: (plot) => spaced(times, plot) }) },
      { ...axis, size: (plot, texts) => 18 + 6.5 * Math.max(2, ...(texts ?? []).map((text) => text.length)), space: 26, grid: { stroke: color("line"), width: 1 }, values: (plot, ticks) => ticks.map((each) => format(each)), ...(unit && { incrs: unit === "bytes" ? BYTE_STEPS : TIME_STEPS }) },
    ],
    series: [
      {},
      ...drawn.map((each) => ({
        stroke: color(each.color),
        fill: bars ? color(each.color) : each.filled ? `${color(each.color)}2b` : undefined,
        width: bars ? 0 : 1.6,
        dash: each.dashed ? [5, 4] : undefined,
        points: { show: !bars && times.length < 70, size: 5, fill: color(each.color) },
        ...(bars && { paths: uPlot.paths.bars({ size: [0.72, 72] }) }),
      })),
    ],
    hooks: {
      setCursor: [({ cursor: { idx: index, left }, over }) => {
        const x = over.offsetLeft + left;
        const place = x < box.clientWidth / 2 ? { left: `${x + 14}px` } : { right: `${box.clientWidth - x + 14}px` };
        setCursor(index == null ? null : { index, place });
      }],
      setSelect: [(plot) => {
        const { left, width } = plot.select;
        if (width > 4) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      }],
    },
  };
  return new uPlot(options, [times, ...drawn.map((each) => each.values)], box);
}

function spaced(times, plot) {
  const every = Math.ceil((times.length * 60) / Math.max(plot.width - 70, 60));
  return times.filter((_, index) => index % every === 0);
}

function tickText(time) {
  const clock = new Date(time).toTimeString().slice(0, 8).replace(/:00$/, "");
  return clock === "00:00" ? day(time) : clock;
}
