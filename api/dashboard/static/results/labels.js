// The map's colours.

import { all } from "../api.js";
import { el, field, options } from "../dom.js";
import { uploader } from "../submit/upload.js";
import { alerts, attempt } from "../tasks.js";

const PALETTE = [
  "#4269d0",
  "#efb118",
  "#ff725c",
  "#6cc5b0",
  "#3ca951",
  "#ff8ab7",
  "#a463f2",
  "#97bbf5",
  "#9c6b4e",
  "#c2255c",
];
const [OTHER, NONE] = ["#808080", "rgba(128, 128, 128, 0.3)"];

export const colourOf = (map, label) =>
  label < 0 ? NONE : label < map.labels.length ? PALETTE[label] : OTHER;

export function legend(map) {
  const used = new Set(map.label_of);
  const entries = [...map.labels.entries(), [map.labels.length, "another label"], [-1, "no label"]];
  const item = ([label, name]) =>
    el("li", {}, el("i", { style: `background: ${colourOf(map, label)}` }), name);
  return el("ul", { class: "legend" }, entries.filter(([label]) => used.has(label)).map(item));
}

/** `onChange` is first called once the choices are known. */
export function labelPicker(job, signal, onChange) {
  const [errors, uploads] = [alerts(), uploader(signal)];
  const select = el("select", { onchange: onChange }, options([["", "nothing"]]));
  const offer = (datasets) => select.append(...options(datasets.map(({ id, name }) => [id, name])));

  const file = el("input", { type: "file", class: "unseen" });
  file.addEventListener("change", async () => {
    const dataset = file.files[0] && (await uploads.send(file.files[0], { kind: "labels" }));
    if (dataset?.status !== "ready") return;
    uploads.replaceWith();
    offer([dataset]);
    select.value = dataset.id;
    onChange();
  });

  attempt(errors, async () => {
    const datasets = await all(["datasets"], { kind: "labels", status: "ready" }, signal);
    offer(datasets);
    select.value = datasets.find(({ id }) => id === job.spec.evaluate.labels)?.id ?? "";
    onChange();
  });

  return {
    controls: [field("Colour by", select), el("label", { class: "button" }, "Add labels", file)],
    status: [errors, uploads.node],
    value: () => select.value || null,
  };
}
