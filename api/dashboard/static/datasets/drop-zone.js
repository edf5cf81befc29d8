// The place to drop a file on, which also opens the browser's file chooser.

import { el } from "../dom.js";

export function dropZone(onFile) {
  function onchange() {
    const [file] = input.files;
    input.value = ""; // so that choosing the same file again is a change
    if (file) onFile(file);
  }
  const hover = (isOver) => (event) => {
    event.preventDefault();
    node.classList.toggle("over", isOver);
  };
  function ondrop(event) {
    hover(false)(event);
    const [file] = event.dataTransfer.files;
    if (file) onFile(file);
  }
  const input = el("input", { type: "file", onchange });
  const node = el(
    "label",
    { class: "drop", ondragover: hover(true), ondragleave: hover(false), ondrop },
    "Drop a file here, or choose one",
    input,
  );
  return { node, focus: () => input.focus() };
}
