// All uploads.

import { linkOf, linkOrDeleted } from "../addresses.js";
import { findAll } from "../api.js";
import { badge, card, el, note, titleBar } from "../dom.js";
import { bytes, idEnding, moment } from "../format.js";
import { loadSchemas } from "../forms/schemas.js";
import { selectableList } from "../selection.js";
import { alerts, loaded, poll } from "../tasks.js";
import { KINDS } from "./kinds.js";
import { filePicker, GUESSED } from "./picker.js";
import { contents, relationToBase } from "./reading.js";

export function datasetsView(signal) {
  const errors = alerts();
  const unlisted = new Map();
  let listed;

  /** A base that may be among the older datasets is looked up once. */
  async function findBases({ items: datasets, hasMore }, signal) {
    const byId = new Map(datasets.map((each) => [each.id, each]));
    const isMissing = (id) => hasMore && id && !byId.has(id) && !unlisted.has(id);
    const missing = datasets.map(({ base }) => base).filter(isMissing);
    for (const pair of await findAll(missing, signal)) unlisted.set(...pair);
    listed = byId;
  }

  const origin = (dataset) =>
    dataset.base && [
      ` · ${relationToBase(dataset).toLowerCase()} `,
      linkOrDeleted(listed.get(dataset.base) ?? unlisted.get(dataset.base)),
      ` ${idEnding({ id: dataset.base })}`,
    ];
  const list = selectableList(
    {
      noun: "dataset",
      headings: ["Dataset", "Kind", "Holds", "Size", "Uploaded"],
      prepare: findBases,
      cellsOf: (dataset) => [
        [linkOf(dataset), el("small", {}, idEnding(dataset), origin(dataset))],
        dataset.kind,
        dataset.status === "ready" ? contents(dataset) : badge(dataset.status),
        bytes(dataset.stored_bytes),
        moment(dataset.created_at),
      ],
      reload: () => reload(),
    },
    signal,
  );
  const reload = poll(errors, signal, (signal) =>
    list.show({}, note("Nothing has been uploaded yet."), signal),
  );
  const uploads = loaded(signal, async () => {
    const schemas = await loadSchemas(signal);
    const settings = { title: "Upload", schemas, isLarge: true, isForMany: true };
    const picker = filePicker(settings, () => reload(), signal);
    picker.accept({ kinds: [GUESSED, ...Object.keys(KINDS)] });
    return el("section", { class: "card" }, picker.node);
  });
  return [titleBar(el("h1", {}, "Datasets")), errors, uploads, card("Uploaded", list.node)];
}
