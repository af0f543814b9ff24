// How far the numbers can be trusted.
import { count, duration, moment, number } from "../format.js";
import { Answer, Badge, Empty, Heading, Panel, Stat, Table } from "../parts.js";
import { html } from "../ui.js";

const isTroubled = (source) => !["current", "absent", "retired", "ended"].includes(source.state);

/** A sentence for each thing that is down. */
export function problemsOf({ live, past }) {
  const problems = [live, past].flatMap(({ data, error }) => (error ? [error.message] : (data?.problems ?? [])));
  return [...new Set(problems)];
}

/** Whether what a health answer says leaves the numbers of one cluster and system in doubt. */
export const inDoubt = ({ data }, cluster, system) =>
  data?.troubled.some((each) => each[0] === cluster && each[1] === system);

export const Health = ({ server: { live, past, health } }) => html`
  <${Heading} title="Health" note="Where the numbers come from, and how current each source is." />
  ${live && html`
    <${Answer} of=${health.live} quiet>${(data) => html`
      <div class="stats">
        <${Stat} label="Sources current" value=${data.page.total ? `${data.current} of ${data.expected}` : "–"}
          color=${data.current < data.expected && "red"} />
        <${Stat} label="Kafka" value=${data.lag ? "Answers" : "No answer"} color=${!data.lag && "red"} />
        <${Stat} label="Not yet in the tables"
          value=${data.lag ? count(Object.values(data.lag).reduce((a, b) => a + b, 0), "record") : "Unknown"}
          note=${Object.entries(data.lag ?? {}).filter(([, lag]) => lag).map(([name, lag]) => `${name} ${number(lag)}`).join(", ")} />
      </div>
      <${Sources} id="sources" title="The present" note="what the worker serves at /metrics" data=${data} />`}
    <//>`}
  ${past && html`
    <${Answer} of=${health.past} quiet>${(data) => html`<${Sources} id="store" title="The past" note="what the store holds" data=${data} />`}<//>`}`;

function Sources({ data: { rows, page }, ...panel }) {
  const columns = [
    ["State", (row) => html`<${Badge} word=${row.state} />`],
    rows.some((row) => row.cluster) && ["Cluster", (row) => row.cluster],
    ["System", (row) => row.system],
    rows.some((row) => row.resource) && ["Resource", (row) => html`${row.resource} <span class="dim">${row.scope}</span>`],
    rows.some((row) => row.since) && ["From", (row) => moment(row.since)],
    ["Current up to", (row) => (row.until ? html`${moment(row.until, { seconds: true })} <span class=${isTroubled(row) ? "red" : "dim"}>${duration((Date.now() - row.until) / 1000)} ago</span>` : "–")],
    ["Gaps", (row) => number(row.gaps), "figure"],
  ];
  return html`
    <${Panel} ...${panel}>
      ${rows.length ? html`<${Table} label=${panel.title} columns=${columns.filter(Boolean)} rows=${rows} />`
        : html`<${Empty}>No source is known. Start <code>kubefold watch</code> for a cluster.<//>`}
      ${page.continue && html`<p class="more dim">Showing ${number(rows.length)} of ${number(page.total)}, those in trouble first.</p>`}
    <//>`;
}
