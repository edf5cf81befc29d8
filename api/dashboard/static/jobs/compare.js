// Jobs side by side: their metrics, and the settings in which they differ.

import { linkOf } from "../addresses.js";
import { find, get, route, sourceRoute } from "../api.js";
import { badge, card, el, named, note, table } from "../dom.js";
import { bytes, duration, idEnding, spelled } from "../format.js";
import { flattened } from "../forms/schemas.js";
import { titleOf } from "../forms/titles.js";
import { inputsOf } from "../submit/inputs.js";
import { loaded } from "../tasks.js";
import { inOrder, metricValue } from "./metrics.js";

export const compareView = ({ jobs: ids = "" }, signal) => [
  el("h1", {}, "Compare jobs"),
  loaded(signal, async () => {
    const jobs = await Promise.all(ids.split(",").map((id) => get(route(["jobs", id]), signal)));
    const used = new Set(jobs.flatMap((job) => inputsOf(job.spec).map(([, id]) => id)));
    const found = [...used].map(async (id) => [id, await find(sourceRoute(id), signal)]);
    const sources = new Map(await Promise.all(found));
    const headings = () => [
      "",
      ...jobs.map((job) => [linkOf(job), el("small", {}, idEnding(job))]),
    ];
    const settings = settingRows(jobs, sources);
    return [
      card("Results", table(headings(), resultRows(jobs))),
      card(
        "Settings that differ",
        settings.length ? table(headings(), settings) : note("None do."),
      ),
    ];
  }),
];

const namesIn = (records) => [...new Set(records.flatMap(Object.keys))];

function resultRows(jobs) {
  const metrics = inOrder(namesIn(jobs.map((job) => job.metrics)));
  const cells = (title, cellOf) => [title, ...jobs.map(cellOf)];
  return [
    cells("Status", (job) => badge(job.status)),
    ...metrics.map(({ name, title }) =>
      cells(title, (job) => metricValue(name, job.metrics[name])),
    ),
    cells("Training time", (job) => duration(job.timings.train)),
    cells("Memory used", (job) => bytes(job.peak_device_bytes)),
  ];
}

/** A tuned job has the settings that it chose. */
function settingRows(jobs, sources) {
  const specs = jobs.map((job) => Object.fromEntries(flattened(job.best_spec ?? job.spec)));
  const differs = (path) => new Set(specs.map((spec) => String(spec[path] ?? ""))).size > 1;
  const cell = (path, value) => {
    if (sources.has(value)) return sources.get(value) ? linkOf(sources.get(value)) : "deleted";
    return path === "resources.memory_limit" ? bytes(value) : named(spelled(value) ?? "");
  };
  return namesIn(specs)
    .filter((path) => path !== "name" && differs(path))
    .map((path) => [titleOf(path), ...specs.map((spec) => cell(path, spec[path]))]);
}
