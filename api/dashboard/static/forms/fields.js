// Controls made from JSON Schemas. One that is left empty is chosen by the service.
//
// A field is { path, node, get, set, focus }. The upload control is one too.

import { checkbox, el, field, fill, linkButton, options, refresh } from "../dom.js";
import { bytes, spelled } from "../format.js";
import { prose } from "../messages.js";
import { pathNamed, typeOf } from "./schemas.js";
import { titleOf } from "./titles.js";

const CONTROLS = "input, select, textarea";

let lastId = 0;
const asTyped = (name) => el("code", {}, name);

/**
 * Its `suggest` shows the value that the service would choose. A field for text also has
 * `offerChoices`, which turns it into a list of pairs of a value and a name, or back.
 */
export function schemaField(path, schema) {
  const { control, extra, ...methods } = controlOf(schema, titleOf(path));
  const hint = el("small", { id: `hint-${++lastId}` }, prose(schema.description ?? "", asTyped));
  control.setAttribute("aria-describedby", hint.id);
  const isSwitch = control.type === "checkbox";
  const label = (isSwitch ? checkbox : field)(titleOf(path), control);
  const isWide = isSwitch || control.type === "textarea";
  const node = el("div", { class: isWide && "whole" }, label, extra, hint);
  methods.suggest?.(schema.default);
  return { path, node, ...methods, focus: () => reveal(node.querySelector(CONTROLS)) };
}

export const settings = (fields) =>
  el(
    "div",
    { class: "settings" },
    fields.map(({ node }) => node),
  );

export const isShown = ({ node }) => !node.hidden;

/** A hidden control is also disabled, or a wrong value in it would stop its form. */
export function offer({ node }, isOffered) {
  node.hidden = !isOffered;
  for (const control of node.querySelectorAll(CONTROLS)) control.disabled = !isOffered;
}

/** Pairs of a path and a value, for the fields that are shown and filled in. */
export const valuesOf = (fields) =>
  fields
    .filter(isShown)
    .map((each) => [each.path, each.get()])
    .filter(([, value]) => value != null);

export function fieldNamed(name, fields) {
  const shown = Object.fromEntries(fields.filter(isShown).map((each) => [each.path, each]));
  return shown[pathNamed(name, Object.keys(shown))];
}

/** For messages: a button that goes to the field. */
export function fieldLink(name, fields) {
  const found = fieldNamed(name, fields);
  return found && linkButton(titleOf(found.path.startsWith(name) ? name : found.path), found.focus);
}

export function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

function controlOf(schema, title) {
  const type = typeOf(schema);
  if (type.type === "boolean") return schema.default === false ? switch_() : choice([true, false]);
  if (type.enum) return choice(type.enum);
  if (type.type === "integer" || type.type === "number") return number(type);
  if (type.type === "array") return list();
  if (type.type === "object") return json(title);
  // A size is a union of text, such as 8GiB, and a number of bytes.
  const isSize = schema.anyOf?.some((each) => (each.anyOf ?? [each]).some(isInteger));
  return isSize ? size() : text(type);
}

const isInteger = ({ type }) => type === "integer";

function typed(control, parse, format) {
  return {
    control,
    get: () => (control.value === "" ? null : parse(control.value)),
    set: (value) => (control.value = value == null ? "" : format(value)),
    suggest: (value) => (control.placeholder = value == null ? "" : format(value)),
  };
}

function text({ maxLength }) {
  const [input, select] = [el("input", { maxlength: maxLength }), el("select")];
  let [control, choices] = [input, []];

  /** A list also holds any value that was given in another way, such as a column's number. */
  function set(value) {
    const own = value == null || choices.some(([it]) => it === value) ? [] : [[value, value]];
    refresh(select, options([["", "automatic"], ...choices, ...own]));
    control.value = value ?? "";
  }

  function offerChoices(pairs) {
    const [value, next] = [control.value || null, pairs?.length ? select : input];
    if (next !== control) {
      next.disabled = control.disabled;
      next.setAttribute("aria-describedby", control.getAttribute("aria-describedby"));
      control.replaceWith(next);
    }
    [control, choices] = [next, pairs ?? []];
    set(value);
  }

  return { ...typed(input, String, String), get: () => control.value || null, set, offerChoices };
}

function switch_() {
  const control = el("input", { type: "checkbox" });
  return { control, get: () => control.checked || null, set: (value) => (control.checked = value) };
}

function choice(values) {
  const usual = el("option", { value: "" });
  const others = options(values.map((value) => [JSON.stringify(value), spelled(value)]));
  return {
    ...typed(el("select", {}, usual, others), JSON.parse, JSON.stringify),
    suggest: (value) => fill(usual, value == null ? "automatic" : `${spelled(value)} (usual)`),
  };
}

function number({ type, minimum, maximum }) {
  const step = type === "integer" ? 1 : "any";
  const control = el("input", { type: "number", step, min: minimum, max: maximum });
  return {
    ...typed(control, Number, String),
    suggest: (value) => (control.placeholder = spelled(value) ?? ""),
  };
}

const list = () => ({
  ...typed(
    el("textarea", { rows: 2, placeholder: "One on each line" }),
    (text) => text.split("\n").filter(Boolean),
    (values) => values.join("\n"),
  ),
  suggest: null,
});

function json(title) {
  const parse = (text) => {
    try {
      return JSON.parse(text);
    } catch {
      throw new Error(`${title} takes JSON, such as {"name": [1, 2]}. Correct it.`);
    }
  };
  return typed(el("textarea", { rows: 2, spellcheck: "false" }), parse, JSON.stringify);
}

function size() {
  const extra = el("output");
  const control = el("input", { placeholder: "such as 8 GiB", oninput: explain });
  function explain() {
    const isBare = /^\s*[\d.]+\s*$/.test(control.value);
    const read = `Read as ${control.value.trim()} bytes. Add a unit, such as GiB, for more.`;
    fill(extra, isBare && read);
  }
  const { get, set } = typed(control, String, exactSize);
  return { control, extra, get, set: (value) => explain(set(value)) };
}

/** With a large unit only if the service reads that back as the same number of bytes. */
function exactSize(size) {
  const [number, unit] = bytes(size).split(" ");
  const readBack = Math.floor(number * 1024 ** " KMGT".indexOf(unit[0]));
  return readBack === size ? bytes(size) : `${size} B`;
}
