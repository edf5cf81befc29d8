// Choosing what to train on, and seeing how it was read.

import { remove, route } from "../api.js";
import { el, field, fill, form, options } from "../dom.js";
import { uploader, reading } from "./upload.js";

const KINDS = {
  graph: "Edges: source, target",
  triples: "Triples: head, relation, tail",
  text: "Text: a sentence on each line",
};
const COLUMNS = { graph: ["source", "target", "weight"], triples: ["head", "relation", "tail"] };
const YES_OR_NO = [
  ["true", "yes"],
  ["false", "no"],
];
const DELIMITERS = ["tab", "comma", "semicolon", "bar", "space"].map((name) => [name, name]);

/** `onChoice` is given a dataset that is ready, or null. */
export function dataPicker(kinds, datasets, signal, onChoice) {
  const uploads = uploader(signal);
  const settings = el("div", { class: "row" });
  let file, draft;

  async function read() {
    if (!file) return;
    onChoice(null);
    earlier.value = "";
    again.hidden = false;
    const given = [...new FormData(again.lastChild)].filter(([, value]) => value);
    draft = await uploads.send(file, { kind: kind.value, ...Object.fromEntries(given) });
    if (draft?.status === "ready") onChoice(draft);
    else again.open = true;
  }

  function readAgain() {
    // It was read the wrong way. If it cannot be removed, it only takes up room.
    if (draft) remove(route(["datasets", draft.id])).catch(() => {});
    draft = null;
    read();
  }

  function take(chosen) {
    file = chosen ?? file;
    if (chosen) read();
  }

  const kind = el("select", {}, options(kinds.map((name) => [name, KINDS[name] ?? name])));
  kind.addEventListener("change", () => {
    fill(settings, readingFields(kind.value));
    readAgain();
  });
  fill(settings, readingFields(kind.value));
  const again = el(
    "details",
    { hidden: true },
    el("summary", {}, "Read it differently"),
    form(readAgain, {}, settings, el("button", {}, "Read again")),
  );

  const usable = datasets.filter((dataset) => kinds.includes(dataset.kind));
  const earlier = el(
    "select",
    {},
    options([["", "None"], ...usable.map(({ id, name }) => [id, name])]),
  );
  earlier.addEventListener("change", () => {
    const dataset = usable.find(({ id }) => id === earlier.value) ?? null;
    [file, draft, again.hidden] = [null, null, true];
    uploads.replaceWith(dataset && reading(dataset));
    onChoice(dataset);
  });

  return [
    el(
      "div",
      { class: "row" },
      field("The file holds", kind),
      usable.length > 0 && field("Or an earlier upload", earlier),
    ),
    dropZone(take),
    uploads.node,
    again,
  ];
}

function readingFields(kind) {
  const choice = (name, pairs) => el("select", { name }, options([["", "detect"], ...pairs]));
  const encoding = field("Encoding", el("input", { name: "encoding", placeholder: "UTF-8" }));
  const count = (name) => el("input", { name, type: "number", min: 1, placeholder: "5" });
  if (kind === "text") {
    return [field("Window", count("window")), field("Minimum count", count("min_count")), encoding];
  }
  return [
    kind === "graph" && field("Directed", choice("directed", YES_OR_NO)),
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

function dropZone(onFile) {
  const input = el("input", { type: "file", onchange: () => onFile(input.files[0]) });
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
  };
  const ondrop = (event) => {
    hover(false)(event);
    input.files = event.dataTransfer.files;
    onFile(input.files[0]);
  };
  const zone = el(
    "label",
    { class: "drop", ondragover: hover(true), ondragleave: hover(false), ondrop },
    el("strong", {}, "Drop a file here, or choose one"),
    el(
      "span",
      { class: "note" },
      "CSV, TSV, Parquet, Matrix Market, N-Triples and more; compressed too",
    ),
    input,
  );
  return zone;
}
