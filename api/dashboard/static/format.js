// Values as people read them. A missing value stays missing.

const unlessMissing = (format) => (value) => (value == null ? null : format(value));

export const count = unlessMissing((value) => value.toLocaleString("en"));

export const short = unlessMissing((value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }),
);

export const decimal = unlessMissing((value) =>
  value.toLocaleString("en", { maximumSignificantDigits: 4 }),
);

export const percent = unlessMissing((share) => `${Math.round(100 * share)}%`);

export const bytes = unlessMissing((size) => {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  return `${(size / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

export const duration = unlessMissing((seconds) => {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)}\u00a0s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
});

export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Seconds since 1970, in UTC as the service takes them. Small numbers only give an order. */
export const instant = unlessMissing((seconds) => {
  const date = new Date(1000 * seconds);
  if (Math.abs(seconds) < 1e7 || Number.isNaN(date.getTime())) return String(seconds);
  return date.toISOString().replace(/T(.*)\.\d+Z/, " $1 UTC");
});

/** Both ends are kept, since long ids often differ only in their last part. */
export function shortened(text, most = 70) {
  const letters = [...text];
  if (letters.length <= most) return text;
  return `${letters.slice(0, most / 2).join("")}…${letters.slice(-most / 2).join("")}`;
}

/** Enough to tell jobs or datasets apart that share a name. */
export const idEnding = ({ id }) => `…${id.slice(-4)}`;

/** A job or a dataset in plain text, as in a question before it is deleted. */
export const nameOf = (source) =>
  source.name ? `${shortened(source.name)} (${idEnding(source)})` : source.id;

/** `max_seconds` as "Max seconds". */
export const inWords = (name) =>
  name.replace(/[._]/g, " ").replace(/^./, (letter) => letter.toUpperCase());

/** Any value of a spec or of a table. */
export function spelled(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return Number.isInteger(value) ? count(value) : decimal(value);
  if (value?.constructor === Object) return JSON.stringify(value);
  return Array.isArray(value) ? value.map(spelled).join(", ") : value;
}
