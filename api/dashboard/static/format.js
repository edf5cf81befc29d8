// Numbers as people read them. A missing value stays missing.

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
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
});

export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Several jobs often share a name. */
export const jobTitle = (job) =>
  `${job.name || job.id} (${job.spec.model}, ${moment(job.created_at)})`;
