// The frame around every view: who is signed in, the menu, the time control, and what is down.
import { signIn, token, useApi } from "./api.js";
import { clock, sentence } from "./format.js";
import { to, useLocation } from "./location.js";
import { Empty, Heading, Notice } from "./parts.js";
import { TimeControl } from "./time.js";
import { html, render, useEffect, useState } from "./ui.js";
import { Cost } from "./views/cost.js";
import { Health, problemsOf } from "./views/health.js";
import { Job } from "./views/job.js";
import { Jobs } from "./views/jobs.js";
import { Overview } from "./views/overview.js";
import { Queue } from "./views/queue.js";
import { SignIn } from "./views/sign-in.js";
import { Tables } from "./views/tables.js";
import { Waits } from "./views/waits.js";

// `needs` names the field of /status that must be true. `under` is the entry of the menu that leads to the view.
const VIEWS = {
  "": { title: "Overview", View: Overview, timed: true, icon: "M3 3h6v6H3zM13 3h6v6h-6zM3 13h6v6H3zM13 13h6v6h-6z" },
  queue: { title: "Queue", View: Queue, timed: true, needs: "past", under: "" },
  jobs: { title: "Jobs", View: Jobs, timed: true, needs: "past", icon: "M3 5h9M7 11h12M5 17h9" },
  job: { title: "Job", View: Job, needs: "past", under: "jobs" },
  cost: { title: "Cost", View: Cost, timed: true, needs: "past", icon: "M5 19v-7M11 19V3M17 19V8" },
  waits: { title: "Waits", View: Waits, timed: true, needs: "past", icon: "M11 3a8 8 0 100 16 8 8 0 000-16zM11 7v4l3 2" },
  health: { title: "Health", View: Health, icon: "M2 11h4l3-7 4 14 3-7h4" },
  tables: { title: "Tables", View: Tables, needs: "live", icon: "M3 4h16v14H3zM3 9h16M9 9v9" },
};
const MISSING = {
  past: "This address has no store, so it knows only the present. Open the page of `kubefold archive`, or of `kubefold run`.",
  live: "The raw tables need the operator's token, and a worker: open a worker's page, or give `kubefold archive` its --worker-url.",
};

function App() {
  const place = useLocation();
  const status = useApi("status");
  const live = useApi(status.data?.live && "live/health");
  const past = useApi(status.data?.past && "health");
  useEverySecond();
  const name = place.view ?? "";
  const { title = "Not found", View, timed, needs, under = name } = Object.hasOwn(VIEWS, name) ? VIEWS[name] : {};
  useEffect(() => void (document.title = `${place.name ?? title} · kubefold`), [place]);
  if (status.error?.status === 401) return html`<${SignIn} />`;

  const server = { ...status.data, health: { live, past } };
  const problems = status.error ? [status.error.message] : problemsOf(server.health);
  const offered = ({ needs }) => !needs || server[needs];
  const updated = Math.min(...[status.time, live.time, past.time].filter(Boolean));
  const well = !problems.length && !status.overdue;
  return html`
    <a class="skip" href="#main">Skip to the content</a>
    <nav aria-label="Views">
      <a class="logo" href=${to("")}><img src="static/logo.svg" alt="" />kubefold</a>
      ${Object.entries(VIEWS).filter(([, each]) => each.icon && offered(each)).map(([view, each]) => html`
        <a class="entry" href=${to(view)} aria-current=${view === under && "page"}>
          <svg viewBox="0 0 22 22" aria-hidden="true"><path d=${each.icon} /></svg>${each.title}
        </a>`)}
      <footer>
        ${server.user && html`<p class="user" title=${server.user}>${server.user.replace("system:serviceaccount:", "")}</p>`}
        ${token() && html`<button onClick=${() => signIn(null)}>Sign out</button>`}
        <a href="api/v1/openapi.json">API</a>
      </footer>
    </nav>
    <div class="bar">
      <a id="freshness" class="badge ${well ? "green" : "red"}" href=${to("health")} hidden=${!status.time && !status.error}>
        <i class="dot" />${well ? "Current" : "Not current"}${status.time && html`<span><small>updated </small>${clock(updated)}</span>`}
      </a>
      ${server.past && timed && html`<${TimeControl} place=${place} />`}
    </div>
    <main id="main">
      <div id="problems">${problems.map((each) => html`<${Notice} color="red">${sentence(each)}<//>`)}</div>
      ${server.namespaces?.length === 0 && html`
        <${Notice}>The cluster lets you list Workloads in no namespace. Ask its administrators for a role that does.<//>`}
      ${status.data && (View && offered({ needs })
        ? html`<${View} key=${`${name} ${place.name}`} place=${place} server=${server} />`
        : html`<${Heading} title=${title} /><${Empty}>${MISSING[needs] ?? "There is no such view. Choose one from the menu."}<//>`)}
    </main>`;
}

/** Ages are drawn anew even when no answer comes. */
function useEverySecond() {
  const [, setNow] = useState();
  useEffect(() => void setInterval(() => setNow(Date.now()), 1000), []);
}

addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box && !event.target.matches("input, select")) {
    event.preventDefault();
    box.focus();
  }
});

render(html`<${App} />`, document.body.appendChild(document.createElement("div")));
