// The map's colours.

import { all } from "../api.js";
import { filePicker } from "../datasets/picker.js";
import { el, named } from "../dom.js";
import { loadSchemas } from "../forms/schemas.js";
import { loaded } from "../tasks.js";

const [OTHER, NONE] = ["#808080", "rgba(128, 128, 128, 0.3)"];

export const colourOf = (map, label) => (label < 0 ? NONE : (map.colors[label] ?? OTHER));

export function legend(map) {
  const used = new Set(map.label_of);
  const entries = [...map.labels.entries(), [map.labels.length, "another label"], [-1, "no label"]];
  const item = ([label, name]) =>
    el("li", {}, el("i", { style: `background: ${colourOf(map, label)}` }), named(name));
  return el("ul", { class: "legend" }, entries.filter(([label]) => used.has(label)).map(item));
}

/** `onChange` is first called once the choices are known. */
export function labelPicker(job, signal, onChange) {
  let picker;
  const node = loaded(signal, async () => {
    const [schemas, datasets] = await Promise.all([
      loadSchemas(signal),
      all(["datasets"], { kind: "labels", status: "ready" }, signal),
    ]);
    picker = filePicker({ title: "Labels", schemas, datasets }, onChange, signal);
    picker.accept({ kinds: ["labels"] });
    picker.set(job.spec.evaluate.labels);
    return picker.node;
  });
  return { node, value: () => picker?.get() };
}
