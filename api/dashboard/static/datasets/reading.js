// What a dataset holds, and how its file was read.

import { addressOf, linkOf } from "../addresses.js";
import { el, facts, named, note, table } from "../dom.js";
import { count, idEnding, instant, inWords, moment, shortened, spelled } from "../format.js";
import { messagesOf } from "../messages.js";
import { KINDS, tablesOf, TYPED_OPTIONS } from "./kinds.js";

const DELIMITERS = { "\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space" };

const countsOf = (dataset) =>
  Object.entries(KINDS[dataset.kind]?.[1] ?? {})
    .filter(([field]) => dataset[field] != null)
    .map(([field, noun]) => [noun, count(dataset[field])]);

const singular = (noun) => noun.replace(/ies$/, "y").replace(/s\b/, "");

export const contents = (dataset) =>
  countsOf(dataset)
    .map(([noun, number]) => `${number} ${number === "1" ? singular(noun) : noun}`)
    .join(", ");

/** What a dataset's file did to its base. */
export const relationToBase = ({ options, upload_bytes }) =>
  options.remove || !upload_bytes ? "Removed from" : "Appended to";

/** A dataset or a job, in a list to choose from. */
export function sourceTitle(source) {
  const about = source.spec?.model ?? contents(source);
  const name = shortened(source.name || source.id, 40);
  const change =
    source.base && `${relationToBase(source).toLowerCase()} ${idEnding({ id: source.base })}`;
  return [name, change, moment(source.created_at), about, idEnding(source)]
    .filter(Boolean)
    .join(" · ");
}

/** A dataset or a job that has been chosen. `linkTo` is as for `message`. */
export function description(source, linkTo) {
  if (source.spec) return note("The vectors of ", linkOf(source));
  const base = source.base && el("a", { href: addressOf(source.base) }, "an earlier dataset");
  const change = base && [`, ${relationToBase(source).toLowerCase()} `, base];
  return [el("p", {}, named(source.name), change), reading(source), messagesOf(source, linkTo)];
}

export function reading(dataset) {
  if (dataset.status !== "ready") return null;
  const { first_rows: rows, ...readAs } = dataset.read_as;
  const [isGraph, tables] = [dataset.kind === "graph", tablesOf(dataset)];
  const found = Object.entries({
    first_event: instant(dataset.first_time),
    last_event: instant(dataset.last_time),
    ...(isGraph && { directed: dataset.directed, weighted: dataset.weighted }),
    ...readAs,
  }).filter(([name]) => !(tables.length && TYPED_OPTIONS.includes(name)));
  const pairs = [...countsOf(dataset), ...found.map(([name, value]) => [name, spell(value)])];
  return [
    facts(pairs.map(([name, value]) => [inWords(name), value && named(value)])),
    el("div", { class: "samples" }, rows?.length > 0 && firstRows(rows), typedTables(tables)),
  ];
}

function firstRows(rows) {
  const cell = ([column, value]) => named((column === "time" ? instant : spelled)(value) ?? "");
  const cells = rows.map((each) => Object.entries(each).map(cell));
  return table(Object.keys(rows[0]).map(inWords), cells, "first-rows");
}

function typedTables(tables) {
  const cells = (it) =>
    [it.relation_name, it.source_type, it.target_type].map((name) => named(name ?? ""));
  return tables.length > 0 && table(["Table", "From", "To"], tables.map(cells), "tables");
}

function spell(value) {
  if (value?.constructor !== Object) return DELIMITERS[value] ?? spelled(value);
  return Object.entries(value)
    .map(([role, column]) => `${role}: ${column}`)
    .join(", ");
}
