// From a file, or from an earlier job's settings, to a queued job.

import { addressOf } from "../addresses.js";
import { all, get, post, route } from "../api.js";
import { filePicker } from "../datasets/picker.js";
import { card, el, fill, form, working } from "../dom.js";
import { fieldLink, fieldNamed, reveal } from "../forms/fields.js";
import { loadSchemas } from "../forms/schemas.js";
import { alerts, attempt, latest, loaded, pause } from "../tasks.js";
import { withoutDefaults } from "./again.js";
import { planFacts, refusalOf } from "./plan.js";
import { specFields } from "./spec.js";

const TYPING_MILLISECONDS = 250;

/** `query` is that of an address from addresses.js. */
export const newJobView = (query, signal) => [
  el("h1", {}, query.again ? "Run again" : "New job"),
  loaded(signal, async () => {
    const [schemas, models, datasets, succeeded, start] = await Promise.all([
      loadSchemas(signal),
      all(["models"], {}, signal),
      all(["datasets"], { status: "ready" }, signal),
      all(["jobs"], { status: "succeeded" }, signal),
      startingSpec(query, signal),
    ]);
    const jobs = succeeded.filter((job) => (job.best_spec ?? job.spec).dim);
    return steps({ schemas, models, datasets, jobs }, start, query.field, signal);
  }),
];

async function startingSpec({ again, best, spec = "{}" }, signal) {
  if (!again) return JSON.parse(spec);
  const job = await get(route(["jobs", again]), signal);
  return withoutDefaults((best && job.best_spec) || job.spec, signal);
}

function steps(offered, start, firstField, signal) {
  const linkTo = (name) => fieldLink(name, spec.fields());
  const [errors, plan] = [alerts(linkTo), el("div", { class: "plan", "aria-live": "polite" })];
  const submit = el("button", { class: "primary" }, "Submit");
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
      fill(plan, found.refusal ? refusalOf(found.refusal, linkTo, change) : planFacts(found));
    } catch (error) {
      if (!signal.aborted) fill(plan);
      throw error;
    }
  });

  function update() {
    training.hidden = !dataset;
    if (dataset) spec.update(dataset);
    estimate();
  }

  function change(path, value) {
    const changed = fieldNamed(path, spec.fields());
    changed.set(value);
    changed.focus();
    update();
  }

  async function send() {
    submit.disabled = true;
    await attempt(errors, async () => {
      location.hash = addressOf((await post(route(["jobs"]), spec.value(), signal)).id);
    });
    submit.disabled = false;
  }

  const spec = specFields(offered, update, signal);
  const training = form(
    send,
    { hidden: true, oninput: ({ target }) => target.closest(".picker") || update() },
    spec.cards,
    card("Memory", spec.memory, plan, errors, submit),
  );
  training.addEventListener("invalid", ({ target }) => reveal(target), { capture: true });
  const { schemas, models, datasets, jobs } = offered;
  const onChoice = (source) => update((dataset = source));
  const data = filePicker({ title: "Data", schemas, datasets, isLarge: true }, onChoice, signal);
  data.accept({ kinds: [...new Set(models.flatMap((model) => model.dataset_kinds))], jobs });

  spec.set(start);
  data.set(start.dataset);
  if (firstField) requestAnimationFrame(() => fieldNamed(firstField, spec.fields())?.focus());
  return [el("section", { class: "card" }, data.node), training];
}
