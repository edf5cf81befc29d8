// One job: live while it runs, and with its results once it has succeeded.

import { linkOrDeleted, runAgainAddress } from "../addresses.js";
import { all, events, find, findAll, isFinished, post, remove, route } from "../api.js";
import {
  action,
  badge,
  button,
  card,
  details,
  el,
  facts,
  fill,
  named,
  note,
  refresh,
  titleBar,
} from "../dom.js";
import { bytes, decimal, duration, inWords, nameOf, percent, short } from "../format.js";
import { flattened, pathNamed } from "../forms/schemas.js";
import { titleOf } from "../forms/titles.js";
import { message, messagesOf } from "../messages.js";
import { results } from "../results/results.js";
import { inputsOf } from "../submit/inputs.js";
import { alerts, attempt, loaded, poll } from "../tasks.js";
import { deviceTitle, placesOf } from "./devices.js";
import { lossChart } from "./loss.js";
import { trafficOf } from "./metrics.js";
import { trialList } from "./trials.js";

export function jobView(id, signal) {
  const [errors, refusals] = [alerts(), alerts()];
  const [heading, state, outcome, figures] = [el("div"), el("div"), el("div"), el("div")];
  const [rest, spec] = [el("div"), el("pre")];
  const [loss, trials] = [lossChart(signal), trialList(signal)];
  const cancel = button("Cancel job", () => {
    if (!confirm("Cancel this job? What it has learned so far is lost.")) return;
    attempt(refusals, () => post(route(["jobs", id, "cancel"])));
  });
  const erase = button("Delete job", () => {
    if (!confirm(`Delete ${nameOf(job)}, with its vectors and lists?`)) return;
    attempt(refusals, () => remove(route(["jobs", id])).then(() => (location.hash = "#/")));
  });
  const again = action("Run again", runAgainAddress({ id }));
  cancel.hidden = erase.hidden = again.hidden = true;
  let job;

  poll(errors, signal, async () => {
    const before = job?.status;
    job = await find(route(["jobs", id]), signal);
    if (job?.status !== before) fill(refusals);
    if (!job) {
      fill(heading, el("h1", {}, "No such job"), note(`${id} was deleted, or is another key's.`));
      for (const part of [cancel, again, erase, state, trials.node, outcome, rest])
        part.hidden = true;
      return "done";
    }
    const { dim } = job.best_spec ?? job.spec;
    const about = [job.spec.model, dim && `${dim} dimensions`, deviceTitle(job), job.id];
    refresh(
      heading,
      el("h1", {}, named(job.name || job.id), badge(job.status)),
      note(about.filter(Boolean).join(" · ")),
    );
    const isShared = job.status === "running" && job.plan.workers > 1;
    const places = isShared ? placesOf(job, await all(["workers"], {}, signal)) : [];
    const progress = !isFinished(job) && live(job, places);
    refresh(state, messagesOf(job, adviceLinks(job)), verdicts(job), progress);
    refresh(figures, runFacts(job));
    refresh(spec, JSON.stringify(job.spec, null, 2));
    await trials.show(job);
    [again.hidden, cancel.hidden, erase.hidden] = [false, isFinished(job), !isFinished(job)];
    if (!rest.firstChild) {
      const run = card(
        "Inputs, time and memory",
        inputs(job, signal),
        figures,
        details("Spec", spec),
      );
      fill(rest, el("div", { class: "halves" }, loss.node, run));
      follow(id, signal, [trials, loss]);
    }
    const hasSucceeded = job.status === "succeeded";
    if (hasSucceeded && !outcome.firstChild) fill(outcome, results(job, signal));
    const isJudged = !hasSucceeded || job.requirements.every(({ held }) => held != null);
    return isFinished(job) && isJudged && "done";
  });

  return [
    titleBar(heading, again, cancel, erase),
    errors,
    refusals,
    state,
    trials.node,
    outcome,
    rest,
  ];
}

/** Its errors go unseen: the view's own polling says when the service is away, and when it is back. */
function follow(id, signal, listeners) {
  let last = { id: 0, status: "queued" };
  poll(alerts(), signal, async () => {
    for await (const batch of events(id, last.id, signal)) {
      last = batch.at(-1) ?? last;
      for (const listener of listeners) await listener.add(batch);
    }
    return isFinished(last) && "done";
  });
}

/** A field that a message names opens the form, filled in, at that field. */
const adviceLinks = (job) => (name) => {
  const paths = flattened(job.spec).map(([path]) => path);
  const path = pathNamed(name, paths) ?? (name.includes(".") ? name : null);
  const title = path && titleOf(path.startsWith(name) ? name : path);
  return path && el("a", { href: runAgainAddress(job, { field: path }) }, title);
};

const inputs = (job, signal) =>
  loaded(signal, async () => {
    const pairs = inputsOf(job.spec);
    const sources = await findAll(
      pairs.map(([, id]) => id),
      signal,
    );
    return facts(pairs.map(([path, id]) => [titleOf(path), linkOrDeleted(sources.get(id))]));
  });

/** Whether a job that has succeeded met its requirements, which an alias insists on. */
const verdicts = ({ status, requirements }) =>
  status === "succeeded" &&
  requirements.map(({ requirement, held, detail }) => {
    if (held == null) return message("warning", `\`${requirement}\` is still being measured.`);
    const lead = `It ${held ? "met" : "missed"} \`${requirement}\`.`;
    return message(held ? "succeeded" : "error", `${lead} ${detail ?? ""}`);
  });

function live({ status, waiting_for, stage, progress }, places) {
  if (status === "queued")
    return card("Queued", el("p", {}, `Waiting for ${waiting_for ?? "a worker"}.`));
  const stages = { train: "Training", evaluate: "Evaluating", export: "Exporting" };
  const figures = [
    ["Done", percent(progress.fraction)],
    ["Loss", decimal(progress.loss)],
    ["Best score", decimal(progress.best_score)],
    ["Samples a second", short(progress.samples_per_second)],
    ["Time left", duration(progress.eta_seconds)],
  ];
  return card(
    stages[stage] ?? "Loading",
    el("progress", { class: "wide", value: progress.fraction, "aria-label": "Done" }),
    facts(figures, "figures"),
    places.length > 0 && note(`Its workers use ${places.join(", ")}.`),
  );
}

const runFacts = ({ timings, plan, peak_device_bytes, attempt, metrics }) => [
  facts(Object.entries(timings).map(([stage, seconds]) => [inWords(stage), duration(seconds)])),
  facts([
    ["Memory planned", bytes(plan?.device_bytes)],
    ["Memory used", bytes(peak_device_bytes)],
    ["Partitions", plan?.partitions],
    ["Attempts", attempt],
  ]),
  plan?.workers > 1 && [note("Memory is that of each worker."), facts(trafficOf(metrics))],
];
