// The results that are tables of a job's own files: lists, predicted labels, and scores by relation.

import { MOST_ROWS, rowsOf } from "../api.js";
import { card, el, field, fill, form, named, note, table } from "../dom.js";
import { count, inWords, percent, spelled } from "../format.js";
import { metricTitle, metricValue } from "../jobs/metrics.js";
import { alerts, latest, loaded } from "../tasks.js";
import { suggestions } from "./ids.js";

const FIRST_ROWS = 200;

function cell([column, value]) {
  if (column === "probability") return percent(value);
  if (column === "score") return value.toFixed(3);
  return typeof value === "number" ? metricValue(column, value) : named(spelled(value) ?? "");
}

async function rowTable(job, name, query, titleOf, signal) {
  const limit = Math.min(query.limit + 1, MOST_ROWS); // one more tells whether these are all
  const found = await rowsOf(job, name, { ...query, limit }, signal);
  const rows = found.slice(0, query.limit);
  if (!rows.length) {
    return query.id
      ? note(`${name} has no row of `, named(query.id), ".")
      : note(`${name} is empty.`);
  }
  return [
    table(
      Object.keys(rows[0]).map(titleOf),
      rows.map((each) => Object.entries(each).map(cell)),
      "long",
    ),
    found.length === limit && note(`These are the first ${count(rows.length)} rows of ${name}.`),
  ];
}

/** A file's first rows, or all those of one id. With `suggests`, its ids are the job's nodes. */
function searchable(job, name, { label, suggests }, signal) {
  const [errors, found] = [alerts(), el("div", { "aria-live": "polite" })];
  const id = el("input", { type: "search", oninput: () => id.value || search() });
  const search = latest(errors, signal, async (signal) => {
    const query = id.value ? { id: id.value, limit: MOST_ROWS } : { limit: FIRST_ROWS };
    fill(found, await rowTable(job, name, query, inWords, signal));
  });
  search();
  const controls = form(search, { class: "row" }, field(label, id), el("button", {}, "Look up"));
  return [controls, suggests && suggestions(id, job, signal), errors, found];
}

export const lists = (job, signal) =>
  card("Lists", searchable(job, "topk.parquet", { label: "Whose list" }, signal));

export const predictions = (job, signal) =>
  card(
    "Predicted labels",
    note("Each node's likeliest label, also where its label was given."),
    searchable(job, "predictions.parquet", { label: "Whose label", suggests: true }, signal),
  );

export function relationMetrics(job, signal) {
  const titleOf = (name) =>
    ({ direction: "Predicted end", count: "Triples" })[name] ?? metricTitle(name);
  const rows = () =>
    rowTable(job, "relation_metrics.parquet", { limit: MOST_ROWS }, titleOf, signal);
  return card("Quality by relation", loaded(signal, rows));
}
