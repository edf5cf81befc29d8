// All uploads.

import { linkOf } from "../addresses.js";
import { badge, card, el, note, titleBar } from "../dom.js";
import { bytes, idEnding, moment } from "../format.js";
import { loadSchemas } from "../forms/schemas.js";
import { selectableList } from "../selection.js";
import { alerts, loaded, poll } from "../tasks.js";
import { filePicker } from "./picker.js";
import { contents } from "./reading.js";

export function datasetsView(signal) {
  const errors = alerts();
  const list = selectableList(
    {
      noun: "dataset",
      headings: ["Dataset", "Kind", "Holds", "Size", "Uploaded"],
      cellsOf: (dataset) => [
        [linkOf(dataset), el("small", {}, idEnding(dataset))],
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
    const picker = filePicker(
      { title: "Upload", schemas, isLarge: true, isForMany: true },
      reload,
      signal,
    );
    picker.accept({ kinds: schemas.upload.kind.enum });
    return el("section", { class: "card" }, picker.node);
  });
  return [titleBar(el("h1", {}, "Datasets")), errors, uploads, card("Uploaded", list.node)];
}
