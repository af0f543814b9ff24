// The queues, pools and experiments of one moment, the most pressed first.
import { useApi } from "../api.js";
import { count, fraction, moment, number, percent } from "../format.js";
import { instant, to } from "../location.js";
import { Answer, Badge, Choice, Empty, Findings, Heading, Panel, Search, Stat, Table, tone, useMore } from "../parts.js";
import { html } from "../ui.js";
import { inDoubt } from "./health.js";
import { Timeline } from "./timeline.js";

const BARS = 3;
const NOTES = {
  queue: html`reserved, of nominal quota<i class="key amber" />90% or more<i class="key purple" />borrowed`,
  pool: "granted to claims, of the limit",
};
const ORDERS = [["waiting", "Most waiting"], ["fullness", "Fullest"], ["name", "Name"]];

export function Overview({ place, server }) {
  const { filter, order = "waiting" } = place;
  // A worker knows the present to the second. The store knows the past, and which namespaces use each queue.
  const live = !server.past || (server.live && !place.to && !filter && !server.health.live.error);
  const ask = (path, parameters) => useApi(live ? `live/${path}` : path, { filter, at: live ? null : place.to, ...parameters });
  const [queueCount, moreQueues] = useMore(12);
  const [poolCount, morePools] = useMore(8);
  const [experimentCount, moreExperiments] = useMore(10);
  const queues = ask("queues", { order, page_size: queueCount });
  const pools = ask("queues", { order, page_size: poolCount, kind: "pool" });
  const experiments = ask("experiments", { page_size: experimentCount });
  const health = place.to ? {} : server.health[live ? "live" : "past"];
  const cards = (kind, system, more) => ({ rows, page }) => rows.length > 0 && html`
    <section id="${kind}s">
      <h2>${kind === "queue" ? "Queues" : "Pools"} <small>${NOTES[kind]}</small></h2>
      <div class="cards">
        ${rows.map((row) => html`<${Card} key="${row.cluster} ${row.name}" row=${row} kind=${kind} linked=${server.past} stale=${inDoubt(health, row.cluster, system)} />`)}
      </div>
      ${more(rows.length, page.total)}
    </section>`;
  const at = place.to ? instant(place.to) : !live && health.data?.until;
  return html`
    <${Heading} title="Overview" note=${at ? `As of ${moment(at, { seconds: true })}` : "Now"}>
      <${Search} name="filter" placeholder="Filter by name, namespace or label=value" />
      <${Choice} name="order" label="Order" value=${order} options=${ORDERS} />
    <//>
    <${Findings} answer=${{ notes: [queues, pools].flatMap(({ data }) => data?.notes ?? []) }} />
    <${Answer} of=${queues}>${(data) => data.page.total > 0 && html`
      <div class="stats ${data.rows.some((row) => inDoubt(health, row.cluster, "kueue")) ? "old" : ""}">
        <${Stat} label="Running" value=${number(data.running)} note="admitted Workloads" />
        <${Stat} label="Waiting" value=${number(data.waiting)} note="for quota" color=${data.waiting > 0 && "amber"} />
        <${Stat} label="Full queues" value="${number(data.full)} of ${number(data.page.total)}" note="at or over a nominal quota" />
        ${pools.data?.page.total > 0 && html`
          <${Stat} label="Claims waiting" value=${number(pools.data.waiting)} note="in ${count(pools.data.page.total, "pool")}" color=${pools.data.waiting > 0 && "amber"} />`}
      </div>
      ${server.past && !filter && html`<${Timeline} place=${place} kind="queue" height=${130} />`}
      ${cards("queue", "kueue", moreQueues)(data)}`}
    <//>
    <${Answer} of=${pools} quiet=${!queues.data || queues.error}>${cards("pool", "capsule", morePools)}<//>
    <${Answer} of=${experiments} quiet=${!queues.data || queues.error}>${({ rows, page }) => rows.length > 0 && html`
      <${Panel} id="experiments" title="Experiments" note="by status">
        <${Table} label="Experiments" columns=${experimentColumns(rows, health)} rows=${rows} />
        ${moreExperiments(rows.length, page.total)}
      <//>`}
    <//>
    ${[queues, pools, experiments].every(({ data }) => data?.page.total === 0) && html`
      <${Empty}>
        ${filter ? "No queue, pool or experiment matches the filter." : "There are no queues, pools or experiments to show for this moment."}
        ${" "}${server.live && html`Other series are in <a href=${to("tables", { filter })}>the tables</a>. `}
        <a href=${to("health")}>Health</a> says what is being watched.
      <//>`}`;
}

function Card({ row, kind, linked, stale }) {
  const { cluster, name, cohort, uses } = row;
  return html`
    <article class="card ${stale ? "old" : ""}">
      <header>
        <h3>${linked ? html`<a href=${to("queue", { kind, cluster, name })}>${name}</a>` : name}</h3>
        <small>${[cluster, cohort].filter(Boolean).join(" · ")}</small>
      </header>
      <p class="badges">${stale && html`<${Badge} word="stale" />`}<${Counts} row=${row} kind=${kind} /></p>
      ${uses.slice(0, BARS).map((use) => html`<${Meter} use=${use} />`)}
      ${uses.length > BARS && html`
        <details><summary class="dim">${uses.length - BARS} more, less full</summary>${uses.slice(BARS).map((use) => html`<${Meter} use=${use} />`)}</details>`}
    </article>`;
}

export const Counts = ({ row, kind }) => html`
  ${row.trouble && html`<${Badge} word=${row.trouble}>${row.trouble === "inactive" ? "held or inactive" : row.trouble}<//>`}
  ${kind === "queue" && html`<${Badge} word="">${number(row.running)} running<//>`}
  ${["starting", "waiting"].map((word) => row[word] > 0 && html`<${Badge} word=${word}>${number(row[word])} ${word}<//>`)}`;

/** Past the quota, the bar stands for all that is reserved, and the part that is borrowed has its own colour. */
export function Meter({ use: { resource, flavor, reserved, quota } }) {
  const share = reserved ? reserved / quota : 0;
  const width = (part) => ({ width: `${(100 * part) / (Math.max(reserved, quota) || 1)}%` });
  const color = share > 1 ? "purple" : share >= 0.9 ? "amber" : "blue";
  return html`
    <div class="meter">
      <span>${resource} <span class="dim">${flavor}</span></span>
      <span class="figure"><span class="dim">${fraction(reserved, quota, resource)}</span> <b class=${share >= 0.9 && color}>${percent(share)}</b></span>
      <div class="track">
        <i class=${share >= 0.9 ? "amber" : "blue"} style=${width(Math.min(reserved, quota))} />
        ${share > 1 && html`<i class="purple" title="Borrowed" style=${width(reserved - quota)} />`}
      </div>
    </div>`;
}

function experimentColumns(rows, health) {
  const total = (row) => Object.values(row.statuses).reduce((a, b) => a + b);
  const most = Math.max(...rows.map(total));
  return [
    ["Namespace", (row) => html`${row.namespace} <span class="dim">${row.cluster}</span> ${inDoubt(health, row.cluster, "katib") && html`<${Badge} word="stale" />`}`],
    ["Status", (row) => html`<span class="badges">${Object.entries(row.statuses).map(([word, count]) => html`<${Badge} word=${word}>${number(count)} ${word.toLowerCase()}<//>`)}</span>`],
    ["", (row) => html`<div class="track">${Object.entries(row.statuses).map(([word, count]) => html`<i class=${tone(word)} style=${{ width: `${(100 * count) / most}%` }} />`)}</div>`, "wide"],
  ];
}
