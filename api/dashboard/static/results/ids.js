// Controls for a job's ids, which suggest them as the user types.

import { button, el, field, fill, linkButton, named, row } from "../dom.js";
import { alerts, attempt, debounce, latest } from "../tasks.js";
import { askOne, closeMatches } from "./answers.js";

let lastList = 0;

/** Returns a list to place beside the input, which holds the ids that are like its text. */
export function suggestions(input, job, signal) {
  const list = el("datalist", { id: `ids-${++lastList}` });
  // Its errors go unseen, since the query itself reports them.
  const suggest = latest(alerts(), signal, async (signal) => {
    const ids = input.value ? await closeMatches(job, input.value, signal) : [];
    fill(
      list,
      ids.map((value) => el("option", { value })),
    );
  });
  input.setAttribute("list", list.id);
  input.addEventListener("input", debounce(suggest));
  return list;
}

/**
 * Several ids in order, such as a session. Only those that the job has a vector for can be added, so
 * the list is what a query uses. `get` first adds any id that has only been typed.
 */
export function idSequence(title, job, onChange, signal) {
  const [errors, chips] = [alerts(), el("ol", { class: "chips" })];
  const input = el("input", { onkeydown, onpaste });
  const ids = [];

  function show() {
    const chip = (id, index) => {
      const drop = linkButton("×", () => onChange(show(ids.splice(index, 1))));
      drop.ariaLabel = `Remove ${id}`;
      return el("li", {}, named(id), drop);
    };
    fill(chips, ids.map(chip));
  }

  async function add(id) {
    await askOne(job, "neighbors", { ids: [id], k: 1 }, signal);
    show(ids.push(id));
  }

  let adding = Promise.resolve();
  /** Resolves to the error of the first id that is refused, which is left in the input. */
  function addAll(typed) {
    input.value = "";
    const addEach = async () => {
      for (const id of typed.filter(Boolean)) {
        await add(id).catch((error) => Promise.reject(((input.value = id), error)));
      }
    };
    return (adding = adding.then(() => attempt(errors, addEach)));
  }

  const addAndTell = async (typed) => (await addAll(typed)) || onChange();

  function onkeydown(event) {
    if (event.key !== "Enter" || !input.value) return;
    event.preventDefault();
    addAndTell([input.value]);
  }

  function onpaste(event) {
    const lines = event.clipboardData.getData("text").split(/\r?\n/);
    if (lines.length < 2) return;
    event.preventDefault();
    addAndTell(lines);
  }

  const controls = row(
    field(title, input),
    button("Add", () => addAndTell([input.value])),
  );
  return {
    node: el("div", {}, controls, suggestions(input, job, signal), chips, errors),
    /** Resolves to null if a typed id is refused. */
    get: async () => ((await addAll([input.value])) ? null : [...ids]),
  };
}
