// The map's colours.

import { all } from "../api.js";
import { filePicker } from "../datasets/picker.js";
import { el, named, notice } from "../dom.js";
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

const storedAs = (job) => `graphkiln-labels ${job.id}`;

/** The id of the labels that were last chosen for a job's map in this browser, or else of its own. */
export const labelsOf = (job) =>
  (localStorage.getItem(storedAs(job)) ?? job.spec.evaluate.labels) || undefined;

/** `onChange` is first called once the choices are known. `warning` belongs beside the map. */
export function labelPicker(job, signal, onChange) {
  const warning = notice(
    "warning",
    "The map's labels have been deleted, so it has no colours. Choose others below.",
  );
  warning.hidden = true;
  let picker, isReady;

  function onChoice(labels) {
    if (isReady) localStorage.setItem(storedAs(job), labels?.id ?? "");
    warning.hidden = isReady || Boolean(labels) || !labelsOf(job);
    onChange();
  }

  /** The service no longer has the chosen labels. */
  function forget() {
    picker.set(null);
    warning.hidden = false;
  }

  const node = loaded(signal, async () => {
    const [schemas, datasets] = await Promise.all([
      loadSchemas(signal),
      all(["datasets"], { kind: "labels", status: "ready" }, signal),
    ]);
    picker = filePicker({ title: "Labels", schemas, datasets }, onChoice, signal);
    picker.accept({ kinds: ["labels"] });
    picker.set(labelsOf(job));
    isReady = true;
    return picker.node;
  });
  return { node, warning, forget, value: () => picker?.get() };
}
