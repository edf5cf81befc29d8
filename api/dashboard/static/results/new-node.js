// A node or an item that the job never saw: its vector, what is near it, and its likeliest label.

import { artifactRoute, get } from "../api.js";
import { details, el, field, fill, form, named, options, row } from "../dom.js";
import { percent } from "../format.js";
import { message } from "../messages.js";
import { alerts, latest, loaded } from "../tasks.js";
import { answerTable, askOne, listOptions } from "./answers.js";
import { featureFields } from "./feature-fields.js";
import { idSequence } from "./ids.js";

/** `scalingFile` is the artifact that lists the job's features, if it had any. */
export function newNode(job, { isItem, scalingFile, types }, signal) {
  const node = details(`Embed a new ${isItem ? "item" : "node"}`);
  const build = async () => {
    const { scaling } = scalingFile ? await get(artifactRoute(job, scalingFile), signal) : {};
    return panel(job, isItem, scaling, types, signal);
  };
  // A wide table's list of features is large, so it is fetched only when it is wanted.
  node.addEventListener("toggle", () => node.append(loaded(signal, build)), { once: true });
  return node;
}

function panel(job, isItem, scaling, types, signal) {
  const [errors, found] = [alerts(), el("div", { "aria-live": "polite" })];
  const neighbors = !isItem && idSequence("Linked to", job, () => fill(found), signal);
  const [featurePart, list] = [el("div"), listOptions(job, () => place())];
  const type = el("select", { onchange: showFeatures }, options(types.map((name) => [name, name])));
  let features;

  function showFeatures() {
    const isByType = Object.keys(scaling?.by_type ?? {}).length > 0;
    const own = isByType ? scaling.by_type[type.value] : scaling;
    features = own && featureFields(own);
    fill(featurePart, features?.node);
  }

  const place = latest(errors, signal, async (signal) => {
    fill(found);
    const linked = neighbors ? await neighbors.get() : [];
    if (!linked) return;
    const node = {
      id: type.value ? `${type.value}:new` : "new",
      neighbors: linked,
      features: features?.get(),
    };
    const answer = await askOne(job, "embed", { nodes: [node], ...list.get() }, signal);
    const { vector, label, probability, warning } = answer;
    fill(
      found,
      warning && message("warning", warning),
      label != null &&
        el("p", {}, "Its likeliest label is ", named(label), `, at ${percent(probability)}.`),
      el("h3", {}, "Nearest to it"),
      answerTable({ items: answer.neighbors }, { noun: isItem ? "Item" : "Node" }),
      details("Its vector", el("pre", { class: "vector" }, JSON.stringify(vector))),
    );
  });

  showFeatures();
  const controls = form(
    place,
    {},
    types.length > 0 && row(field("Type", type)),
    neighbors?.node,
    featurePart,
    row(list.length, el("button", {}, "Embed"), list.exact),
  );
  return el("div", { class: "halves" }, el("div", {}, controls, errors), found);
}
