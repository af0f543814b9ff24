"use strict";
const REFRESH_MS = 3000;
const TYPING_MS = 150;
const PATIENCE_MS = 10000;
const box = document.querySelector("input");
let timer, latest;

function refreshIn(delay, typed = false) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delay, typed);
}

async function refresh(typed) {
  // Replacing the text would take a selection away before it can be copied.
  const selecting = document.activeElement !== box && !getSelection().isCollapsed;
  if (!typed && (document.hidden || selecting)) return refreshIn(REFRESH_MS);

  const query = box.value ? "?" + new URLSearchParams({ filter: box.value }) : "";
  if (query !== location.search) history.replaceState(null, "", location.pathname + query);
  const request = (latest = load(query));
  const page = await request;
  if (request !== latest) return;

  document.querySelector("#offline").hidden = Boolean(page);
  document.body.classList.toggle("offline", !page);
  for (const part of page ? ["#summary", "main"] : []) {
    document.querySelector(part).replaceWith(page.querySelector(part));
  }
  refreshIn(REFRESH_MS);
}

// Null if there is no answer, or one that is not this page, as from a proxy.
async function load(query) {
  try {
    const url = location.origin + location.pathname + query;
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return page.querySelector("#summary") ? page : null;
  } catch {
    return null;
  }
}

function filterChanged(event) {
  event.preventDefault();
  latest = null;
  refreshIn(TYPING_MS, true);
}

box.addEventListener("input", filterChanged);
box.form.addEventListener("submit", filterChanged);
refreshIn(REFRESH_MS);
