// The kinds of file, and the guess at what one holds.

import { post } from "../api.js";

/** The form's own kind: triples from a table of two columns, which have a type each. */
export const TYPED = "typed";

export const TYPED_OPTIONS = ["source_type", "target_type", "relation_name"];

/** What a file of each kind holds, and what its counts count. */
export const KINDS = {
  graph: ["Edges: source, target", { num_nodes: "nodes", num_edges: "edges" }],
  interactions: [
    "Interactions: user, item",
    { num_users: "users", num_items: "items", num_edges: "pairs", num_events: "events" },
  ],
  triples: [
    "Triples: head, relation, tail",
    { num_nodes: "entities", num_relations: "relations", num_edges: "triples" },
  ],
  [TYPED]: ["Typed table: such as paper, author"],
  text: ["Text: a sentence on each line", { num_nodes: "words", num_edges: "edges" }],
  vectors: [
    "Vectors or features: a node on each row",
    { num_nodes: "rows", num_features: "numbers in each" },
  ],
  labels: ["Labels: node, label", { num_nodes: "nodes", num_edges: "labels" }],
};

const GUESSED_BYTES = 4096;

export const kindTitle = (kind) => KINDS[kind]?.[0] ?? kind;

export const serviceKind = (kind) => (kind === TYPED ? "triples" : kind);

/** The kind that a dataset's own file was read as. */
export const fileKind = (dataset) => (dataset.options.relation_name ? TYPED : dataset.kind);

/** The types and the relation of each table of a typed graph. Other datasets have none. */
export const tablesOf = ({ tables, read_as }) =>
  (tables?.length ? tables : [read_as]).filter((table) => table?.relation_name);

export const typesOf = (dataset) => [
  ...new Set(tablesOf(dataset).flatMap((it) => [it.source_type, it.target_type].filter(Boolean))),
];

/** The kinds of file that go with a dataset, the likeliest first. */
export const kindsLike = (dataset) =>
  tablesOf(dataset).length ? [TYPED, dataset.kind] : [dataset.kind];

/** Resolves to a `kind` and the `types` of two columns. `headings` are those that a reading found. */
export async function guessOf(file, signal, headings) {
  const text = headings?.join("\t") ?? (await startOf(file));
  return post("guess", { name: file.name.slice(-255), text: text.slice(0, GUESSED_BYTES) }, signal);
}

/** The first lines of a file of text. A format with types shows its headings only once it is read. */
async function startOf(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const isGzip = first === 0x1f && second === 0x8b;
  const bytes = isGzip ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream();
  const reader = bytes.getReader();
  const { value } = await reader.read().catch(() => ({})); // the service will say what is wrong
  reader.cancel().catch(() => {});
  const text = new TextDecoder().decode(value?.subarray(0, GUESSED_BYTES));
  return text.includes("\0") ? "" : text;
}
