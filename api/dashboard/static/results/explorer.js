// The map, beside a question about a node: what is near it, or what it is likely to link to.

import { rowsOf } from "../api.js";
import { card, checkbox, el, field, fill, form, named, note, options, row } from "../dom.js";
import { shortened } from "../format.js";
import { alerts, latest, loaded } from "../tasks.js";
import { answerTable, askOne, closeMatches, idList, listOptions } from "./answers.js";
import { nodeMap } from "./map.js";

const NEAREST = ["nearest", "Nearest neighbours"];
/** By the kind of dataset that the model is for. The others name the end that the node is. */
const QUESTIONS = {
  graph: [NEAREST, ["head", "Likely links"]],
  triples: [NEAREST, ["head", "Likely tails"], ["tail", "Likely heads"]],
};
const MOST_LISTED_RELATIONS = 2000;

/** What leaving out the linked nodes means for each question. */
const LEFT_OUT = {
  nearest: ["Only nodes not linked to it", "Any link in the training data counts."],
  graph: ["Leave out known links", "A link is known if the training data has it."],
  triples: [
    "Leave out known triples",
    "A triple is known if the training data has it, with this relation and in this direction. Other relations, validation and test triples do not count.",
  ],
};

/** `linkTypes` are the triples of a type, a relation and a type, for a node model on a typed graph. */
export function explorer(job, kind, linkTypes, signal) {
  const [errors, found] = [alerts(), el("div", { "aria-live": "polite" })];
  const text = el("input", { type: "search", required: true });
  const question = el("select", {}, options(QUESTIONS[kind] ?? [NEAREST]));
  const [prefix, unlinked] = [el("input"), el("input", { type: "checkbox" })];
  const [noun, isLayout] = [kind === "interactions" ? "Item" : "Node", kind === "vectors"];
  const list = listOptions(job);
  let relation;

  async function answer(id, signal) {
    const [end, narrowed] = [question.value, { prefix: prefix.value, ...list.get() }];
    if (end === "nearest") {
      const body = { ids: [id], exclude_linked: unlinked.checked, ...narrowed };
      return [["Nearest to ", named(id)], await askOne(job, "neighbors", body, signal)];
    }
    const query = { [end]: id, relation: relation?.value || null };
    const body = { queries: [query], filter_known: unlinked.checked, ...narrowed };
    const triple = [query.head ?? "?", query.relation, query.tail ?? "?"];
    const title = query.relation
      ? triple.map((it) => shortened(it)).join(", ")
      : ["Links from ", named(id)];
    return [title, await askOne(job, "predict", body, signal)];
  }

  function show(title, content) {
    const hadFocus = found.contains(document.activeElement);
    const heading = el("h3", { tabindex: -1 }, title);
    fill(found, heading, content);
    if (hadFocus) heading.focus();
  }

  const ask = latest(errors, signal, async (signal, picked) => {
    const id = (text.value = picked ?? text.value);
    try {
      const [title, answered] = await answer(id, signal);
      show(title, answerTable(answered, { noun, onPick: ask, isDistance: isLayout }));
      await map.highlight([id, ...answered.items.map((item) => item.id)], signal);
    } catch (error) {
      if (error.unknown !== id) {
        if (!signal.aborted) fill(found);
        throw error;
      }
      const matches = await closeMatches(job, id, signal);
      show(matches.length ? "Close matches" : ["No id is like ", named(id)], idList(matches, ask));
    }
  });

  const relationPart = el("div", { hidden: true });
  if (kind === "triples") {
    const control = loaded(signal, async () =>
      field("Relation", (relation = await relationControl(job, signal))),
    );
    fill(relationPart, control);
  } else if (kind === "graph" && linkTypes.length) {
    relation = relationList(
      linkTypes.map(([, name]) => name),
      [["", "any"]],
    );
    fill(relationPart, field("Relation", relation));
  }
  const [questionPart, unlinkedName, known] = [field("Show", question), el("span"), note()];
  const unlinkedPart = el("div", {}, checkbox(unlinkedName, unlinked), known);
  questionPart.hidden = question.length === 1;
  // Only vectors have their neighbours searched for, and they have no links. Nor have items.
  unlinkedPart.hidden =
    kind === "interactions" || (isLayout && (job.best_spec ?? job.spec).params.neighbors != null);

  function showQuestion() {
    relationPart.hidden = question.value === "nearest";
    const [name, meaning] = LEFT_OUT[relationPart.hidden ? "nearest" : kind];
    fill(unlinkedName, name);
    fill(known, meaning);
  }

  function onchange({ target }) {
    showQuestion();
    if (target !== text && text.value) ask();
  }

  showQuestion();
  const map = nodeMap(job, ask, signal);
  fill(found, note("Search for an id, or click the map."));
  const controls = form(
    () => ask(),
    { onchange },
    row(field(noun, text), list.length, el("button", {}, "Find")),
    row(questionPart, field("Ids that start with", prefix)),
    relationPart,
    unlinkedPart,
    list.exact,
  );
  const side = el("div", { class: "side" }, controls, errors, found);
  return card("Map", el("div", { class: "explorer" }, map.node, side));
}

/** A list of them all or, if they are too many, a text field. */
async function relationControl(job, signal) {
  const rows = await rowsOf(job, "relations.parquet", { limit: MOST_LISTED_RELATIONS + 1 }, signal);
  if (rows.length > MOST_LISTED_RELATIONS) return el("input", { value: rows[0].id });
  return relationList(rows.map(({ id }) => id));
}

function relationList(names, first = []) {
  const pairs = [...new Set(names)].sort().map((name) => [name, shortened(name)]);
  return el("select", {}, options([...first, ...pairs]));
}
