// What the views of cost and of waits share: the choice of groups and periods.
import { zone } from "../format.js";
import { period, to } from "../location.js";
import { Choice } from "../parts.js";
import { html } from "../ui.js";

export const GROUPS = [
  ["cluster_queue", "Queue"], ["namespace", "Namespace"], ["tenant", "Capsule tenant"], ["cohort", "Cohort"],
  ["priority_class", "Priority class"], ["label:team", "Label: team"], ["namespace_label:team", "Namespace label: team"],
];
const STEPS = [["day", "Day"], ["week", "Week"], ["month", "Month"]];

export function reportOf(place) {
  const { by = "cluster_queue", step = "day", namespace, cluster } = place;
  return { by, step, namespace, cluster, timezone: zone, ...period(place) };
}

export const ReportChoices = ({ report: { by, step }, groups = GROUPS }) => html`
  <${Choice} name="by" label="By" value=${by} options=${groups} />
  <${Choice} name="step" label="Per" value=${step} options=${STEPS} />`;

export const groupTitle = (by) => GROUPS.find(([each]) => each === by)?.[1] ?? by;

/** Names a row's group, with its cluster if the rows have several. */
export function namer(rows, by) {
  const several = new Set(rows.map((row) => row.cluster)).size > 1;
  return (row) => (row[by] || "(none)") + (several ? ` · ${row.cluster}` : "");
}

export function groupLink(row, by, text) {
  const { cluster, [by]: name } = row;
  const url = { cluster_queue: to("queue", { name, cluster }), pool: to("queue", { kind: "pool", name, cluster }), namespace: to("jobs", { namespace: name, cluster }) }[by];
  return url && name ? html`<a href=${url}>${text}</a>` : text;
}

/** The first day of every period from the rows' first to their last, also of those without a row. */
export function periodsOf(rows, step) {
  const days = rows.map((row) => row.period).sort();
  const periods = [];
  for (const day = new Date(days[0]); day <= new Date(days.at(-1)); ) {
    periods.push(day.toISOString().slice(0, 10));
    if (step === "month") day.setUTCMonth(day.getUTCMonth() + 1);
    else day.setUTCDate(day.getUTCDate() + (step === "week" ? 7 : 1));
  }
  return { periods, times: periods.map((each) => Date.parse(`${each}T00:00`)) };
}
