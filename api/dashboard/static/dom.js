// Building pages. Strings only ever become text nodes, so users' names cannot become markup.

import { shortened } from "./format.js";

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Children may be nested in arrays. Those that are false or null are left out. */
export function fill(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child !== false && child != null),
  );
  return node;
}

/** Like `fill`, but keeps the nodes and so the focus. For children without listeners. */
export function refresh(node, ...children) {
  patchChildren(node, el("div", {}, children));
}

function patchChildren(node, model) {
  const wanted = [...model.childNodes];
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
  wanted.forEach((child, index) => {
    const old = node.childNodes[index];
    if (!old) node.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patchChildren(old, child);
    else old.replaceWith(child);
  });
}

export const card = (title, ...children) =>
  el("section", { class: "card" }, el("h2", {}, title), children);

export const note = (...text) => el("p", { class: "note" }, text);

export const notice = (kind, ...text) => el("p", { class: `notice ${kind}` }, text);

export const row = (...children) => el("div", { class: "row" }, children);

export const details = (summary, ...children) =>
  el("details", {}, el("summary", {}, summary), children);

/** A view's heading, beside what can be done there. */
export const titleBar = (heading, ...actions) =>
  el("div", { class: "title" }, heading, el("div", { class: "actions" }, actions));

export const working = (activity, value) =>
  el("p", {}, el("progress", { value, "aria-label": activity }), ` ${activity}…`);

/** A user's name or id, which may be of any length. */
export const named = (text) => el("span", { class: "name", title: text }, shortened(text));

export const field = (name, control) =>
  el("label", { class: "field" }, el("span", {}, name), control);

export const checkbox = (name, input) => el("label", { class: "check" }, input, name);

export const button = (name, onclick) => el("button", { type: "button", onclick }, name);

export const linkButton = (name, onclick) =>
  el("button", { type: "button", class: "link", onclick }, name);

export const action = (name, href, kind = "") => el("a", { class: `button ${kind}`, href }, name);

export const options = (pairs) => pairs.map(([value, name]) => el("option", { value }, name));

export const badge = (status) => el("span", { class: `badge ${status}` }, status);

/** Pairs of a name and a value. Those without a value are left out. */
export function facts(pairs, kind = "") {
  const known = pairs.filter(([, value]) => value != null);
  const items = known.map(([name, value]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, value)),
  );
  return el("dl", { class: kind }, items);
}

export function table(headings, rows, kind = "") {
  const head = el(
    "tr",
    {},
    headings.map((name) => el("th", { scope: "col" }, name)),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el("td", {}, cell)),
    ),
  );
  return el(
    "div",
    { class: `scroll ${kind}` },
    el("table", {}, el("thead", {}, head), el("tbody", {}, body)),
  );
}

/** Asks a question about some things, which are listed under it. */
export function confirmed(question, names, most = 15) {
  const rest = names.length > most ? [`and ${names.length - most} more`] : [];
  return confirm([question, "", ...names.slice(0, most), ...rest].join("\n"));
}

export function form(onSubmit, attributes, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return el("form", { ...attributes, onsubmit }, children);
}
