// How long jobs waited, by team and period.
import { useApi } from "../api.js";
import { Chart } from "../chart.js";
import { duration, number } from "../format.js";
import { Answer, Csv, Empty, Findings, Heading, Panel, Table, useMore } from "../parts.js";
import { html } from "../ui.js";
import { Narrowed } from "./jobs.js";
import { ReportChoices, groupLink, groupTitle, namer, periodsOf, reportOf } from "./report.js";

const MOST_ROWS = 10_000;
const MOST_CLUSTERS = 5;

export function Waits({ place }) {
  const report = reportOf(place);
  const { by, step } = report;
  const [size, more] = useMore(25);
  // Percentiles do not add up, so the whole time and its periods are two questions.
  const whole = useApi("waits", { ...report, step: null, page_size: MOST_ROWS });
  const rows = whole.data?.rows.toSorted((a, b) => b.p95 - a.p95 || b.waiting - a.waiting) ?? [];
  const name = namer(rows, by);
  const stepped = useApi("waits", { ...report, by: "cluster", page_size: MOST_ROWS });
  const columns = [
    [groupTitle(by), (row) => groupLink(row, by, name(row))],
    ["", (row) => html`<div class="track"><i class="blue" style=${{ width: `${(100 * row.p50) / (rows[0].p95 || 1)}%` }} /><i class="amber" style=${{ width: `${(100 * (row.p95 - row.p50)) / (rows[0].p95 || 1)}%` }} /></div>`, "wide"],
    ["Admitted", (row) => number(row.count), "figure"],
    ...Object.entries({ p50: "Median", p95: "95%", p99: "99%", max: "Longest" }).map(([key, title]) => [title, (row) => duration(row[key]), "figure"]),
    ["Still waiting", (row) => html`<span class=${row.waiting > 0 && "amber"}>${number(row.waiting)}</span>`, "figure"],
    ["Gave up", (row) => number(row.gave_up), "figure"],
  ];
  return html`
    <${Heading} title="Waits" note="From queued to admitted. The percentiles are exact.">
      <${ReportChoices} report=${report} />
      <${Csv} path="waits" parameters=${report} />
    <//>
    <${Narrowed} place=${place} names=${["namespace", "cluster"]} />
    <${Answer} of=${stepped} quiet=${whole.error}>${(data) =>
      [...Map.groupBy(data.rows, (row) => row.cluster)].slice(0, MOST_CLUSTERS).map(([cluster, rows]) => html`<${Periods} rows=${rows} step=${step} cluster=${cluster} />`)}
    <//>
    <${Answer} of=${whole}>${(data) => html`
      <${Findings} answer=${data} />
      ${rows.length ? html`
        <${Panel} id="groups" title="By ${groupTitle(by).toLowerCase()}" note="the longest waits first">
          <${Table} label="Waits by group" columns=${columns} rows=${rows.slice(0, size)} />${more(Math.min(size, rows.length), data.page.total)}
        <//>` : html`<${Empty}>No job was admitted or waited in this time. Choose a longer one above.<//>`}`}
    <//>`;
}

function Periods({ rows, step, cluster }) {
  const { periods, times } = periodsOf(rows, step);
  const byPeriod = new Map(rows.map((row) => [row.period, row]));
  const line = (label, color, field) => ({ label, color, values: periods.map((each) => byPeriod.get(each)?.[field] ?? null) });
  const note = [`each ${step}`, cluster].filter(Boolean).join(" · ");
  return html`
    <div class="columns">
      <${Panel} title="Wait until admitted" note=${note}>
        <${Chart} label="Percentiles of waits" times=${times} periods format=${duration} unit="seconds" series=${[line("Median", "blue", "p50"), line("95%", "amber", "p95")]} />
      <//>
      <${Panel} title="Attempts" note=${note}>
        <${Chart} label="Attempts" times=${times} bars format=${number}
          series=${[line("Admitted", "blue", "count"), line("Waiting at its end", "amber", "waiting"), line("Gave up", "red", "gave_up")]} />
      <//>
    </div>`;
}
