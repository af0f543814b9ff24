// Numbers and times as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

export const isBytes = (resource) => /memory|storage|hugepages|bytes/.test(resource);

/** Three digits at least, and never 0 for something that is not. */
export function number(value) {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return Number(value).toLocaleString("en", digits);
}

export const count = (value, thing) => `${number(value)} ${thing}${value === 1 ? "" : "s"}`;

export function amount(value, resource) {
  if (!isBytes(resource) || !Number(value)) return number(value);
  const power = Math.min(Math.max(Math.floor(Math.log2(Math.abs(value)) / 10), 0), BYTE_UNITS.length - 1);
  return `${number(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** Such as "200 / 320 GiB" or "40 GiB / 2 TiB". */
export function fraction(part, whole, resource) {
  const [left, right] = [amount(part, resource), amount(whole, resource)];
  return `${left.split(" ")[1] === right.split(" ")[1] ? left.split(" ")[0] : left} / ${right}`;
}

export const hours = (value, resource) => (isBytes(resource) ? `${amount(value, resource)}·h` : `${number(value)} h`);

export function money(value, currency) {
  const digits = Math.abs(value) >= 100 || !value ? 0 : 2;
  const text = Number(value).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const sign = { USD: "$", EUR: "€", GBP: "£" }[currency];
  return sign ? sign + text : `${text} ${currency}`;
}

export const percent = (share) => (Number.isFinite(share) ? `${share >= 0.01 ? Math.floor(share * 100 + 1e-9) : share ? "<1" : 0}%` : "no quota");

export function duration(seconds) {
  if (seconds == null) return "–";
  const whole = Math.max(Math.round(seconds), 0);
  const parts = [[whole / 86400, "d"], [(whole / 3600) % 24, "h"], [(whole / 60) % 60, "m"], [whole % 60, "s"]];
  const first = parts.findIndex(([value]) => value >= 1);
  const shown = first < 0 ? [] : parts.slice(first, first + 2).filter(([value]) => value >= 1);
  return shown.map(([value, unit]) => `${Math.floor(value)}${unit}`).join(" ") || "0s";
}

const written = (time, options) => new Date(time).toLocaleString("en-GB", options);
export const clock = (time) => written(time, { timeStyle: "medium" });
export const day = (time) => written(time, { day: "numeric", month: "short" });

export function moment(time, { seconds = false } = {}) {
  if (time == null) return "–";
  const year = new Date(time).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return written(time, { year, day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: seconds ? "2-digit" : undefined });
}

/** A text from the server, with its times in the reader's zone. */
export const withLocalTimes = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => moment(time, { seconds: true }));

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
