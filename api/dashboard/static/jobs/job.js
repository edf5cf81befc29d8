// One job: live while it runs, and with its results once it has succeeded.

import { get, isFinished, post, remove, route } from "../api.js";
import { badge, button, card, el, facts, fill, note, notice, refresh } from "../dom.js";
import { bytes, decimal, duration, percent, short } from "../format.js";
import { downloads } from "../results/downloads.js";
import { explorer } from "../results/explorer.js";
import { alerts, attempt, poll } from "../tasks.js";
import { lossChart } from "./loss.js";
import { metricList } from "./metrics.js";

export function jobView(id, signal) {
  const [errors, refusals] = [alerts(), alerts()];
  const [heading, state, results, figures] = [el("div"), el("div"), el("div"), el("div")];
  const details = el("div", { class: "halves" });
  const cancel = button("Cancel job", () =>
    attempt(refusals, () => post(route(["jobs", id, "cancel"]))),
  );
  const erase = button("Delete job", () => {
    if (!confirm("Delete this job and its vectors?")) return;
    attempt(refusals, () => remove(route(["jobs", id])).then(() => (location.hash = "#/")));
  });
  const layOut = el("a", { class: "button", href: `#/new/${id}` }, "Lay out");
  cancel.hidden = erase.hidden = layOut.hidden = true;

  poll(errors, signal, async () => {
    const job = await get(route(["jobs", id]), signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (!job) {
      refresh(
        heading,
        el("h1", {}, "No such job"),
        note(`${id} was deleted, or is another key's.`),
      );
      cancel.hidden = true;
      for (const part of [state, details]) fill(part);
      return "done";
    }
    const { dim } = job.best_spec ?? job.spec;
    const about = [job.spec.model, dim && `dim ${dim}`, job.device, job.id];
    refresh(
      heading,
      el("h1", {}, job.name || job.id, badge(job.status)),
      note(about.filter(Boolean).join(" · ")),
    );
    refresh(state, messages(job), !isFinished(job) && live(job));
    refresh(figures, runFacts(job), specDetails(job, figures.querySelector("details")?.open));
    [cancel.hidden, erase.hidden] = [isFinished(job), !isFinished(job)];
    if (!details.firstChild) {
      fill(details, card("Loss", lossChart(id, signal)), card("Time and memory", figures));
    }
    if (job.status === "succeeded") {
      layOut.hidden = dim <= 3;
      fill(
        results,
        card("Quality", metricList(job.metrics)),
        explorer(job, signal),
        downloads(job, signal),
      );
    }
    return isFinished(job) && "done";
  });

  return [
    el("div", { class: "title" }, heading, layOut, cancel, erase),
    errors,
    refusals,
    state,
    results,
    details,
  ];
}

const messages = (job) => [
  job.error && notice("error", job.error.detail),
  job.warnings.map((text) => notice("warning", text)),
];

function live({ status, waiting_for, stage, progress }) {
  if (status === "queued")
    return card("Queued", el("p", {}, `Waiting for ${waiting_for ?? "a worker"}.`));
  const stages = { train: "Training", evaluate: "Evaluating", export: "Exporting" };
  const figures = [
    ["Trained", percent(progress.fraction)],
    ["Loss", decimal(progress.loss)],
    ["Samples a second", short(progress.samples_per_second)],
    ["Time left", duration(progress.eta_seconds)],
  ];
  return card(
    stages[stage] ?? "Loading",
    el("progress", { class: "wide", value: progress.fraction, "aria-label": "Trained" }),
    facts(figures, "figures"),
  );
}

const runFacts = ({ timings, plan, peak_device_bytes, attempt }) =>
  facts([
    ...Object.entries(timings).map(([stage, seconds]) => [stage, duration(seconds)]),
    ["Memory planned", bytes(plan?.device_bytes)],
    ["Memory used", bytes(peak_device_bytes)],
    ["Partitions", plan?.partitions],
    ["Attempts", attempt],
  ]);

const specDetails = (job, open) =>
  el(
    "details",
    { open },
    el("summary", {}, "Spec"),
    el("pre", {}, JSON.stringify(job.spec, null, 2)),
  );
