// Asking a job about its nodes, and listing what it answers.

import { get, post, route } from "../api.js";
import { badge, checkbox, el, field, linkButton, named, note, options, table } from "../dom.js";
import { message } from "../messages.js";

const LENGTHS = [10, 50, 200, 1000];

/** The one answer to a batch of one. Its error is thrown, with the name that is `unknown`. */
export async function askOne(job, name, body, signal) {
  const [answer] = (await post(route(["jobs", job.id, name]), body, signal)).items;
  if (!answer.error) return answer;
  const unknown = answer.error.code === "unknown_name" ? answer.error.name : undefined;
  throw Object.assign(new Error(answer.error.detail), { unknown });
}

export const closeMatches = async (job, like, signal) =>
  (await get(route(["jobs", job.id, "ids"], { like }), signal)).items;

export const idButton = (id, onPick) => linkButton(named(id), () => onPick(id));

export const idList = (ids, onPick) =>
  el(
    "ul",
    {},
    ids.map((id) => el("li", {}, idButton(id, onPick))),
  );

/**
 * The controls for how many answers a list has and, if the job has an index, for doing without it.
 * `get` gives those fields of a query.
 */
export function listOptions(job, onchange) {
  const select = el("select", { onchange }, options(LENGTHS.map((it) => [it, String(it)])));
  const exact = el("input", { type: "checkbox", onchange });
  const length = field("Answers", select);
  length.classList.add("length");
  return {
    length,
    exact: job.spec.index && checkbox("Exact, without the index", exact),
    get: () => ({ k: Number(select.value), exact: exact.checked }),
  };
}

/** In a layout, a score is minus a distance. */
export function answerTable({ items, warning }, { noun, onPick, isDistance }) {
  const [measure, sign] = isDistance ? ["Distance", -1] : ["Score", 1];
  const rows = items.map(({ id, score, known }) => [
    [onPick ? idButton(id, onPick) : named(id), known && [" ", badge("known")]],
    (sign * score).toFixed(3),
  ]);
  return [
    warning && message("warning", warning),
    rows.length ? table([noun, measure], rows, "long") : note("None is left to list."),
  ];
}
