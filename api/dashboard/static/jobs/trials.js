// A tuned job's trials as they finish, and then the settings that won and why.

import { runAgainAddress } from "../addresses.js";
import { rowsOf } from "../api.js";
import { action, badge, card, details, el, facts, note, refresh, table } from "../dom.js";
import { duration, spelled } from "../format.js";
import { valueAt } from "../forms/schemas.js";
import { titleOf } from "../forms/titles.js";
import { metricTitle } from "./metrics.js";

const MOST_TRIALS = 1000;

/** `add` is given a batch of the job's events, and `show` the job. */
export function trialList(signal) {
  const content = el("div");
  const node = card("Tuning", content);
  node.hidden = true;
  const reported = []; // by number, since a new attempt may repeat the last one
  /** Only the stored trials say which was chosen: scores may be tied. */
  let job, stored;

  function draw() {
    node.hidden = !job?.spec.tune?.space;
    if (node.hidden) return;
    const { space, trials: most, seconds } = job.spec.tune;
    const trials = stored ?? reported.filter(Boolean);
    const limit = seconds ? `, within ${duration(seconds)}` : "";
    const all = [
      note(`${trials.length} of up to ${most}${limit}. Scores are on validation data.`),
      trials.length > 0 && trialTable(job, trials),
    ];
    if (!job.best_spec) return refresh(content, all);
    const chosen = (path) => [titleOf(path), spelled(valueAt(job.best_spec, path))];
    refresh(
      content,
      stored && el("p", {}, reasonFor(stored)),
      facts(Object.keys(space).map(chosen), "figures"),
      el("p", {}, action("New job with the chosen settings", runAgainAddress(job, { best: 1 }))),
    );
    refresh(folded.lastChild, all);
    folded.hidden = false;
  }

  const folded = node.appendChild(details("All trials", el("div")));
  folded.hidden = true;

  function add(batch) {
    for (const { trial } of batch) if (trial) reported[trial.trial] = trial;
    draw();
  }

  async function show(current) {
    const hasFile = current.best_spec && (current.spec.outputs?.includes("trials.parquet") ?? true);
    if (hasFile) stored ??= await rowsOf(current, "trials.parquet", { limit: MOST_TRIALS }, signal);
    draw((job = current));
  }

  return { node, add, show };
}

/** The chosen trial first. */
function trialTable(job, trials) {
  const paths = Object.keys(job.spec.tune.space);
  const cells = (each) => [
    each.trial ? String(each.trial) : "defaults",
    each.score?.toFixed(4),
    badge(each.chosen ? "chosen" : each.outcome.replace("_", " ")),
    ...paths.map((path) => spelled(each[path])),
    duration(each.seconds),
  ];
  const headings = ["Trial", metricTitle(job.spec.tune.metric), "Outcome", ...paths.map(titleOf)];
  const ordered = trials.toSorted((one, other) => (other.chosen ?? 0) - (one.chosen ?? 0));
  return table([...headings, "Time"], ordered.map(cells), "long");
}

/** The service takes the best finished trial among those that beat the defaults beyond noise. */
function reasonFor(trials) {
  const [defaults, winner] = [trials[0], trials.find((each) => each.chosen)];
  const score = (trial) => trial.score?.toFixed(4) ?? "no score";
  const rivals = trials.filter((each) => each !== winner && each.outcome === "finished");
  const best = rivals.reduce((one, other) => (other.score > one.score ? other : one), rivals[0]);
  const lead = winner.trial
    ? `Trial ${winner.trial} won with ${score(winner)}, where the defaults had ${score(defaults)}.`
    : `The defaults were kept, with ${score(winner)}.`;
  if (best?.score > winner.score) {
    return `${lead} Trial ${best.trial} had ${score(best)}, but its gain over the defaults is within the noise of the validation data, and may not hold on other data.`;
  }
  if (!winner.trial) return `${lead} No trial that finished did better.`;
  const tie = " Of the trials with that score, it is the first whose gain is beyond noise.";
  return lead + (best?.score === winner.score ? tie : " No trial that finished did better.");
}
