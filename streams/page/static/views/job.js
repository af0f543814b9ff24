// One job: its attempts on a timeline, the story that `kubefold why` tells, and its changes.
import { useApi } from "../api.js";
import { duration, hours, moment, number, withLocalTimes } from "../format.js";
import { to } from "../location.js";
import { Answer, Badge, Empty, Heading, Panel, Stat, tone, useMore } from "../parts.js";
import { html } from "../ui.js";
import { byInterest } from "./timeline.js";

export function Job({ place: { name, namespace, cluster } }) {
  const story = useApi("why", { name, namespace, cluster });
  const workload = story.data?.workloads.at(-1);
  const [claim, experiment] = [story.data?.claims.at(-1), story.data?.experiments.at(-1)];
  const subject = workload ?? claim ?? experiment;
  const object = workload ? `workload/${workload.name}` : claim ? `resourcepoolclaim/${claim.name}` : `experiment/${experiment?.experiment.name}`;
  const last = workload?.attempts.at(-1);
  const outcome = last?.outcome ?? claim?.state ?? experiment?.experiment.outcome;
  const queue = last?.cluster_queue ?? claim?.pool;
  return html`
    <${Heading} title=${html`${name} ${outcome && html`<${Badge} word=${outcome} />`}`}
      note=${html`
        ${subject?.namespace ?? namespace}${subject?.cluster && ` · cluster ${subject.cluster}`}
        ${queue && html` · <a href=${to("queue", { kind: claim && "pool", name: queue, cluster: subject.cluster })}>${claim ? "pool" : "queue"} ${queue}</a>`}`} />
    <${Answer} of=${story}>${({ workloads, experiments, text }) => html`
      ${workload && html`<${Totals} story=${workload} />`}
      ${workloads.map((each) => html`<${Lanes} title="Attempts" note="Workload ${each.name}" asOf=${each.as_of} lanes=${each.attempts.map(attemptLane)} />`)}
      ${experiments.map((each) => html`<${Lanes} title="Trials" asOf=${each.as_of} lanes=${each.trials.map(trialLane)} />`)}
      <${Story} text=${text} workloads=${workloads} />`}
    <//>
    ${subject && html`<${Changes} name=${object} namespace=${subject.namespace} cluster=${subject.cluster} />`}
    ${story.error?.status === 400 && html`<${Empty}><a href=${to("jobs", { search: name?.split("/").at(-1) })}>Search the jobs</a> for a part of the name.<//>`}`;
}

function Totals({ story: { attempts, hours: used } }) {
  const sum = (rows, field) => rows.reduce((total, each) => total + (each[field] ?? 0), 0);
  const [resource] = used.map((each) => each.resource).sort(byInterest);
  const ofIt = used.filter((each) => each.resource === resource);
  const unknown = attempts.some((each) => each.waited_seconds == null);
  return html`
    <div class="stats">
      <${Stat} label="Waited" value=${duration(sum(attempts, "waited_seconds"))} note=${unknown ? "and more that the log does not show" : `in ${number(attempts.length)} ${attempts.length > 1 ? "attempts" : "attempt"}`} />
      <${Stat} label="Ran" value=${duration(sum(attempts, "ran_seconds"))} />
      ${resource && html`
        <${Stat} label="Used" value=${hours(sum(ofIt, "used"), resource)} note=${resource} />
        <${Stat} label="Lost" value=${hours(sum(ofIt, "lost"), resource)} note="to failure, preemption or eviction" color=${sum(ofIt, "lost") > 0 && "red"} />`}
    </div>`;
}

// A lane is a label and its spans, each [word, start, end]. One without a start is left out.
const attemptLane = (each) => [
  `Attempt ${each.attempt}`,
  ["waiting", each.queued_at, each.reserved_at ?? each.ended_at],
  each.reserved_at !== each.admitted_at && ["starting", each.reserved_at, each.admitted_at ?? each.ended_at],
  [each.outcome, each.admitted_at, each.ended_at],
];
const trialLane = (each) => [each.name.split("-").at(-1), [each.outcome, each.started_at, each.ended_at]];

function Lanes({ title, note, asOf, lanes }) {
  const timed = lanes.map(([label, ...spans]) => [
    label,
    spans.filter((span) => span && span[1]).map(([word, start, end]) => [word, Date.parse(start), Date.parse(end ?? asOf)]),
  ]);
  const times = timed.flatMap(([, spans]) => spans.flatMap((span) => span.slice(1)));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const share = (length) => `${(100 * length) / (last - first || 1)}%`;
  return times.length > 0 && html`
    <${Panel} title=${title} note=${note}>
      ${timed.map(([label, spans]) => html`
        <div class="attempt"><span class="dim">${label}</span>
          <div class="lane">${spans.map(([word, start, end]) => {
            const text = `${word} · ${duration((end - start) / 1000)}`;
            return html`<i class=${tone(word)} title="${text}, from ${moment(start)}" style=${{ left: share(start - first), width: share(end - start) }}>${text}</i>`;
          })}</div>
        </div>`)}
      <div class="attempt"><div class="ends dim"><span>${moment(first)}</span><span>${moment(last)}</span></div></div>
    <//>`;
}

/** The command's own sentences, with local times, and with links to the jobs that they name. */
function Story({ text, workloads }) {
  const attempts = workloads.flatMap((each) => each.attempts.map((attempt) => ({ ...attempt, cluster: each.cluster })));
  const links = new Map(attempts.flatMap(({ cluster, holders, admitted_before: before, ahead, preempted_by: by }) =>
    [holders?.first, before?.first, ahead?.first, by].flat().filter((job) => job?.name).map(({ namespace, name }) =>
      [`${namespace}/${name.split("/")[1]}`, to("job", { name, namespace, cluster })])));
  const worded = (line) => withLocalTimes(line).split(/([\w.-]+\/[\w.-]*\w)/)
    .map((part) => (links.has(part) ? html`<a href=${links.get(part)}>${part}</a>` : part));
  const blocks = text.join("\n").split("\n\n").map((block) => block.split("\n"));
  const outcomes = attempts.map((each) => each.outcome);
  return html`
    <${Panel} id="story" title="What happened" note="as kubefold why tells it">
      <ol class="story">${blocks.map(([head, ...lines]) => head.startsWith("trial ")
        ? html`<li><pre>${[head, ...lines].join("\n")}</pre></li>`
        : html`<li class=${head.startsWith("Attempt ") && tone(outcomes.shift() ?? "")}>
            <strong>${worded(head)}</strong>${lines.map((line) => html`<p class=${line.startsWith("    ") && "detail dim"}>${worded(line)}</p>`)}
          </li>`)}
      </ol>
    <//>`;
}

function Changes({ name, namespace, cluster }) {
  const [size, more] = useMore(100);
  return html`
    <${Answer} of=${useApi("history", { name, namespace, cluster, page_size: size })}>${({ rows, page }) => html`
      <${Panel} id="changes" title="Changes" note=${name}>
        ${rows.map((row) => html`
          <details class="change">
            <summary><span class="dim">${moment(row.time, { seconds: true })}</span> <b>${row.type.toLowerCase()}</b> <span class="dim">${row.note || `${row.differences.length} ${row.differences.length === 1 ? "field" : "fields"}`}</span></summary>
            <pre>${row.differences.map((line) => html`<span class=${{ "+": "green", "-": "red" }[line[0]]}>${line}${"\n"}</span>`)}</pre>
          </details>`)}
        ${more(rows.length, page.total)}
      <//>`}
    <//>`;
}
