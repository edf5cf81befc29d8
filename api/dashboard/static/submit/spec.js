// The fields of a job. One that is left empty is chosen by the service.

import { checkbox, el, field, fill, note, options } from "../dom.js";
import { uploader } from "./upload.js";

const HOLDOUT = 0.05;

const choice = (names, attributes) =>
  el("select", attributes, options(names.map((name) => [name, name])));
const number = (attributes) =>
  el("input", { type: "number", placeholder: "auto", step: "any", ...attributes });

export function specFields(models, onChange, signal) {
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
  const holdout = el("input", { type: "checkbox" });
  const labelUploads = uploader(signal);
  const labelFile = el("input", { type: "file", onchange: sendLabels });
  const labelPart = el(
    "div",
    {},
    field("Labels (node, label), to score and colour by", labelFile),
    labelUploads.node,
  );
  let dataset, labels;

  async function sendLabels() {
    const [file] = labelFile.files;
    labels = null;
    labelFile.setCustomValidity(file ? "The labels have not been read." : "");
    if (file) labels = await labelUploads.send(file, { kind: "labels" });
    else labelUploads.replaceWith();
    if (labels?.status === "ready") labelFile.setCustomValidity("");
    onChange();
  }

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
    labelPart.hidden = labelFile.disabled = dataset.kind !== "graph";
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
    params: Object.fromEntries(
      [...params.querySelectorAll("[name]")]
        .filter((control) => control.value)
        .map((control) => [
          control.name,
          control.type === "number" ? numberIn(control) : JSON.parse(control.value),
        ]),
    ),
    evaluate: {
      labels: !labelPart.hidden && labels?.status === "ready" ? labels.id : null,
      holdout: holdout.checked ? HOLDOUT : null,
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
    checkbox(`Hold out ${100 * HOLDOUT}% of the links, to score link prediction`, holdout),
    labelPart,
    el(
      "details",
      {},
      el("summary", {}, "More settings"),
      el(
        "div",
        { class: "row" },
        field("Epochs", epochs),
        field("Device", device),
        field("Memory limit", limit),
      ),
      params,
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
