// Preact with templates in place of JSX, so that there is no build step. It writes every value as text, never as markup.
import { h } from "preact";
import htm from "./vendor/htm.js";

export { render } from "preact";
export { useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
export const html = htm.bind(h);
