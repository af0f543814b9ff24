// The time control.
import { moment, zone } from "./format.js";
import { DEFAULT_FROM, instant, withChanged, zoom } from "./location.js";
import { html, useRef } from "./ui.js";

const RECENT = { "1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours", "7d": "Last 7 days", "14d": "Last 14 days", "30d": "Last 30 days" };

const firstOfMonth = (months) => new Date(new Date().getFullYear(), new Date().getMonth() + months).toISOString();
const forInput = (time) => (time ? new Date(time - new Date(time).getTimezoneOffset() * 60e3).toISOString().slice(0, 16) : "");

export function TimeControl({ place: { from = DEFAULT_FROM, to } }) {
  const menu = useRef();
  const [start, end] = [instant(from), instant(to ?? "now")];
  const presets = [
    ...Object.entries(RECENT).map(([each, text]) => [text, each, null]),
    ["This month", firstOfMonth(0), null],
    ["Last month", firstOfMonth(-1), firstOfMonth(0)],
  ];
  const chosen = presets.find((each) => each[1] === from && each[2] == to)?.[0];
  const shift = (direction) => {
    const by = Math.min((direction * (end - start)) / 2, Date.now() - end);
    zoom(start + by, end + by);
  };
  const fill = ({ newState, target }) => {
    const fields = target.querySelector("form").elements;
    if (newState === "open") [fields.from.value, fields.to.value] = [forInput(start), forInput(end)];
  };
  const apply = (event) => {
    event.preventDefault();
    const { from, to } = event.target.elements;
    zoom(...[Date.parse(from.value), Date.parse(to.value)].sort((a, b) => a - b));
    menu.current.hidePopover();
  };
  return html`
    <div class="time">
      <button aria-label="Earlier" onClick=${() => shift(-1)}>‹</button>
      <button popovertarget="times">${chosen ?? `${moment(start)} to ${to ? moment(end) : "now"}`}</button>
      <button aria-label="Later" disabled=${!to} onClick=${() => shift(1)}>›</button>
      <div id="times" popover="auto" ref=${menu} onbeforetoggle=${fill}>
        <div onClick=${() => menu.current.hidePopover()}>
          ${presets.map(([text, from, to]) => html`<a href=${withChanged({ from, to })} aria-current=${text === chosen}>${text}</a>`)}
        </div>
        <form onSubmit=${apply}>
          <label>From <input name="from" type="datetime-local" required /></label>
          <label>To <input name="to" type="datetime-local" required /></label>
          <button class="primary">Apply</button>
          <small>Times are in ${zone}.</small>
        </form>
      </div>
    </div>`;
}
