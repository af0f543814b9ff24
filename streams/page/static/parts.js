// The pieces that views are made of.
import { downloadCsv } from "./api.js";
import { clock, number, sentence, withLocalTimes } from "./format.js";
import { go, here, withChanged } from "./location.js";
import { html, useEffect, useRef, useState } from "./ui.js";

const TONES = {
  running: "blue", succeeded: "green", current: "green", waiting: "amber", starting: "amber", preempted: "purple",
  evicted: "purple", failed: "red", inactive: "red", exhausted: "red", stale: "red", forbidden: "red",
  unreachable: "red", stopped: "red", unsupported: "red", silent: "red",
};
const MAX_ROWS = 10_000;

export const tone = (word) => TONES[word.toLowerCase()] ?? "grey";
export const Badge = ({ word, children }) => html`<span class="badge ${tone(word)}">${children ?? word}</span>`;
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;
export const Notice = ({ color = "amber", children }) => html`<p class="notice ${color}" role="status">${children}</p>`;

export const Heading = ({ title, note, children }) => html`
  <header class="heading">
    <div><h1>${title}</h1>${note && html`<p class="dim">${note}</p>`}</div>
    <div class="controls">${children}</div>
  </header>`;

export const Panel = ({ id, title, note, controls, children }) => html`
  <section class="panel" id=${id}>
    <header><h2>${title} ${note && html`<small>${note}</small>`}</h2>${controls}</header>
    ${children}
  </section>`;

export const Stat = ({ label, value, note, color }) => html`
  <div class="stat"><span class="dim">${label}</span><strong class=${color}>${value}</strong><small>${note}</small></div>`;

/** Draws an answer with the function that is its child. One that could not be renewed is greyed, and says so. */
export function Answer({ of: { data, error, time, busy, overdue }, quiet, children }) {
  const old = data && (error || (overdue && !busy));
  const why = error ? sentence(error.message) : "Waiting for a newer answer.";
  return html`
    ${(old || error) && !quiet && html`<${Notice} color="red">${why} ${old && `What follows is from ${clock(time)}.`}<//>`}
    ${data ? html`<div class="answer ${old ? "old" : ""}" aria-busy=${busy}>${children(data)}</div>`
           : !error && !quiet && html`<div class="loading" role="status" aria-label="Loading" />`}`;
}

/** What an answer says of its own limits: gaps in the log, and things that have no price. */
export function Findings({ answer: { findings = [], notes = [] } }) {
  const all = [...findings.map((each) => `Incomplete: ${each}`), ...notes].map(withLocalTimes).map(sentence);
  return all.length > 0 && html`
    <details class="notice ${findings.length ? "amber" : "grey"}">
      <summary>${all[0]} ${all.length > 1 && html`<span class="dim">(${all.length - 1} more)</span>`}</summary>
      ${all.slice(1).map((each) => html`<p>${each}</p>`)}
    </details>`;
}

/** Each column is [heading, row => cell, class]. */
export const Table = ({ label, columns, rows }) => html`
  <div class="scroller" tabindex="0" role="region" aria-label=${label}>
    <table>
      <thead><tr>${columns.map(([heading, , style]) => html`<th class=${style?.includes("figure") && "figure"}>${heading}</th>`)}</tr></thead>
      <tbody>
        ${rows.map((row) => html`<tr>${columns.map(([, cell, style]) => html`<td class=${style}>${cell(row)}</td>`)}</tr>`)}
      </tbody>
    </table>
  </div>`;

/** How many rows to ask for, and the line under them that offers more. */
export function useMore(first) {
  const [size, setSize] = useState(first);
  const more = (shown, total) => total > shown && html`
    <p class="more dim">
      ${`Showing ${number(shown)}${Number.isFinite(total) ? ` of ${number(total)}` : ""}. `}
      ${size < MAX_ROWS ? html`<button onClick=${() => setSize(Math.min(size * 4, MAX_ROWS))}>Show more</button>`
                        : "Narrow the question to see the others."}
    </p>`;
  return [size, more];
}

/** A text box that is kept in the URL. The key "/" leads to it. */
export function Search({ name, placeholder }) {
  const box = useRef();
  const timer = useRef();
  const value = here()[name] ?? "";
  useEffect(() => void (box.current.value = value), [value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const typed = () => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => go(withChanged({ [name]: box.current.value }), { replace: true }), 200);
  };
  return html`
    <label class="search">
      <input ref=${box} type="search" maxlength="500" spellcheck=${false} aria-label=${placeholder}
        placeholder=${placeholder} onInput=${typed} /><kbd>/</kbd>
    </label>`;
}

/** A choice that is kept in the URL. `options` has [value, text] pairs. */
export function Choice({ name, label, value, options }) {
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return html`
    <label class="choice"><span class="dim">${label}</span>
      <select name=${name} onChange=${(event) => go(withChanged({ [name]: event.target.value }))}>
        ${all.map(([each, text]) => html`<option value=${each} selected=${each === value}>${text}</option>`)}
      </select>
    </label>`;
}

export function Csv({ path, parameters }) {
  const [error, setError] = useState();
  const download = () => downloadCsv(path, parameters).then(() => setError(), setError);
  return html`${error && html`<span class="red">${sentence(error.message)}</span>`}<button class="csv" onClick=${download}>Download CSV</button>`;
}
