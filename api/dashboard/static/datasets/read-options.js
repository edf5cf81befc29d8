// The fields that say how to read a file.

import { button, details, el } from "../dom.js";
import { fieldLink, offer, schemaField, settings, valuesOf } from "../forms/fields.js";

export function readOptions(schemas, onRead) {
  const fields = Object.entries(schemas.upload)
    .filter(([, schema]) => schema["x-kinds"])
    .map(([name, schema]) => schemaField(name, schema));
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.target.tagName !== "INPUT") return;
    event.preventDefault(); // or it would submit the job's form, which lies around these
    onRead();
  };
  let used = {};
  const again = button("Read again", onRead);
  const oninput = (event) => event.stopPropagation(); // nothing changes until it is read again
  return {
    node: details("How to read it", el("div", { onkeydown, oninput }, settings(fields)), again),
    again,
    use: () => (used = Object.fromEntries(valuesOf(fields))),
    /** What the user has set since the last upload is meant for the next. */
    forgetUsed: () => fields.forEach((each) => each.get() === used[each.path] && each.set(null)),
    reset: () => fields.forEach((each) => each.set(null)),
    linkTo: (name) => fieldLink(name, fields),
    offerFor(kind) {
      for (const each of fields) offer(each, schemas.upload[each.path]["x-kinds"].includes(kind));
    },
  };
}
