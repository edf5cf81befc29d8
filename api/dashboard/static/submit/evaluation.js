// A file to score a job on. The form cannot be sent while one is chosen but not read.

import { el, field } from "../dom.js";
import { uploader } from "./upload.js";

/** `query` gives the upload's kind and options. */
export function evaluationFile(title, query, onChange, signal) {
  const uploads = uploader(signal);
  const input = el("input", { type: "file", onchange: send });
  const node = el("div", {}, field(title, input), uploads.node);
  let dataset;

  async function send() {
    const [file] = input.files;
    dataset = null;
    input.setCustomValidity(file ? "This file has not been read." : "");
    if (file) dataset = await uploads.send(file, query());
    else uploads.replaceWith();
    if (dataset?.status === "ready") input.setCustomValidity("");
    onChange();
  }

  return {
    node,
    offer: (isOffered) => (node.hidden = input.disabled = !isOffered),
    value: () => (!node.hidden && dataset?.status === "ready" ? dataset.id : null),
  };
}
