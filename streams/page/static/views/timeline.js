// Use against quota, and the number waiting, over the chosen time.
import { useApi } from "../api.js";
import { Chart } from "../chart.js";
import { amount, duration, isBytes, number } from "../format.js";
import { period } from "../location.js";
import { Answer, Empty, Findings, Panel } from "../parts.js";
import { html } from "../ui.js";

/** Devices first, since they are what is scarce. */
export const byInterest = (a, b) => b.includes("/") - a.includes("/") || isBytes(a) - isBytes(b) || a.localeCompare(b);

/** Without a `name` it draws the sum of all queues, for their scarcest resource. */
export function Timeline({ place, kind, name, cluster, height }) {
  return html`
    <${Answer} of=${useApi("timeline", { kind, name, cluster, ...period(place) })}>${(answer) => {
      const { times, waiting, step_seconds: step } = answer;
      const [first, ...others] = answer.resources.toSorted((a, b) => byInterest(a.resource, b.resource));
      const use = ({ flavor, resource, reserved, quota }) => html`
        <${Panel} title=${resource} note=${name ? flavor : "in all queues"}>
          <${Chart} label="Use of ${resource} against quota" times=${times} height=${height}
            unit=${isBytes(resource) && "bytes"} format=${(value) => amount(value, resource)}
            series=${[
              { label: kind === "pool" ? "Granted" : "Reserved", values: reserved, color: "blue", filled: true },
              { label: kind === "pool" ? "Limit" : "Nominal quota", values: quota, color: "grey", dashed: true },
            ]} />
        <//>`;
      if (!times.length) return html`<${Empty}>The log has nothing of this time. Choose another above.<//>`;
      return html`
        <${Findings} answer=${answer} />
        <div class="columns">
          ${first && use(first)}
          ${waiting.length > 0 && html`
            <${Panel} title="Waiting" note="mean of each ${duration(step)}">
              <${Chart} label="Workloads waiting" times=${times} height=${height} format=${number}
                series=${[{ label: "Workloads that wait for quota", values: waiting, color: "amber", filled: true }]} />
            <//>`}
          ${name && others.map(use)}
        </div>`;
    }}<//>`;
}
