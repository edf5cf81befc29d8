// What the metrics are called, and how to read them.

import { el, facts } from "../dom.js";
import { bytes, duration, inWords, spelled } from "../format.js";

/** The first that a job has is its main one. `N` stands for a number in the name. */
const METRICS = {
  recall_at_N: ["Recall@N", "Share of a user's test items in their first N"],
  micro_f1: ["Micro-F1", "Labels predicted; 1 is perfect"],
  mrr: ["Mean reciprocal rank", "Mean of 1 / the right answer's rank; 1 is perfect"],
  auc: ["AUC", "Held-out edges beat random pairs; 0.5 is chance"],
  knn_accuracy: ["kNN accuracy", "Labels told from the nearest points; 1 is perfect"],
  macro_f1: ["Macro-F1", "Labels predicted, each label counting equally"],
  ndcg_at_N: ["NDCG@N", "Like recall, but earlier places count more"],
  hits_at_N: ["Hits@N", "Share of right answers in the first N"],
  mr: ["Mean rank", "Of the right answer; 1 is perfect"],
  fallback_recall_at_N: ["Fallback's recall@N", "Of what is popular now, which visitors get"],
  new_user_recall_at_N: ["New users' recall@N", "Users with no history, given what is popular"],
  new_item_recall_at_N: ["New items' recall@N", "Items with no history, ranked among themselves"],
  old_item_recall_at_N: ["Old items' recall@N", "Items with a history, ranked among themselves"],
  coverage: ["Coverage", "Share of the items that someone is recommended"],
  neighbors_kept: ["Neighbours kept", "Share of the true neighbours that stay near"],
  neighbor_recall: ["Neighbour recall", "True nearest neighbours that the search found"],
  tune_score: ["Winner's validation score", "Of the settings that were trained"],
  tune_default_score: ["Defaults' validation score", "What the search had to beat"],
  index_recall_at_N: ["Index recall@N", "Share of the exact links or items that the index finds"],
  neighbor_index_recall_at_N: [
    "Neighbour index recall@N",
    "Share of the exact neighbours that the index finds",
  ],
  tune_trials: ["Trials", "Settings that were tried"],
  best_epoch: ["Best epoch", "Its vectors were kept"],
  new_nodes: ["New nodes", "Not in the job that it started from"],
  dropped_nodes: ["Dropped nodes", "Only in the job that it started from"],
  nodes_without_edges: ["Nodes without edges", "Placed by their features alone"],
  nodes_without_features: ["Nodes without features", "Placed by their neighbours alone"],
  items_without_events: ["Items without events", "Placed by their features alone"],
  items_without_features: ["Items without features", "Placed by their events alone"],
  hops_side_by_side: [
    "Hops side by side",
    "1 if a node's features stand apart from its neighbours'",
  ],
  structure_share: ["Share of structure", "How much of a vector comes from the links alone"],
  seen_links: ["Seen links", "Left out of the scores, because the model had seen them"],
  unknown_triples: ["Unknown triples", "With a name that was not trained on"],
  unknown_edges: ["Unknown edges", "With a name that was not trained on"],
};
const ORDER = Object.keys(METRICS);
const LAST_SCORE = ORDER.indexOf("tune_default_score");

/** What a job on several workers measures of its run. They say nothing of its quality. */
const TRAFFIC = {
  sent_bytes: ["Sent between workers", bytes],
  sent_bytes_per_sweep: ["Sent in each sweep", bytes],
  waiting_seconds: ["A worker's wait for the others", duration],
};

export const trafficOf = (metrics) =>
  Object.entries(TRAFFIC).map(([name, [title, format]]) => [title, format(metrics[name])]);

export function knownMetric(name) {
  const [, valid, baseline, stem, number = ""] = name.match(/^(valid_)?(baseline_)?(.*?)(\d+)?$/s);
  const key = [stem + number, `${stem}N`].find((each) => ORDER.includes(each));
  if (!key) return null;
  const [title, meaning] = METRICS[key].map((text) => text.replace(/\bN\b/, number));
  const place = ORDER.indexOf(key);
  const isScore = place <= LAST_SCORE;
  return {
    title: [title, baseline && "of the baseline", valid && "(validation)"]
      .filter(Boolean)
      .join(" "),
    meaning: baseline ? "The strongest simple rule; a useful model beats it" : meaning,
    isScore,
    // Scores on the test data, then those on validation data, then the rest. A baseline follows its score.
    rank:
      place -
      number / 1000 +
      (baseline ? 1e-4 : 0) +
      100 * (!isScore ? 2 : Boolean(valid) || key.startsWith("tune_")),
  };
}

const metricOf = (name) => ({ name, title: inWords(name), rank: 1000, ...knownMetric(name) });

export const metricTitle = (name) => metricOf(name).title;

/** Scores have as many places as each other, and counts have none. */
export const metricValue = (name, value) =>
  knownMetric(name)?.isScore && value <= 1 ? value?.toFixed(4) : spelled(value);

/** The metrics of quality, with the main one first. */
export const inOrder = (names) =>
  names
    .filter((name) => !TRAFFIC[name])
    .map(metricOf)
    .sort((one, other) => one.rank - other.rank);

const measured = (metrics) => inOrder(Object.keys(metrics).filter((name) => metrics[name] != null));

export function headline(metrics) {
  const [main] = measured(metrics);
  return main?.isScore && `${main.title} ${metricValue(main.name, metrics[main.name])}`;
}

const baselineOf = ({ name }) => name.replace(/^(valid_)?/, "$1baseline_");

/** The main score and its baseline lead. Any other baseline stands under its score. */
export function metricList(metrics) {
  const all = measured(metrics);
  const [main] = all;
  const leading = all.filter((it) => main.isScore && (it === main || it.name === baselineOf(main)));
  const baselines = all.map(baselineOf);
  const others = all.filter((it) => !leading.includes(it) && !baselines.includes(it.name));

  function figure(metric) {
    const { name, title, meaning } = metric;
    const baseline = metric === main ? null : metrics[baselineOf(metric)];
    const beside = baseline != null && el("small", {}, `Baseline: ${metricValue(name, baseline)}`);
    return [title, [metricValue(name, metrics[name]), beside, el("small", {}, meaning)]];
  }
  const list = (shown, kind) => shown.length > 0 && facts(shown.map(figure), kind);
  return el("div", { class: "metrics" }, list(leading, "figures main"), list(others, "figures"));
}
