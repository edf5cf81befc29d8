// From a file, or from an earlier job's settings, to a queued job.

import { addressOf } from "../addresses.js";
import { all, get, post, route, submitJob } from "../api.js";
import { card, el, fill, form, working } from "../dom.js";
import { fieldLink, fieldNamed, reveal } from "../forms/fields.js";
import { loadSchemas } from "../forms/schemas.js";
import { alerts, attempt, latest, loaded, pause } from "../tasks.js";
import { withoutDefaults } from "./again.js";
import { dataChoice } from "./data.js";
import { planFacts, refusalOf } from "./plan.js";
import { specFields } from "./spec.js";

const TYPING_MILLISECONDS = 250;

/** `query` is that of an address from addresses.js. */
export const newJobView = (query, signal) => [
  el("h1", {}, query.again ? "Run again" : "New job"),
  loaded(signal, async () => {
    const [schemas, models, datasets, succeeded, workers, start] = await Promise.all([
      loadSchemas(signal),
      all(["models"], {}, signal),
      all(["datasets"], { status: "ready" }, signal),
      all(["jobs"], { status: "succeeded" }, signal),
      all(["workers"], {}, signal),
      history.state?.entered ?? startingSpec(query, signal),
    ]);
    const jobs = succeeded.filter((job) => (job.best_spec ?? job.spec).dim);
    return steps({ schemas, models, datasets, jobs, workers }, start, query, signal);
  }),
];

async function startingSpec({ again, best, spec = "{}" }, signal) {
  if (!again) return JSON.parse(spec);
  const job = await get(route(["jobs", again]), signal);
  return withoutDefaults((best && job.best_spec) || job.spec, signal);
}

function steps(offered, start, query, signal) {
  const linkTo = (name) => fieldLink(name, spec.fields());
  const [errors, plan] = [alerts(linkTo), el("div", { class: "plan", "aria-live": "polite" })];
  // A submission's error has its own place, or a plan that arrives later would clear it.
  const [submit, refusals] = [el("button", { class: "primary" }, "Submit"), alerts(linkTo)];
  let dataset;

  const estimate = latest(errors, signal, async (signal) => {
    fill(errors);
    fill(plan, working("Planning"));
    await pause(TYPING_MILLISECONDS);
    signal.throwIfAborted();
    if (!dataset) return;
    try {
      const found = await post(route(["jobs", "estimate"]), spec.value(), signal);
      spec.suggest(found.spec);
      fill(
        plan,
        found.refusal ? refusalOf(found.refusal, linkTo, change) : planFacts(found, linkTo),
      );
    } catch (error) {
      if (!signal.aborted) fill(plan);
      throw error;
    }
  });

  function update() {
    fill(refusals);
    training.hidden = !dataset;
    if (dataset) {
      spec.update(dataset);
      keepEntries();
    }
    estimate();
  }

  /** The browser's history holds them, so that Back and a reload find the form as it was left. */
  function keepEntries() {
    try {
      if (!signal.aborted) history.replaceState({ entered: spec.entered() }, "");
    } catch {
      // A field is half typed, which the plan reports.
    }
  }

  function change(path, value) {
    const changed = fieldNamed(path, spec.fields());
    changed.set(value);
    changed.focus();
    update();
  }

  async function send() {
    submit.disabled = true;
    await attempt(refusals, async () => {
      await data.settle();
      await spec.settle();
      location.hash = addressOf((await submitJob(spec.value(), spec.query(), signal)).id);
    });
    if (errors.textContent === refusals.textContent) fill(errors);
    submit.disabled = false;
  }

  const spec = specFields(offered, update, signal);
  const training = form(
    send,
    { hidden: true, oninput: ({ target }) => target.closest(".picker") || update() },
    spec.cards,
    card("Memory", spec.memory, plan, errors, refusals, submit),
  );
  training.addEventListener("invalid", ({ target }) => reveal(target), { capture: true });
  const data = dataChoice(offered, (source) => update((dataset = source)), signal);

  spec.set(start, Boolean(query.again));
  data.set(start.dataset);
  if (query.field) requestAnimationFrame(() => fieldNamed(query.field, spec.fields())?.focus());
  return [data.node, training];
}
