// All that a view shows is decided by the URL's query, so that any view can be shared.
import { useEffect, useState } from "./ui.js";

const SPANS = { m: 60e3, h: 3600e3, d: 86400e3 };
export const DEFAULT_FROM = "7d";

export const here = () => Object.fromEntries(new URLSearchParams(location.search));

export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return `?${new URLSearchParams(pairs.filter(([, value]) => value || value === 0))}`;
}

/** A link to another view, over the same time. */
export const to = (view, parameters) => query({ view, ...parameters, from: here().from, to: here().to });

/** A link to this view, with some parameters changed. */
export const withChanged = (changes) => query({ ...here(), ...changes });

export function go(url, { replace = false } = {}) {
  const { view, name } = here();
  history[replace ? "replaceState" : "pushState"](null, "", url === "?" ? location.pathname : url);
  if (view !== here().view || name !== here().name) scrollTo(0, 0);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useLocation() {
  const [place, setPlace] = useState(here);
  useEffect(() => {
    addEventListener("popstate", () => setPlace(here()));
    addEventListener("click", (event) => {
      const url = event.target.closest("a")?.getAttribute("href");
      if (url?.startsWith("?") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
        event.preventDefault();
        go(url);
      }
    });
  }, []);
  return place;
}

/** Milliseconds since the epoch, from a date, "now", or how long ago, such as "7d". NaN if it is none of these. */
export function instant(text) {
  const [, count, unit] = /^(\d+)([mhd])$/.exec(text) ?? [];
  return unit ? Date.now() - count * SPANS[unit] : text === "now" ? Date.now() : Date.parse(text);
}

/** The chosen time, as the API names it. */
export const period = (place) => ({ since: place.from ?? DEFAULT_FROM, until: place.to });

export function zoom(from, until) {
  const written = (time) => new Date(time).toISOString().replace(/\.\d+/, "");
  go(withChanged({ from: written(from), to: until < Date.now() ? written(until) : null }));
}
