// The fields that say how to read a file. One that is left empty is worked out from the file.

import { el, field, options } from "../dom.js";

const COLUMNS = {
  graph: ["source", "target", "weight"],
  triples: ["head", "relation", "tail"],
  vectors: ["id", "vector"],
};
const YES_OR_NO = [
  ["true", "yes"],
  ["false", "no"],
];
const DELIMITERS = ["tab", "comma", "semicolon", "bar", "space"].map((name) => [name, name]);

export function readingFields(kind) {
  const choice = (name, pairs) => el("select", { name }, options([["", "detect"], ...pairs]));
  const encoding = field("Encoding", el("input", { name: "encoding", placeholder: "UTF-8" }));
  const count = (name) => el("input", { name, type: "number", min: 1, placeholder: "5" });
  if (kind === "text") {
    return [field("Window", count("window")), field("Minimum count", count("min_count")), encoding];
  }
  return [
    kind === "graph" && field("Directed", choice("directed", YES_OR_NO)),
    kind === "graph" && field("Bipartite", choice("bipartite", YES_OR_NO)),
    field("Header", choice("header", YES_OR_NO)),
    field("Delimiter", choice("delimiter", DELIMITERS)),
    field(
      "Decimal mark",
      choice("decimal", [
        ["point", "point"],
        ["comma", "comma"],
      ]),
    ),
    encoding,
    (COLUMNS[kind] ?? []).map((name) =>
      field(`Column of the ${name}`, el("input", { name, placeholder: "name or 1, 2…" })),
    ),
  ];
}
