// What the metrics are called, and how to read them.

import { el, facts, note } from "../dom.js";
import { count, decimal } from "../format.js";

const METRICS = {
  micro_f1: ["Micro-F1", "Labels predicted; 1 is perfect"],
  macro_f1: ["Macro-F1", "The same, each label counting equally"],
  auc: ["AUC", "Held-out edges beat random pairs; 0.5 is chance"],
  mrr: ["MRR", "Mean of 1 / rank; 1 is perfect"],
  mr: ["Mean rank", "Of the right answer; 1 is perfect"],
  hits_at_1: ["Hits@1", "Right answers ranked first"],
  hits_at_3: ["Hits@3", "Right answers in the first 3"],
  hits_at_10: ["Hits@10", "Right answers in the first 10"],
  baseline_mrr: ["Baseline MRR", "Of ranking the nodes by degree alone"],
  knn_accuracy: ["kNN accuracy", "Labels told from the nearest points; 1 is perfect"],
  neighbor_recall: ["Neighbour recall", "True nearest neighbours that the search found"],
  new_nodes: ["New nodes", "Not in the job that it started from"],
  dropped_nodes: ["Dropped nodes", "Only in the job that it started from"],
  tune_trials: ["Trials", "Settings that were tried"],
  tune_default_score: ["Defaults' validation score", "What the search had to beat"],
  tune_score: ["Winner's validation score", "Of the settings that were trained"],
  unknown_triples: ["Unknown triples", "With a name that was not trained on"],
  unknown_edges: ["Unknown edges", "With a name that was not trained on"],
};

const show = (value) => (Number.isInteger(value) ? count(value) : decimal(value));

export function headline(metrics) {
  const name = Object.keys(METRICS).find((name) => metrics[name] != null);
  return name && `${METRICS[name][0]} ${show(metrics[name])}`;
}

export function metricList(metrics) {
  const pairs = Object.entries(metrics).map(([name, value]) => {
    const [title, meaning] = METRICS[name] ?? [name];
    return [title, value == null ? null : [show(value), el("small", {}, meaning)]];
  });
  if (pairs.length) return facts(pairs, "figures");
  return note("Nothing was measured. To score a run, give it labels or hold out some links.");
}
