// The field for features: one file, or for a typed graph one for each type.

import { filePicker } from "../datasets/picker.js";
import { button, el } from "../dom.js";

const HINT = "Optional. A table or a matrix with a row for each node or item.";

/** It takes the arguments of `filePicker`, and has the same methods. */
export function featureList(settings, onChange, signal) {
  const [pickers, list] = [[], el("div", { class: "pickers" })];
  const more = button("Add the features of another type", () => add().focus());
  let accepted;

  function add() {
    const own = pickers.length
      ? { title: `Features ${pickers.length + 1}`, hint: null }
      : { hint: HINT };
    const picker = filePicker({ ...settings, ...own }, onChange, signal);
    picker.accept(accepted);
    pickers.push(picker);
    list.append(picker.node);
    return picker;
  }

  function accept(given) {
    accepted = given;
    if (!pickers.length) add();
    for (const picker of pickers) picker.accept(accepted);
    more.hidden = !accepted.mayBeSeveral || !pickers.every((picker) => picker.get());
  }

  function get() {
    const ids = pickers.map((picker) => picker.get()).filter(Boolean);
    return ids.length > 1 ? ids : ids[0];
  }

  return {
    node: el("section", { class: "card" }, list, more),
    accept,
    get,
    set: (ids) => [ids].flat().forEach((id, index) => (pickers[index] ?? add()).set(id)),
    settle: () => Promise.all(pickers.map((picker) => picker.settle())),
    focus: () => pickers[0].focus(),
  };
}
