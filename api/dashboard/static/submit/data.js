// Choosing what to train on, and seeing how it was read.

import { remove, route } from "../api.js";
import { el, field, fill, form, options } from "../dom.js";
import { jobTitle } from "../format.js";
import { readingFields } from "./read-options.js";
import { uploader, reading } from "./upload.js";

const KINDS = {
  graph: "Edges: source, target",
  triples: "Triples: head, relation, tail",
  text: "Text: a sentence on each line",
  vectors: "Vectors: one on each row, to lay out",
};
const VECTORS_FILE = /\.(npy|vec)(\.\w+)?$/i;

/**
 * `onChoice` is given a dataset that is ready, or null. One that was uploaded here has its `options`.
 * `first` is the id of a job to begin with.
 */
export function dataPicker({ kinds, datasets, jobs, first }, signal, onChoice) {
  const uploads = uploader(signal);
  const settings = el("div", { class: "row" });
  let file, draft;

  async function read() {
    if (!file) return;
    onChoice(null);
    earlier.value = "";
    again.hidden = false;
    const given = [...new FormData(again.lastChild)].filter(([, value]) => value);
    const options = Object.fromEntries(given);
    draft = await uploads.send(file, { kind: kind.value, ...options });
    if (draft?.status === "ready") onChoice({ ...draft, options });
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
    if (!chosen) return;
    if (VECTORS_FILE.test(chosen.name) && kind.value !== "vectors") {
      kind.value = "vectors";
      fill(settings, readingFields(kind.value));
    }
    read();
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
  const group = (label, pairs) => pairs.length > 0 && el("optgroup", { label }, options(pairs));
  const earlier = el(
    "select",
    { onchange: takeEarlier },
    options([["", "None"]]),
    group(
      "Uploads",
      usable.map(({ id, name }) => [id, name]),
    ),
    group(
      "Jobs, to lay out their vectors",
      jobs.map((job) => [job.id, jobTitle(job)]),
    ),
  );

  function takeEarlier() {
    const [dataset, job] = [usable, jobs].map((all) => all.find(({ id }) => id === earlier.value));
    [file, draft, again.hidden] = [null, null, true];
    uploads.replaceWith(dataset && reading(dataset));
    const vectors = job && { id: job.id, kind: "vectors", name: `Layout of ${job.name || job.id}` };
    onChoice(dataset ?? vectors ?? null);
  }

  if (first) {
    earlier.value = first;
    takeEarlier();
  }

  return [
    el(
      "div",
      { class: "row" },
      field("The file holds", kind),
      earlier.length > 1 && field("Or an earlier upload or job", earlier),
    ),
    dropZone(take),
    uploads.node,
    again,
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
      "CSV, TSV, Parquet, NumPy, Matrix Market, N-Triples and more; compressed too",
    ),
    input,
  );
  return zone;
}
