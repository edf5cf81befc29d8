// The devices, the queue and the finished jobs.

import { all, get, isFinished, route } from "../api.js";
import { badge, button, card, el, note, notice, refresh, table } from "../dom.js";
import { bytes, duration, moment, percent } from "../format.js";
import { alerts, poll } from "../tasks.js";
import { headline } from "./metrics.js";

const PAGE = 25;
const LONGEST_PAGE = 1000;

export function overview(signal) {
  const [errors, devices, queue, finished] = [alerts(), el("div"), el("div"), el("div")];
  let limit = PAGE;
  const older = button("Show older", () => (limit = Math.min(4 * limit, LONGEST_PAGE)));
  older.hidden = true;

  poll(errors, signal, async () => {
    const workers = await all(["workers"], {}, signal);
    const [running, queued, recent] = await Promise.all([
      all(["jobs"], { status: "running" }, signal),
      all(["jobs"], { status: "queued" }, signal),
      get(route(["jobs"], { limit }), signal),
    ]);
    const justStarted = (job) => running.some(({ id }) => id === job.id);
    refresh(devices, deviceList(workers));
    refresh(
      queue,
      queueTable([...running, ...queued.filter((job) => !justStarted(job)).reverse()]),
    );
    refresh(finished, finishedTable(recent.items.filter(isFinished)));
    older.hidden = !recent.next || limit === LONGEST_PAGE;
  });

  const add = el("a", { class: "button primary", href: "#/new" }, "Embed a graph");
  return [
    el("div", { class: "title" }, el("h1", {}, "Jobs"), add),
    errors,
    card("Devices", devices),
    card("Running and queued", queue),
    card("Finished", finished, older),
  ];
}

function deviceList(workers) {
  if (!workers.length) {
    return notice("warning", "No worker is running. Jobs wait until `graphkiln worker` starts.");
  }
  const tiles = workers.flatMap((worker) =>
    worker.devices.map(({ name, description, reserved_bytes, capacity_bytes, running_jobs }) =>
      el(
        "div",
        {},
        el("strong", {}, `${name} on ${worker.hostname}`),
        note(description),
        el("progress", {
          value: reserved_bytes,
          max: capacity_bytes,
          "aria-label": `Reserved on ${name}`,
        }),
        note(
          `${bytes(reserved_bytes)} of ${bytes(capacity_bytes)} reserved, ${running_jobs} running`,
        ),
      ),
    ),
  );
  return el("div", { class: "tiles" }, tiles);
}

const link = (job) => el("a", { href: `#/jobs/${job.id}` }, job.name || job.id);

function queueTable(jobs) {
  if (!jobs.length) return note("Nothing is running or waiting.");
  const state = ({ status, waiting_for, stage, progress }) =>
    status === "queued"
      ? `Waiting for ${waiting_for ?? "a worker"}`
      : [
          el("progress", { value: progress.fraction, "aria-label": "Trained" }),
          ` ${stage ?? "load"}, ${percent(progress.fraction)}`,
          progress.eta_seconds != null && `, ${duration(progress.eta_seconds)} left`,
        ];
  return table(
    ["Job", "Model", "Status", "Device", "Progress"],
    jobs.map((job) => [link(job), job.spec.model, badge(job.status), job.device, state(job)]),
  );
}

function finishedTable(jobs) {
  if (!jobs.length) return note("No job has finished yet.");
  return table(
    ["Job", "Model", "Status", "Result", "Submitted"],
    jobs.map((job) => [
      link(job),
      job.spec.model,
      badge(job.status),
      job.error?.code ?? headline(job.metrics),
      moment(job.created_at),
    ]),
  );
}
