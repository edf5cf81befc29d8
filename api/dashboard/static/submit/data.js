// A job's data: a file, an earlier upload or job, or several tables that make a typed graph.

import { KINDS, kindsLike, serviceKind, tablesOf } from "../datasets/kinds.js";
import { filePicker, GUESSED } from "../datasets/picker.js";
import { el } from "../dom.js";

const DATA = {
  title: "Data",
  hint: "A graph's edges, users' ratings or purchases, triples, text or vectors.",
};
const NEXT_TABLE = { title: "Another table", hint: "Each table is added to those before it." };

/** `onChoice` is as for `filePicker`. */
export function dataChoice({ schemas, models, datasets, jobs }, onChoice, signal) {
  const next = filePicker({ ...NEXT_TABLE, schemas }, takeAppended, signal);
  const data = filePicker({ ...DATA, schemas, datasets, isLarge: true }, choose, signal);

  function choose(source) {
    next.node.hidden = !(source && tablesOf(source).length);
    if (!next.node.hidden) next.accept({ kinds: kindsLike(source), implied: { base: source.id } });
    onChoice(source);
  }

  function takeAppended(dataset) {
    if (!dataset) return;
    datasets.unshift(dataset);
    next.set(null);
    data.set(dataset.id);
  }

  async function settle() {
    await data.settle();
    if (!next.node.hidden) await next.settle();
  }

  const isTrained = (kind) => models.some((it) => it.dataset_kinds.includes(serviceKind(kind)));
  data.accept({ kinds: [GUESSED, ...Object.keys(KINDS).filter(isTrained)], jobs });
  next.accept({});
  return {
    node: el("section", { class: "card pickers" }, data.node, next.node),
    set: data.set,
    settle,
  };
}
