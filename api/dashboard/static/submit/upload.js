// Sending a file, and showing how the service read it.

import { upload } from "../api.js";
import { el, facts, fill, notice } from "../dom.js";
import { count } from "../format.js";
import { alerts, latest } from "../tasks.js";

const DELIMITERS = { "\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space" };
const NOUNS = {
  graph: ["Nodes", "Edges"],
  triples: ["Nodes", "Triples"],
  labels: ["Nodes", "Labels"],
  text: ["Words", "Edges"],
  vectors: ["Vectors", "Numbers in each"],
};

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
  const [nodes, edges] = NOUNS[dataset.kind];
  const pairs = [
    ["File", dataset.name],
    [nodes, count(dataset.num_nodes)],
    [edges, count(dataset.num_features || dataset.num_edges)],
    ["Relations", count(dataset.num_relations || null)],
    ["Directed", isGraph ? spell(dataset.directed) : null],
    ["Weighted", isGraph ? spell(dataset.weighted) : null],
    ...Object.entries(dataset.read_as).map(([name, value]) => [name.replace("_", " "), spell(value)]),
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
