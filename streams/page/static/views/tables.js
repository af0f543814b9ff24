// The series at /metrics: an index of the families, and a table of each.
import { useApi } from "../api.js";
import { amount, isBytes, moment, number } from "../format.js";
import { withChanged } from "../location.js";
import { Answer, Badge, Empty, Heading, Panel, Search, Table, useMore } from "../parts.js";
import { html } from "../ui.js";

export const Tables = ({ place }) => html`
  <${Heading} title=${place.name ?? "Tables"}
    note=${place.name ? html`<a href=${withChanged({ name: null })}>All tables</a>` : "Every family that /metrics serves now."}>
    <${Search} name="filter" placeholder=${'Words, label=value or name{label="value"}'} />
  <//>
  <${place.name ? Family : Index} place=${place} />`;

function Index({ place: { filter } }) {
  const [size, more] = useMore(300);
  const columns = [
    ["Family", (row) => html`<a href=${withChanged({ name: row.name })}>${row.name}</a>`, "mono"],
    ["Series", (row) => number(row.series), "figure"],
    ["Type", (row) => row.type, "dim"],
    ["Meaning", (row) => row.help, "dim prose"],
  ];
  const groups = (rows) => [...Map.groupBy(rows, (row) => row.name.split("_")[0])];
  return html`
    <${Answer} of=${useApi("live/families", { filter, page_size: size })}>${({ rows, page }) => html`
      ${!rows.length && html`<${Empty}>${filter ? "No series matches the filter. A word matches where a name or a label's value starts." : "There are no series yet."}<//>`}
      ${groups(rows).map(([group, families]) => html`
        <details class="panel index" key=${group} open=${Boolean(filter)}>
          <summary><h2>${group} <small>${number(families.length)} ${families.length > 1 ? "families" : "family"}, ${number(families.reduce((sum, each) => sum + each.series, 0))} series</small></h2></summary>
          <${Table} label=${group} columns=${columns} rows=${families} />
        </details>`)}
      ${more(rows.length, page.total)}`}
    <//>`;
}

function Family({ place: { name, filter } }) {
  const [size, more] = useMore(100);
  return html`
    <${Answer} of=${useApi("live/series", { name, filter, page_size: size })}>${({ help, type, matching, rows }) => html`
      <${Panel} id="series" title=${help} controls=${html`<${Badge} word=${type} />`}>
        ${rows.length ? html`<${Table} label=${name} columns=${columnsOf(name, type, rows)} rows=${rows} />` : html`<${Empty}>No series matches the filter.<//>`}
        ${more(rows.length, matching)}
      <//>`}
    <//>`;
}

function columnsOf(name, type, rows) {
  const labels = [...new Set(rows.flatMap((row) => Object.keys(row.labels)))].sort();
  const meaning = ({ labels, value }) =>
    /_timestamp(_seconds)?$/.test(name) && value > 0 ? moment(value * 1000, { seconds: true })
    : isBytes(`${name} ${labels.resource}`) && value >= 1024 && !name.includes("seconds") ? amount(value, "bytes") : "";
  return [
    ...labels.map((label) => [label, (row) => row.labels[label]]),
    rows.some(meaning) && ["", meaning, "figure dim"],
    type === "histogram" && ["count", (row) => row.count, "figure mono"],
    [type === "histogram" ? "sum" : "value", (row) => row.value, "figure mono"],
  ].filter(Boolean);
}
