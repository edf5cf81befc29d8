// The fields of a job. One that is left empty is chosen by the service.

import { checkbox, el, field, fill, note, options } from "../dom.js";
import { evaluationFile } from "./evaluation.js";
import { warmStart } from "./warm-start.js";

const HOLDOUT = 0.05;

const choice = (names, attributes) =>
  el("select", attributes, options(names.map((name) => [name, name])));
const number = (attributes) =>
  el("input", { type: "number", placeholder: "auto", step: "any", ...attributes });

export function specFields(models, jobs, onChange, signal) {
  const [model, preset, summary, params] = [
    el("select"),
    el("select"),
    note(),
    el("div", { class: "row" }),
  ];
  const [name, dim, epochs] = [el("input", { maxlength: 200 }), number({ step: 1 }), number()];
  const [device, limit] = [
    choice(["auto", "cuda", "cpu"]),
    el("input", { placeholder: "such as 8GiB" }),
  ];
  const [holdout, deterministic] = [0, 1].map(() => el("input", { type: "checkbox" }));
  const holdoutPart = checkbox(
    `Hold out ${100 * HOLDOUT}% of the links, to score link prediction`,
    holdout,
  );
  const seed = number({ step: 1, min: 0, placeholder: "1" });
  const upload = (title, query) => evaluationFile(title, query, onChange, signal);
  // These are splits of the same data, so they are read the same way.
  const split = () => ({ ...dataset.options, kind: "triples" });
  const labels = upload("Labels (node, label), to score and colour by", () => ({ kind: "labels" }));
  const valid = upload("Validation triples, to stop early and keep the best", split);
  const test = upload("Test triples, to rank after training", split);
  const start = warmStart((job) => {
    if (model.value === job.spec.model) return;
    model.value = job.spec.model;
    showModel();
  });
  const kindsOf = (modelName) => models.find(({ name }) => name === modelName)?.dataset_kinds ?? [];
  let dataset;

  function showModel() {
    const chosen = models.find(({ name }) => name === model.value);
    fill(summary, chosen.summary);
    fill(
      params,
      Object.entries(chosen.params).map(([name, schema]) =>
        field(name, paramControl(name, schema)),
      ),
    );
    const earlier = preset.value || "default";
    fill(preset, options(chosen.presets.map((name) => [name, name]))).value = earlier;

    const [usualKind] = chosen.dataset_kinds;
    const isLayout = usualKind === "vectors";
    holdoutPart.hidden = isLayout;
    labels.offer(usualKind !== "triples");
    for (const part of [valid, test]) part.offer(usualKind === "triples");
    start.offer(isLayout ? [] : jobs.filter((job) => kindsOf(job.spec.model)[0] === usualKind));
  }
  model.addEventListener("change", showModel);

  function use(chosen) {
    if (chosen.kind !== dataset?.kind) {
      const suited = models.filter(({ dataset_kinds }) => dataset_kinds.includes(chosen.kind));
      fill(model, options(suited.map(({ name }) => [name, name])));
      showModel();
    }
    dataset = chosen;
    name.placeholder = dataset.name;
    onChange();
  }

  const numberIn = (input) => (input.value ? Number(input.value) : null);
  const value = () => ({
    dataset: dataset.id,
    model: model.value,
    name: name.value || [...dataset.name].slice(0, 200).join(""),
    preset: preset.value,
    dim: numberIn(dim),
    epochs: numberIn(epochs),
    seed: numberIn(seed) ?? undefined,
    deterministic: deterministic.checked,
    init_from: start.value(),
    params: Object.fromEntries(
      [...params.querySelectorAll("[name]")]
        .filter((control) => control.value)
        .map((control) => [
          control.name,
          control.type === "number" ? numberIn(control) : JSON.parse(control.value),
        ]),
    ),
    evaluate: {
      labels: labels.value(),
      valid: valid.value(),
      test: test.value(),
      holdout: holdout.checked && !holdoutPart.hidden ? HOLDOUT : null,
    },
    resources: { device: device.value, memory_limit: limit.value || null },
  });

  const node = el(
    "div",
    { onchange: onChange },
    el(
      "div",
      { class: "row" },
      field("Model", model),
      field("Preset", preset),
      field("Dimensions", dim),
      field("Name", name),
    ),
    summary,
    start.node,
    holdoutPart,
    [labels, valid, test].map((part) => part.node),
    el(
      "details",
      {},
      el("summary", {}, "More settings"),
      el(
        "div",
        { class: "row" },
        field("Epochs", epochs),
        field("Seed", seed),
        field("Device", device),
        field("Memory limit", limit),
      ),
      params,
      checkbox("Repeat exactly: the same settings give identical bytes, but slower", deterministic),
    ),
  );
  return { node, use, value };
}

/** From the parameter's JSON Schema. */
function paramControl(name, schema) {
  const type = schema.anyOf?.[0] ?? schema;
  const attributes = { name, title: schema.description };
  const values = type.type === "boolean" ? [true, false] : type.enum;
  const usual = String(schema.default ?? "auto");
  if (!values) return number({ ...attributes, placeholder: usual });
  const others = values.filter((value) => value !== schema.default);
  return el(
    "select",
    attributes,
    options([["", usual], ...others.map((value) => [JSON.stringify(value), String(value)])]),
  );
}
