// What fields are called. One that is not listed has its own name, in words.

import { inWords } from "../format.js";

const TITLES = {
  dim: "Dimensions",
  deterministic: "Repeat exactly",
  max_seconds: "Time limit in seconds",
  checkpoint_seconds: "Seconds between checkpoints",
  init_from: "Start from",
  "init_from.job": "Start from",
  "init_from.freeze": "Keep its vectors",
  "init_from.drop_missing": "Allow losing most rows",
  index: "Approximate index",
  require: "Requirements",
  optimizer: "Optimizer",
  "optimizer.name": "Optimizer",
  "optimizer.lr": "Learning rate",
  params: "Model parameters",
  "evaluate.valid": "Validation links",
  "evaluate.test": "Test links",
  "evaluate.holdout": "Held-out share",
  "evaluate.after": "Score on events from",
  "evaluate.refit": "Finish on all rows",
  "evaluate.train_share": "Share of labels to learn from",
  "resources.devices": "Number of devices",
  "resources.workers": "Number of workers",
  tune: "Tune",
  "tune.seconds": "Seconds to search",
  "tune.metric": "Metric to maximise",
  "tune.space": "Search space",
  attach: "Keep the lists with their job",
  "params.neighbors": "Neighbours",
  decimal: "Decimal mark",
  since: "Keep events since",
  id_type: "Type of its ids",
  min_count: "Minimum count",
};

export function titleOf(path) {
  const name = path.slice(path.indexOf(".") + 1);
  return TITLES[path] ?? (name.length === 1 ? name : inWords(name));
}
