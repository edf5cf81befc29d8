// What a job that has succeeded shows. Its files tell which parts it has.

import { newJobAddress, runAgainAddress } from "../addresses.js";
import { promotionCard } from "../aliases/promotion.js";
import { all, artifactRoute, get } from "../api.js";
import { action, card, el, note, row } from "../dom.js";
import { headline, metricList } from "../jobs/metrics.js";
import { loaded } from "../tasks.js";
import { downloads } from "./downloads.js";
import { explorer } from "./explorer.js";
import { labelsOf } from "./labels.js";
import { newNode } from "./new-node.js";
import { recommendations } from "./recommendations.js";
import { lists, predictions, relationMetrics } from "./tables.js";

export const results = (job, signal) =>
  loaded(signal, async () => {
    const [models, artifacts, manifest] = await Promise.all([
      all(["models"], {}, signal),
      all(["jobs", job.id, "artifacts"], {}, signal),
      get(artifactRoute(job, "manifest.json"), signal),
    ]);
    const [kind] = models.find(({ name }) => name === job.spec.model).dataset_kinds;
    const has = (name) => artifacts.some((each) => each.name === name);
    const hasVectors = has("embeddings.npy") || has("embeddings.parquet");
    /** For a node model on a typed graph: triples of a type, a relation and a type. */
    const linkTypes = manifest.relation_types ?? [];
    const placing = {
      isItem: kind === "interactions",
      scalingFile: job.spec.features && ["content.json", "projection.json"].find(has),
      types: [...new Set(linkTypes.flatMap(([head, , tail]) => [head, tail]))].filter(Boolean),
    };
    const canPlace = kind === "graph" || has("content.npy");
    const madeOnRequest = [hasVectors && "embeddings.txt", has("topk.parquet") && "topk.csv"];
    return [
      (hasVectors || !has("topk.parquet")) && quality(job),
      has("users.parquet") && recommendations(job, signal),
      has("topk.parquet") && lists(job, signal),
      hasVectors && explorer(job, kind, linkTypes, signal),
      has("predictions.parquet") && predictions(job, signal),
      has("relation_metrics.parquet") && relationMetrics(job, signal),
      hasVectors && nextSteps(job, canPlace && newNode(job, placing, signal)),
      hasVectors && promotionCard(job, signal),
      downloads(job, [...artifacts, ...madeOnRequest.filter(Boolean).map((name) => ({ name }))]),
    ];
  });

function quality(job) {
  const address = runAgainAddress(job, { field: "evaluate" });
  const advice = el("a", { href: address }, "run it again with something to score it on");
  const unscored = !headline(job.metrics) && note("It has no score. You can ", advice, ".");
  return card("Quality", unscored, metricList(job.metrics));
}

function nextSteps(job, more) {
  const address = (spec) => newJobAddress({ dataset: job.id, ...spec });
  const layout = () =>
    address({
      model: "largevis",
      params: { metric: "cosine" },
      evaluate: { labels: labelsOf(job) },
    });
  const layOut = action("Lay out", layout());
  // The labels on the map may have changed since the link was made.
  for (const event of ["pointerdown", "focus", "click"]) {
    layOut.addEventListener(event, () => (layOut.href = layout()));
  }
  return card(
    "Next",
    row(
      (job.best_spec ?? job.spec).dim > 3 && layOut,
      action("Make lists for everyone", address({ model: "topk" })),
    ),
    more,
  );
}
