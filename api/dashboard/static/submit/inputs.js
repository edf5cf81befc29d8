// The fields of a spec that name a dataset or an earlier job, and what each of them accepts.

import { kindsLike, typesOf } from "../datasets/kinds.js";
import { valueAt } from "../forms/schemas.js";

/** Files about the nodes of a typed graph are asked for the type of their ids. */
const typesIn = (dataset) => (typesOf(dataset).length ? typesOf(dataset) : undefined);

const labels = ({ dataset }) => ({ kinds: ["labels"], types: typesIn(dataset) });

/** A split means what the dataset does, though its file may be saved differently. */
const split = ({ dataset }) => ({
  kinds: dataset.kind ? kindsLike(dataset) : [],
  implied: dataset.kind === "graph" && {
    directed: dataset.directed || null,
    bipartite: dataset.read_as.bipartite ? true : null,
  },
});

/** Each is given the job's `dataset`, all `jobs` that have vectors, and those of them that are `akin`. */
export const ACCEPTED = {
  features: ({ dataset, jobs }) => ({
    kinds: ["vectors"],
    jobs,
    types: typesIn(dataset),
    mayBeSeveral: dataset.kind === "triples",
  }),
  "init_from.job": ({ akin }) => ({ jobs: akin }),
  "evaluate.labels": labels,
  "evaluate.test_labels": labels,
  "evaluate.valid": split,
  "evaluate.test": split,
};

/** Pairs of a path and an id. */
export const inputsOf = (spec) =>
  ["dataset", ...Object.keys(ACCEPTED)]
    .flatMap((path) => [valueAt(spec, path)].flat().map((id) => [path, id]))
    .filter(([, id]) => id);
