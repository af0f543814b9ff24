// One queue or pool: its past, who holds its quota, and who waits.
import { useApi } from "../api.js";
import { amount, duration, moment, number } from "../format.js";
import { instant, to } from "../location.js";
import { Answer, Badge, Empty, Heading, Panel, Table, useMore } from "../parts.js";
import { html } from "../ui.js";
import { inDoubt } from "./health.js";
import { Counts, Meter } from "./overview.js";
import { Timeline, byInterest } from "./timeline.js";

export const amounts = (resources) =>
  Object.keys(resources).sort(byInterest)
    .map((name) => `${amount(resources[name], name)} ${name.split("/").at(-1).replace("requests.", "")}`).join(", ");

export function Queue({ place, server }) {
  const { kind = "queue", name, cluster = "" } = place;
  const [size, more] = useMore(200);
  const members = useApi("members", { kind, name, cluster, at: place.to, page_size: size });
  const at = place.to ? instant(place.to) : server.health.past.data?.until;
  const stale = !place.to && inDoubt(server.health.past, cluster, kind === "pool" ? "capsule" : "kueue");
  const cohort = members.data?.queue.cohort;
  const about = [kind === "pool" ? "ResourcePool" : "ClusterQueue", cohort && `cohort ${cohort}`, cluster && `cluster ${cluster}`];
  const who = (row) =>
    row.name ? html`<a href=${to("job", { name: row.name, namespace: row.namespace, cluster })}>${row.name}</a> <span class="dim">${row.namespace}</span>`
    : row.namespace || html`<span class="dim">${kind === "pool" ? "other teams" : "another team's job"}</span>`;
  const columns = (waiting) => [
    [kind === "queue" ? "Job" : waiting ? "Claim" : "Namespace", (row) => html`${who(row)} ${row.state === "starting" && html`<${Badge} word="starting" />`}`],
    [waiting ? "Asks for" : "Holds", (row) => amounts(row.resources)],
    kind === "queue" && ["Priority", (row) => number(row.priority), "figure"],
    kind === "queue" && ["For", (row) => duration(row.since && at && (at - row.since) / 1000), "figure"],
    waiting && ["Why", (row) => html`${row.reason} <span class="dim">${row.message}</span>`, "prose"],
  ].filter(Boolean);
  const list = (id, title, note, rows, none) => html`
    <${Panel} id=${id} title=${title} note=${note}>
      ${rows.length ? html`<${Table} label=${title} columns=${columns(id === "waiting")} rows=${rows} />` : html`<${Empty}>${none}<//>`}
    <//>`;
  return html`
    <${Heading} title=${name} note=${about.filter(Boolean).join(" · ")}>
      ${kind === "queue" && html`<a href=${to("jobs", { queue: name, cluster })}>All its jobs</a>`}
    <//>
    <${Answer} of=${members}>${({ queue }) => html`
      <div class=${stale && "old"}>
        <${Panel} title=${at ? `As of ${moment(at, { seconds: true })}` : "Quota"}
          controls=${html`<span class="badges">${stale && html`<${Badge} word="stale" />`}<${Counts} row=${queue} kind=${kind} /></span>`}>
          <div class="meters">${queue.uses.map((use) => html`<${Meter} use=${use} />`)}</div>
        <//>
      </div>`}
    <//>
    <${Timeline} place=${place} kind=${kind} name=${name} cluster=${cluster} height=${170} />
    <${Answer} of=${members} quiet>${({ queue, rows, page }) => html`
      <div class="answer ${stale ? "old" : ""}">
        ${list("waiting", "Who waits", kind === "queue" && "by priority and age", rows.filter((row) => row.state === "waiting"), queue.waiting ? "Show more to see them." : "Nothing waits.")}
        ${list("holding", kind === "pool" ? "Who has grants" : "Who runs", "", rows.filter((row) => row.state !== "waiting"), "Nothing holds quota.")}
        ${more(rows.length, page.total)}
      </div>`}
    <//>`;
}
