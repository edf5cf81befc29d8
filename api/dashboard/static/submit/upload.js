// Sending a file, and showing how the service read it.

import { upload } from "../api.js";
import { el, facts, fill, notice } from "../dom.js";
import { count } from "../format.js";
import { alerts, latest } from "../tasks.js";

const DELIMITERS = { "\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space" };

/** `send` resolves to the dataset, ready or failed, or to nothing if the upload was refused. */
export function uploader(pageSignal) {
  const [errors, status] = [alerts(), el("div", { "aria-live": "polite" })];
  const run = latest(errors, pageSignal, (signal, work) => work(signal));

  async function send(file, query) {
    let dataset;
    const onProgress = (activity, value) =>
      fill(status, el("p", {}, el("progress", { value, "aria-label": activity }), ` ${activity}`));
    await run(async (signal) => {
      try {
        dataset = await upload(file, query, onProgress, signal);
      } finally {
        if (!signal.aborted) fill(status, dataset && reading(dataset));
      }
    });
    return dataset;
  }

  const replaceWith = (content) => run(() => fill(status, content));
  return { node: el("div", {}, errors, status), send, replaceWith };
}

export function reading(dataset) {
  if (dataset.error) return notice("error", `${dataset.name}: ${dataset.error.detail}`);
  const isGraph = dataset.kind === "graph";
  const pairs = [
    ["File", dataset.name],
    ["Nodes", count(dataset.num_nodes)],
    [isGraph ? "Edges" : dataset.kind, count(dataset.num_edges)],
    ["Relations", count(dataset.num_relations || null)],
    ["Directed", isGraph ? spell(dataset.directed) : null],
    ["Weighted", isGraph ? spell(dataset.weighted) : null],
    ...Object.entries(dataset.read_as).map(([name, value]) => [name, spell(value)]),
  ];
  return [facts(pairs), dataset.warnings.map((text) => notice("warning", text))];
}

function spell(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "object") return DELIMITERS[value] ?? value;
  return (
    value &&
    Object.entries(value)
      .map(([role, column]) => `${role}: ${column}`)
      .join(", ")
  );
}
