// Hours and their cost, by team and period, with those that were lost and those that nobody used.
import { useApi } from "../api.js";
import { Chart, PALETTE } from "../chart.js";
import { hours, isBytes, money, percent } from "../format.js";
import { Answer, Choice, Csv, Empty, Findings, Heading, Panel, Stat, Table, useMore } from "../parts.js";
import { html } from "../ui.js";
import { Narrowed } from "./jobs.js";
import { GROUPS, ReportChoices, groupLink, groupTitle, namer, periodsOf, reportOf } from "./report.js";
import { byInterest } from "./timeline.js";

const OTHER_SYSTEMS = [["pool", "Capsule pool"], ["node", "Node, for Pods"]];

export function Cost({ place, server }) {
  const report = reportOf(place);
  const { by, step } = report;
  const [size, more] = useMore(25);
  const answer = useApi("cost", { ...report, resource: place.resource, page_size: size });
  const resources = answer.data?.resources.toSorted(byInterest) ?? [];
  const options = [...(answer.data?.currency ? [["", "Cost"]] : []), ...resources.map((each) => [each, `Hours of ${each}`])];
  return html`
    <${Heading} title="Cost" note="Quota that was held, times how long.">
      <${ReportChoices} report=${report} groups=${[...GROUPS, ...OTHER_SYSTEMS]} />
      ${options.length > 0 && html`<${Choice} name="resource" label="Show" value=${answer.data.resource} options=${options} />`}
      <${Csv} path="usage" parameters=${{ ...report, by: by === "pool" ? by : [by, "outcome"], idle: answer.data?.has_idle, server_prices: true }} />
    <//>
    <${Narrowed} place=${place} names=${["namespace", "cluster"]} />
    <${Answer} of=${answer}>${(data) => {
      const { resource, currency, total, rows, page } = data;
      const format = (value) => (resource ? hours(value, resource) : money(value, currency));
      const { periods, times } = periodsOf(data.periods, step);
      const byPeriod = new Map(data.periods.map((each) => [each.period, each]));
      const line = (label, color, value) => ({ label, color, values: periods.map((each) => (byPeriod.has(each) ? value(byPeriod.get(each)) : 0)) });
      const name = namer(rows, "group");
      const leaders = rows.slice(0, data.periods[0]?.leaders.length);
      const others = line("Others", "grey", (row) => Math.max(row.used - row.leaders.reduce((a, b) => a + b, 0), 0));
      const chart = (label, series) => html`<${Chart} label=${label} bars times=${times} series=${series} format=${format} unit=${isBytes(resource) && "bytes"} />`;
      const columns = [
        [groupTitle(by), (row) => html`<i class="key ${PALETTE[leaders.indexOf(row)] ?? "grey"}" />${groupLink({ cluster: row.cluster, [by]: row.group }, by, name(row))}`],
        ["", (row) => html`<div class="track"><i class="blue" style=${{ width: `${(100 * (row.used - row.lost)) / (rows[0].used || 1)}%` }} /><i class="red" style=${{ width: `${(100 * row.lost) / (rows[0].used || 1)}%` }} /></div>`, "wide"],
        ["Used", (row) => format(row.used), "figure"],
        ["Share", (row) => percent(row.used / (total.used || 1)), "figure dim"],
        by !== "pool" && ["Of that, lost", (row) => format(row.lost), "figure"],
        rows.some((row) => row.idle) && ["Idle", (row) => (row.idle < 0 ? html`<span class="purple">borrowed ${format(-row.idle)}</span>` : format(row.idle)), "figure"],
      ].filter(Boolean);
      return html`
        <${Findings} answer=${data} />
        ${!rows.length ? html`<${Empty}>Nothing held quota in this time. Choose a longer one above.<//>` : html`
          <div class="stats">
            <${Stat} label="Used" value=${format(total.used)} note=${resource || "at the server's prices"} />
            ${by !== "pool" && html`<${Stat} label="Lost" value=${format(total.lost)} color=${total.lost > 0 && "red"} note="${percent(total.lost / (total.used || 1))} failed, or was preempted or evicted" />`}
            ${data.has_idle && html`<${Stat} label="Idle" value=${format(total.idle)} note="nominal quota that nobody used or borrowed" />`}
          </div>
          <div class="columns">
            ${leaders.length > 0 && html`<${Panel} title="By ${groupTitle(by).toLowerCase()}" note="each ${step}">
              ${chart("Use by group", [...leaders.map((row, at) => line(name(row), PALETTE[at], (each) => each.leaders[at])), ...(page.total > leaders.length ? [others] : [])])}
            <//>`}
            <${Panel} title=${data.has_idle ? "Put to use, lost and idle" : "Put to use, and lost"} note="each ${step}">
              ${chart("Use by outcome", [
                line("Put to use", "blue", (each) => each.used - each.lost),
                line("Lost", "red", (each) => each.lost),
                ...(data.has_idle ? [line("Idle", "pale", (each) => Math.max(each.idle, 0))] : []),
              ])}
            <//>
          </div>
          <div class="panel" id="groups"><${Table} label="Cost by group" columns=${columns} rows=${rows} />${more(rows.length, page.total)}</div>`}
        ${!currency && !server.user && html`<p class="dim">To see money here, start kubefold with <code>--prices FILE</code>.</p>`}`;
    }}<//>`;
}
