// The fields that say how to read a file.

import { button, details, el, linkButton } from "../dom.js";
import { shortened, spelled } from "../format.js";
import { fieldLink, offer, schemaField, valuesOf } from "../forms/fields.js";
import { typeOf } from "../forms/schemas.js";
import { titleOf } from "../forms/titles.js";
import { serviceKind, TYPED, TYPED_OPTIONS } from "./kinds.js";

/** `onRead` reads the file again, and `onEdit` is told that an option has changed. */
export function readOptions({ upload: schemas }, onRead, onEdit) {
  const fields = Object.entries(schemas)
    .filter(([, schema]) => schema["x-kinds"])
    .map(([name, schema]) => schemaField(name, schema));
  const at = (name) => fields.find(({ path }) => path === name);
  const values = () => Object.fromEntries(valuesOf(fields));
  let [used, leadingNames] = [{}];

  const listeners = {
    class: "settings",
    onkeydown(event) {
      if (event.key !== "Enter" || event.target.tagName !== "INPUT") return;
      event.preventDefault(); // or it would submit the job's form, which lies around these
      onRead();
    },
    oninput: () => onEdit(),
  };
  const [leading, others] = [el("div", listeners), el("div", listeners)];
  const again = button("Read again", onRead);

  /** `types` are those of the typed graph that the file's ids belong to, if they do. */
  function offerFor(kind, types) {
    const isOffered = (name) =>
      schemas[name]["x-kinds"].includes(serviceKind(kind)) &&
      !(name === "relation" && kind === TYPED) &&
      // Other kinds take these two only as second names, as for `user` and `item`.
      !(["source", "target"].includes(name) && kind !== "graph" && !at(name).get());
    for (const each of fields) offer(each, isOffered(each.path));
    at("id_type").offerChoices(types?.map((type) => [type, type]));
    const names = kind === TYPED ? TYPED_OPTIONS : types ? ["id_type"] : [];
    leading.hidden = !names.length;
    if (String(names) === leadingNames) return; // moving a field would take the focus from it
    leadingNames = String(names);
    for (const { path, node } of fields) (names.includes(path) ? leading : others).append(node);
  }

  /** Options that pick a column become lists of the file's columns, once those are known. */
  function offerColumns(headings) {
    for (const each of fields.filter(({ path }) => typeOf(schemas[path])["x-column"])) {
      const none = schemas[each.path].description.includes("`none`") ? [["none", "none"]] : [];
      each.offerChoices(headings?.length ? [...headings.map(columnChoice), ...none] : null);
    }
  }

  /** A message that offers an option with its value gets a button that takes it up. */
  function linkTo(name) {
    const [, option, text] = name.match(/^(\w+)=(.+)$/s) ?? [];
    if (!at(option)) return fieldLink(name, fields);
    const value = typeOf(schemas[option]).type === "boolean" ? text === "true" : text;
    return linkButton(`${titleOf(option)}: ${spelled(value)}`, () => onRead(at(option).set(value)));
  }

  return {
    leading,
    node: details("How to read it", others, again),
    again,
    values,
    set: (given) => Object.entries(given).forEach(([name, value]) => at(name)?.set(value)),
    clear: () => fields.forEach((each) => each.set(null)),
    /** The options on the screen become those that the file counts as read with. */
    use: () => (used = values()),
    isChanged: () => JSON.stringify(values()) !== JSON.stringify(used),
    offerFor,
    offerColumns,
    linkTo,
  };
}

/** A column is picked by its heading if that can mean nothing else, and otherwise by its number. */
function columnChoice(heading, index, headings) {
  const isClear = /^(?!none$|\d+$).{1,99}$/i.test(heading) && headings.indexOf(heading) === index;
  return [isClear ? heading : String(index + 1), shortened(heading, 40) || `column ${index + 1}`];
}
