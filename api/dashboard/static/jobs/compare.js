// Jobs side by side: their metrics, and the settings in which they differ.

import { linkOf, linkOrDeleted } from "../addresses.js";
import { findAll, isJob } from "../api.js";
import { badge, card, el, named, note, notice, table } from "../dom.js";
import { bytes, duration, idEnding, spelled } from "../format.js";
import { flattened } from "../forms/schemas.js";
import { titleOf } from "../forms/titles.js";
import { inputsOf } from "../submit/inputs.js";
import { loaded } from "../tasks.js";
import { inOrder, metricValue } from "./metrics.js";

export const compareView = ({ jobs: ids = "" }, signal) => [
  el("h1", {}, "Compare jobs"),
  loaded(signal, async () => {
    const found = [...(await findAll(ids.split(",").filter(isJob), signal))];
    const jobs = found.map(([, job]) => job).filter(Boolean);
    const gone = found.map(([id, job]) => !job && notice("warning", `${id} was deleted.`));
    if (!jobs.length) return [gone, note("No job is left to compare.")];
    const used = jobs.flatMap((job) => inputsOf(job.spec).map(([, id]) => id));
    const sources = await findAll(used, signal);
    const headings = () => [
      "",
      ...jobs.map((job) => [linkOf(job), el("small", {}, idEnding(job))]),
    ];
    const settings = settingRows(jobs, sources);
    return [
      gone,
      card("Results", table(headings(), resultRows(jobs), "compared")),
      card(
        "Settings that differ",
        settings.length ? table(headings(), settings, "compared") : note("None do."),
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
  const differs = (path) => new Set(specs.map((it) => JSON.stringify(it[path] ?? null))).size > 1;
  const cell = (path, value) => {
    const ids = [value].flat().filter((id) => sources.has(id));
    if (ids.length) return ids.map((id) => el("div", {}, linkOrDeleted(sources.get(id))));
    return path === "resources.memory_limit" ? bytes(value) : named(spelled(value) ?? "");
  };
  return namesIn(specs)
    .filter((path) => path !== "name" && differs(path))
    .map((path) => [titleOf(path), ...specs.map((spec) => cell(path, spec[path]))]);
}
