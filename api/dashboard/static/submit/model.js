// The choice of a model, which starts at the one that suits the data.

import { tablesOf } from "../datasets/kinds.js";
import { el, field, fill, options, refresh } from "../dom.js";

const MANY_EDGES = 1e6;

/** The name of a model, and the reason for it if that is not plain. */
function suggestion(source, hasFeatures, hasGpu) {
  if (source.kind === "interactions") {
    if (hasFeatures) return ["two_tower", "the items have features"];
    return source.num_events ? ["two_tower", "the events have times"] : ["als"];
  }
  if (hasFeatures) return ["sgc", "the nodes have features"];
  if (kindOf(source) === "vectors") return ["largevis"];
  if (source.kind === "triples" && !tablesOf(source).length) return ["complex"];
  const isSlow = !hasGpu && source.num_edges >= MANY_EDGES;
  return isSlow ? ["cleora", "the graph is large, and no worker has a GPU"] : ["deepwalk"];
}

/** A job stands for its vectors. */
const kindOf = (source) => source.kind ?? "vectors";

const takesFeatures = (model) => !model.unused.includes("features");

export function modelChoice(models, workers) {
  const hasGpu = workers.some(({ devices }) => devices.some(({ kind }) => kind === "cuda"));
  const [select, summary] = [el("select", { oninput: () => want(select.value) }), el("small")];
  /** The user's choices, the latest first. One that suits the data comes before the suggestion. */
  const wanted = [];
  let kind;

  const want = (name) => wanted.unshift({ name, kind });
  const suitedTo = (source) => models.filter((it) => it.dataset_kinds.includes(kindOf(source)));

  /** Returns the model. With features, only the models that use them are offered. */
  function update(source, hasFeatures) {
    kind = kindOf(source);
    const suited = suitedTo(source).filter((each) => !hasFeatures || takesFeatures(each));
    const [usual, reason] = suggestion(source, hasFeatures, hasGpu);
    for (const each of wanted) each.kind ??= kind;
    const names = [...wanted.filter((each) => each.kind === kind).map(({ name }) => name), usual];
    const found = names.map((name) => suited.find((each) => each.name === name));
    const model = found.find(Boolean) ?? suited[0];
    refresh(select, options(suited.map(({ name }) => [name, name])));
    select.value = model.name;
    fill(
      summary,
      model.summary,
      model.name === usual && reason && ` It is suggested because ${reason}.`,
      hasFeatures && " Clear the features to choose among all models.",
    );
    return model;
  }

  return {
    node: el("div", {}, field("Model", select), summary),
    update,
    want,
    /** The model, if it is the user's own choice. */
    own: () => wanted.find(({ name }) => name === select.value)?.name,
    offersFeatures: (source) => suitedTo(source).some(takesFeatures),
  };
}
