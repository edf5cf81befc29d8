// From a file to a queued job.

import { all, get, post, route } from "../api.js";
import { card, el, facts, fill, form, note, notice } from "../dom.js";
import { bytes, decimal } from "../format.js";
import { alerts, attempt, debounce, latest } from "../tasks.js";
import { dataPicker } from "./data.js";
import { specFields } from "./spec.js";

/** `first` is the id of a job to lay out. */
export function newJobView(first, signal) {
  const [errors, page] = [alerts(), el("div")];
  attempt(errors, async () => {
    const [models, datasets, { items: jobs }] = await Promise.all([
      all(["models"], {}, signal),
      all(["datasets"], { status: "ready" }, signal),
      get(route(["jobs"], { status: "succeeded" }), signal),
    ]);
    if (first && !jobs.some(({ id }) => id === first)) {
      jobs.push(await get(route(["jobs", first]), signal));
    }
    fill(page, steps(models, { datasets, jobs, first }, signal));
  });
  return [el("h1", {}, "New job"), errors, page];
}

function steps(models, earlier, signal) {
  const [errors, plan] = [alerts(), el("div", { "aria-live": "polite" })];
  const submit = el("button", { class: "primary" }, "Submit");
  const estimate = latest(errors, signal, async (signal) => {
    if (training.hidden) return;
    try {
      fill(plan, planFacts(await post(route(["jobs", "estimate"]), spec.value(), signal)));
    } catch (error) {
      if (!signal.aborted) fill(plan);
      throw error;
    }
  });
  const spec = specFields(models, earlier.jobs, debounce(estimate), signal);

  async function send() {
    submit.disabled = true;
    await attempt(errors, async () => {
      const job = await post(route(["jobs"]), spec.value(), signal);
      location.hash = `#/jobs/${job.id}`;
    });
    submit.disabled = false;
  }

  const training = form(
    send,
    { hidden: true },
    card("2. Model", spec.node),
    card("3. Memory", plan, errors, submit),
  );
  const kinds = [...new Set(models.flatMap((model) => model.dataset_kinds))];
  const data = dataPicker({ kinds, ...earlier }, signal, (dataset) => {
    training.hidden = !dataset;
    if (dataset) spec.use(dataset);
  });
  return [card("1. Data", data), training];
}

const planFacts = (plan) => [
  facts(
    [
      [`Needed on ${plan.device}`, bytes(plan.device_bytes + plan.overhead_bytes)],
      ["Available", bytes(plan.capacity_bytes)],
      ["Host memory", bytes(plan.host_bytes)],
      ["Partitions", plan.partitions],
    ],
    "figures",
  ),
  note(
    `It will train vectors of ${plan.spec.dim} numbers for ${decimal(plan.spec.epochs)} epochs.`,
  ),
  plan.refusal && notice("error", plan.refusal.detail),
];
