// The features of a new node or item: a field for each column that the job was trained on.

import { el, field, note, options } from "../dom.js";
import { decimal, shortened } from "../format.js";
import { settings } from "../forms/fields.js";

const MOST_NUMBER_FIELDS = 100;

/** `scaling` is as the job has stored it. `get` gives the values by column, or null if all are empty. */
export function featureFields(scaling) {
  const { columns, categories, separators, means } = scaling;
  const numbers = means.length - categories.length;
  const isByColumn = Boolean(columns) && numbers <= MOST_NUMBER_FIELDS;
  const parts = [
    ...(isByColumn
      ? columns.map((column, index) =>
          numberField(column, scaling.method !== "tfidf" && means[index]),
        )
      : [manyNumbers(columns ?? Array.from({ length: numbers }, (_, index) => String(index)))]),
    ...[...Map.groupBy(categories, ([column]) => column)].map(([column, pairs]) =>
      categoryField(
        column,
        pairs.map(([, value]) => value),
        separators[column],
      ),
    ),
  ];
  function get() {
    const given = parts.flatMap((part) => part.entries());
    return given.length ? Object.fromEntries(given) : null;
  }
  const hint =
    isByColumn && numbers > 0 && note("An empty number counts as the one shown in grey.");
  return { node: el("div", {}, hint, settings(parts)), get };
}

function numberField(column, mean) {
  const input = el("input", { type: "number", step: "any", placeholder: decimal(mean || 0) });
  return {
    node: field(shortened(column), input),
    entries: () => (input.value ? [[column, input.valueAsNumber]] : []),
  };
}

/** A column with a `separator` holds any number of tags. */
function categoryField(column, values, separator) {
  const sorted = values.toSorted((one, other) => one.localeCompare(other, "en", { numeric: true }));
  const choices = sorted.map((value) => [value, shortened(value)]);
  const select = el(
    "select",
    { multiple: Boolean(separator) },
    options(separator ? choices : [["", "none"], ...choices]),
  );
  const chosen = () => [...select.selectedOptions].map(({ value }) => value).filter(Boolean);
  const hint = separator && el("small", {}, "Hold Ctrl or ⌘ to choose several.");
  return {
    node: el("div", {}, field(shortened(column), select), hint),
    entries: () => (chosen().length ? [[column, chosen().join(separator)]] : []),
  };
}

/** One field for a matrix's columns, or for more than a form can show. */
function manyNumbers(columns) {
  const text = el("textarea", { rows: 2, spellcheck: "false" });
  const hint = `All ${columns.length} in order, or some by column, as in ${shortened(columns[0])}=1. Put commas between them.`;

  function entries() {
    const cells = text.value
      .split(/[,\n\t]/)
      .map((cell) => cell.trim())
      .filter(Boolean);
    const pairs = cells.map((cell) => cell.match(/^(.*?)\s*=\s*([^=]*)$/)?.slice(1));
    if (pairs.every(Boolean)) return pairs;
    if (cells.length === columns.length) return cells.map((cell, index) => [columns[index], cell]);
    throw new Error(`These are ${cells.length} numbers. ${hint}`);
  }

  return {
    node: el("div", { class: "whole" }, field("Numbers", text), el("small", {}, hint)),
    entries,
  };
}
