// A tuned job's trials, as they finish.

import { runAgainAddress } from "../addresses.js";
import { action, badge, card, el, note, refresh, table } from "../dom.js";
import { duration, spelled } from "../format.js";
import { titleOf } from "../forms/titles.js";
import { metricTitle } from "./metrics.js";

/** `add` is given a batch of the job's events, and `show` the job. */
export function trialList() {
  const content = el("div");
  const node = card("Trials", content);
  node.hidden = true;
  const trials = []; // by number, since a new attempt may repeat the last one
  let job;

  function draw() {
    node.hidden = !job?.spec.tune?.space;
    if (node.hidden) return;
    const { space, metric, trials: most, seconds } = job.spec.tune;
    const paths = Object.keys(space);
    const winner = trials.find(
      (each) => each.outcome === "finished" && each.score === job.metrics.tune_score,
    );
    const rows = trials.map((each) => [
      each.trial ? String(each.trial) : "defaults",
      each.score?.toFixed(4),
      badge(each === winner ? "chosen" : each.outcome.replace("_", " ")),
      ...paths.map((path) => spelled(each[path])),
      duration(each.seconds),
    ]);
    const limit = seconds ? `, within ${duration(seconds)}` : "";
    refresh(
      content,
      note(`${trials.length} of up to ${most}${limit}. Scores are on validation data.`),
      rows.length > 0 &&
        table(
          ["Trial", metricTitle(metric), "Outcome", ...paths.map(titleOf), "Time"],
          rows,
          "long",
        ),
      job.best_spec &&
        el("p", {}, action("New job with the chosen settings", runAgainAddress(job, { best: 1 }))),
    );
  }

  function add(batch) {
    for (const { trial } of batch) if (trial) trials[trial.trial] = trial;
    draw();
  }
  return { node, add, show: (current) => draw((job = current)) };
}
