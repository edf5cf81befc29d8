// The devices, the queue and the finished jobs.

import { compareAddress, linkOf } from "../addresses.js";
import { aliasBadge } from "../aliases/promotion.js";
import { all } from "../api.js";
import {
  action,
  badge,
  button,
  card,
  el,
  field,
  note,
  options,
  refresh,
  row,
  table,
  titleBar,
} from "../dom.js";
import { duration, inWords, moment, percent } from "../format.js";
import { selectableList } from "../selection.js";
import { alerts, debounce, poll } from "../tasks.js";
import { demoOffer } from "./demo.js";
import { deviceList, deviceTitle } from "./devices.js";
import { headline } from "./metrics.js";

export const JOB_HEADINGS = ["Job", "Status", "Result", "Model", "Submitted"];

export const jobCells = (job, aliases = []) => [
  [linkOf(job), aliases.filter((alias) => alias.job === job.id).map(aliasBadge)],
  badge(job.status),
  job.error ? inWords(job.error.code) : headline(job.metrics),
  job.spec.model,
  moment(job.created_at),
];

/** They outlast the view, like the list's length. */
const filters = { search: null, model: null, status: null };

export function jobsView(signal) {
  const [errors, devices, queue] = [alerts(), el("div"), el("div")];
  const demo = demoOffer(signal);
  let selected, models, aliases;
  const compare = button("Compare selected", () => (location.hash = compareAddress(selected)));
  const finished = selectableList(
    {
      noun: "job",
      headings: JOB_HEADINGS,
      prepare: async (_, signal) => (aliases = await all(["aliases"], {}, signal)),
      cellsOf: (job) => jobCells(job, aliases),
      actions: compare,
      onSelect: (ids) => (compare.disabled = (selected = ids).length < 2),
      reload: () => reload(),
    },
    signal,
  );

  const reloadSoon = debounce(() => reload());
  function filter(name, control) {
    control.value = filters[name] ?? "";
    control.addEventListener("input", () => reloadSoon((filters[name] = control.value || null)));
    return control;
  }
  const among = (names) =>
    el("select", {}, options([["", "any"], ...names.map((name) => [name, name])]));
  const bar = row(
    field(
      "Search",
      filter(
        "search",
        el("input", { type: "search", maxlength: 200, placeholder: "name, or whole id" }),
      ),
    ),
    field(
      "Status",
      filter("status", among(["running", "queued", "succeeded", "failed", "cancelled"])),
    ),
  );
  const lists = el(
    "div",
    {},
    bar,
    card("Running and queued", queue),
    card("Finished", finished.node),
  );

  const reload = poll(errors, signal, async (signal) => {
    if (!models) {
      models = (await all(["models"], {}, signal)).map(({ name }) => name);
      bar.append(field("Model", filter("model", among(models))));
    }
    const query = { ...filters };
    const isFiltered = Object.values(query).some(Boolean);
    const empty = (text) => note(isFiltered ? "None matches." : text);
    const [workers, unfinished] = await Promise.all([
      all(["workers"], {}, signal),
      all(["jobs"], { ...query, finished: false }, signal),
    ]);
    refresh(devices, deviceList(workers));
    refresh(
      queue,
      unfinished.length ? queueTable(unfinished) : empty("Nothing is running or waiting."),
    );
    const done = { ...query, finished: true };
    const hasFinished = await finished.show(done, empty("No job has finished yet."), signal);
    lists.hidden = !(hasFinished || unfinished.length || isFiltered);
    demo.hidden = !lists.hidden;
  });

  demo.hidden = true;
  return [
    titleBar(el("h1", {}, "Jobs"), action("New job", "#/new", "primary")),
    errors,
    demo,
    lists,
    card("Devices", devices),
  ];
}

/** Running jobs first, and the oldest first. */
function queueTable(jobs) {
  const state = ({ status, waiting_for, progress }) =>
    status === "queued"
      ? el("span", { class: "name" }, `Waiting for ${waiting_for ?? "a worker"}`)
      : [
          el("progress", { value: progress.fraction, "aria-label": "Done" }),
          ` ${percent(progress.fraction)}`,
          progress.eta_seconds != null && `, ${duration(progress.eta_seconds)} left`,
        ];
  const { running = [], queued = [] } = Object.groupBy(jobs.toReversed(), (job) => job.status);
  const cells = (job) => [
    linkOf(job),
    badge(job.status),
    state(job),
    job.spec.model,
    deviceTitle(job),
  ];
  const headings = ["Job", "Status", "Progress", "Model", "Device"];
  return [
    note(`${running.length} running, ${queued.length} queued`),
    table(headings, [...running, ...queued].map(cells), "long jobs"),
  ];
}
