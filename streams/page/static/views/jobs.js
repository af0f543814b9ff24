// Finding a job.
import { useApi } from "../api.js";
import { duration, moment } from "../format.js";
import { period, to, withChanged } from "../location.js";
import { Answer, Badge, Choice, Csv, Empty, Findings, Heading, Search, Table, useMore } from "../parts.js";
import { html } from "../ui.js";
import { amounts } from "./queue.js";

const OUTCOMES = ["waiting", "running", "succeeded", "failed", "preempted", "evicted", "deleted"];

export function Jobs({ place }) {
  const { search = "", outcome = "", queue, namespace, cluster } = place;
  const [size, more] = useMore(50);
  const name = search.trim();
  // Whoever knows a job's name need not know when it ran.
  const parameters = { name: name.split("/").at(-1), outcomes: outcome, queue, namespace, cluster, ...(!name && period(place)) };
  const nameOf = (row) => (row.owner_name ? `${row.owner_kind}/${row.owner_name}` : `Workload/${row.name}`);
  const columns = [
    ["Job", (row) => html`<a href=${to("job", { name: nameOf(row), namespace: row.namespace, cluster: row.cluster })}>${nameOf(row)}</a> ${row.attempt > 1 && html`<span class="dim">attempt ${row.attempt}</span>`}`],
    ["Namespace", (row) => html`<a class="plain" href=${withChanged({ namespace: row.namespace })}>${row.namespace}</a>`],
    ["Queue", (row) => html`<a class="plain" href=${to("queue", { name: row.cluster_queue, cluster: row.cluster })}>${row.cluster_queue}</a>`],
    ["Outcome", (row) => html`<${Badge} word=${row.outcome} />`],
    ["Queued", (row) => moment(row.queued_at)],
    ["Waited", (row) => duration(row.waited), "figure"],
    ["Ran", (row) => duration(row.ran), "figure"],
    ["Resources", (row) => amounts(Object.fromEntries(row.resources.split(" ").filter(Boolean).map((each) => each.split("=")))), "dim"],
  ];
  const story = (kind) => html`<a href=${to("job", { name: kind ? `${kind}/${name}` : name, namespace, cluster })}>${kind ?? name}</a>`;
  return html`
    <${Heading} title="Jobs" note="Each attempt, the newest first${name ? ", from the whole store" : ""}.">
      <${Search} name="search" placeholder="Find a job by its name" />
      <${Choice} name="outcome" label="Outcome" value=${outcome} options=${[["", "Any"], ...OUTCOMES.map((each) => [each, each])]} />
      <${Csv} path="jobs" parameters=${parameters} />
    <//>
    <${Narrowed} place=${place} names=${["namespace", "queue", "cluster"]} />
    <${Answer} of=${useApi("jobs", { ...parameters, limit: size, page_size: size })}>${({ rows, findings }) => html`
      <${Findings} answer=${{ findings }} />
      ${rows.length ? html`
        <div class="panel" id="jobs">
          <${Table} label="Jobs" columns=${columns} rows=${rows.toReversed()} />
          ${more(rows.length, rows.length === size ? Infinity : 0)}
        </div>`
      : name ? html`<${Empty}>No job has that in its name. Look for ${name.includes("/") ? story() : html`an ${story("Experiment")} or a ${story("ResourcePoolClaim")} of that name`}.<//>`
      : html`<${Empty}>No job waited or ran in this time. Choose a longer one, or type a job's name.<//>`}`}
    <//>`;
}

/** The parameters that a link has added, each with a way to drop it. */
export const Narrowed = ({ place, names }) => names.some((name) => place[name]) && html`
  <p class="badges">
    ${names.filter((name) => place[name]).map((name) => html`
      <a class="badge blue" href=${withChanged({ [name]: null })} title="Show all">${name}: ${place[name]} ✕</a>`)}
  </p>`;
