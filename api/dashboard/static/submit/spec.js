// The fields of a job, of which those show that the chosen model has a use for.

import { filePicker } from "../datasets/picker.js";
import { card, details, el, fill } from "../dom.js";
import { isShown, offer, schemaField, settings, valuesOf } from "../forms/fields.js";
import { isWithin, nested, valueAt } from "../forms/schemas.js";
import { titleOf } from "../forms/titles.js";
import { prose } from "../messages.js";
import { featureList } from "./features.js";
import { ACCEPTED } from "./inputs.js";
import { modelChoice } from "./model.js";

/** Where fields stand. Any other is among the further settings. */
const PLACES = {
  features: ["features"],
  model: ["preset", "dim", "name", "attach", "init_from", "index", "tune"],
  scores: ["evaluate.after", "evaluate.holdout", "evaluate.refit", "evaluate"],
  memory: ["resources.device", "resources.memory_limit"],
};

/** For a service that can share a job among workers. */
const CLUSTER_PLACES = { ...PLACES, memory: [...PLACES.memory, "resources.workers"] };

/** Fields that mean nothing without one of some others. */
const NEEDS = {
  "init_from.freeze": ["init_from.job"],
  "init_from.drop_missing": ["init_from.job"],
  "evaluate.refit": ["evaluate.holdout", "evaluate.after"],
  "evaluate.train_share": ["evaluate.labels"],
  "evaluate.test_labels": ["evaluate.labels"],
  "evaluate.patience": ["evaluate.valid"],
};

const switchFor = (description) => ({ type: "boolean", default: false, description });

/** The form's own switches. `attach` goes beside the spec. */
const SWITCHES = {
  tune: switchFor("Search for better settings on validation data, and then train with the best."),
  attach: switchFor("They become that job's `topk.parquet`, which an alias of it then serves."),
};

/** A recommender is scored on this share, unless the user says otherwise. */
const USUAL_HOLDOUT = 0.1;

export function specFields({ schemas, models, datasets, jobs, workers }, onChange, signal) {
  const { dataset: _chosenBefore, model: _chosenBelow, ...common } = schemas.spec;
  const fields = Object.entries({ ...SWITCHES, ...common }).map(([path, schema]) => {
    if (!ACCEPTED[path]) return schemaField(path, schema);
    const about = {
      title: titleOf(path),
      hint: prose(schema.description ?? ""),
      schemas,
      datasets,
    };
    const picker = (path === "features" ? featureList : filePicker)(about, onChange, signal);
    picker.accept({ kinds: schemas.upload.kind.enum, jobs });
    return { path, ...picker };
  });
  const at = (path) => fields.find((each) => each.path === path);

  const [choice, paramsPart] = [modelChoice(models, workers), el("div")];
  const paramFields = new Map(); // models that have the same parameter share its value
  let [params, model, dataset, wasWarmStart, isHoldoutOwn] = [[]];
  at("evaluate.holdout").node.addEventListener("input", () => (isHoldoutOwn = true));

  const paramsOf = ({ params }) =>
    Object.entries(params).map(([name, schema]) => {
      const key = JSON.stringify([name, schema]);
      if (!paramFields.has(key)) paramFields.set(key, schemaField(`params.${name}`, schema));
      return paramFields.get(key);
    });

  function showModel(chosen) {
    if (chosen === model) return;
    [model, params] = [chosen, paramsOf(chosen)];
    fill(paramsPart, params.length > 0 && [el("h3", {}, titleOf("params")), settings(params)]);
    // A model that makes no vectors has little but its parameters.
    if (model.unused.includes("dim")) more.before(paramsPart);
    else more.firstChild.after(paramsPart);
  }

  /** After any change. `source` is the dataset, or the job whose vectors stand for one. */
  function update(source) {
    if (source !== dataset) at("attach").set(!source.lists);
    dataset = source;
    showModel(choice.update(source, Boolean(isUsed("features") && at("features").get())));

    const usualKind = (name) => models.find((each) => each.name === name)?.dataset_kinds[0];
    const akin = jobs.filter((job) => usualKind(job.spec.model) === usualKind(model.name));
    for (const each of fields) {
      each.accept?.(ACCEPTED[each.path]({ dataset, jobs, akin }));
      const isIdle = each.path === "init_from.job" && !akin.length && !wasWarmStart;
      if (each.path === "evaluate.holdout" && !isHoldoutOwn) each.set(usualHoldout());
      offer(each, isUsed(each.path) && !isIdle);
    }
    scores.hidden = !placed("scores").some(isShown);
    at("name").suggest(usualName());
  }

  function isUsed(path) {
    if (path === "features") return choice.offersFeatures(dataset);
    if (path === "attach") return model.name === "topk" && Boolean(dataset.spec);
    if (model.unused.some((section) => isWithin(path, section))) return false;
    if (path === "evaluate.after") return Boolean(dataset.num_events);
    const needed = path.startsWith("tune.") ? ["tune"] : NEEDS[path];
    return !needed || needed.some(isGiven);
  }

  const isGiven = (path) => isUsed(path) && at(path).get();

  const usualHoldout = () =>
    dataset.kind === "interactions" && !["evaluate.after", "evaluate.test"].some(isGiven)
      ? USUAL_HOLDOUT
      : null;

  function usualName() {
    const name = dataset.spec ? `${model.name} of ${dataset.name || dataset.id}` : dataset.name;
    return [...name].slice(0, common.name.anyOf[0].maxLength).join("");
  }

  const filledIn = (leftOut) =>
    nested(
      valuesOf([...fields, ...params])
        .filter(([path]) => !leftOut.includes(path))
        .map(([path, value]) => [path, path === "tune" ? {} : value]),
    );

  /** Before the first `update`. With `isWhole`, a spec without a holdout stays without one. */
  function set(spec, isWhole) {
    wasWarmStart = Boolean(spec.init_from);
    isHoldoutOwn = isWhole || spec.evaluate?.holdout !== undefined;
    const named = models.find(({ name }) => name === spec.model);
    if (named) choice.want(named.name);
    for (const each of [...fields, ...(named ? paramsOf(named) : [])]) {
      const value = valueAt(spec, each.path);
      if (value != null && value !== common[each.path]?.default) each.set(value);
    }
  }

  /** What the user has entered, for `set` to restore. Parameters belong to their model. */
  function entered() {
    const spec = filledIn(["attach", !isHoldoutOwn && "evaluate.holdout"]);
    if (isHoldoutOwn) spec.evaluate = { holdout: null, ...spec.evaluate };
    return { ...spec, dataset: dataset.id, model: spec.params ? model.name : choice.own() };
  }

  /** Empty fields show what the service has chosen for them. */
  function suggest(resolved) {
    for (const each of [...fields, ...params]) {
      if (each.path !== "name" && each.get() == null) each.suggest?.(valueAt(resolved, each.path));
    }
  }

  const within = (section) => fields.filter(({ path }) => isWithin(path, section));
  const places = workers.filter((each) => each.in_cluster).length > 1 ? CLUSTER_PLACES : PLACES;
  const placed = (place) => [...new Set(places[place].flatMap(within))];
  const others = fields.filter((each) => !Object.keys(places).flatMap(placed).includes(each));
  const more = details("More settings", el("h3", {}, "The run"), settings(others));
  const modelCard = card("Model", settings([choice, ...placed("model")]), more);
  const scores = card("Scoring", settings(placed("scores")));
  return {
    cards: [at("features").node, modelCard, scores],
    memory: settings(placed("memory")),
    fields: () => [...fields, ...params],
    value: () => ({
      dataset: dataset.id,
      model: model.name,
      name: usualName(),
      ...filledIn(["attach"]),
    }),
    query: () => ({ attach: isGiven("attach") || null }),
    settle: () => Promise.all(fields.filter(isShown).map((each) => each.settle?.())),
    update,
    set,
    entered,
    suggest,
  };
}
