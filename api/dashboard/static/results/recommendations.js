// A user's recommendations, beside the history and the session that they follow from.

import { get, post, route, rowsOf } from "../api.js";
import {
  badge,
  button,
  card,
  checkbox,
  el,
  field,
  fill,
  form,
  named,
  note,
  row,
  table,
} from "../dom.js";
import { count, instant, spelled } from "../format.js";
import { alerts, attempt, latest, loaded } from "../tasks.js";
import { answerTable, listOptions } from "./answers.js";
import { idSequence } from "./ids.js";

const SUGGESTED_USERS = 200;
const POPULAR = "There is no history to go by, so these are the popular items.";

export const recommendations = (job, signal) =>
  card(
    "Recommendations",
    loaded(signal, async () => {
      const users = await rowsOf(job, "users.parquet", { limit: SUGGESTED_USERS }, signal);
      return panel(job, users, signal);
    }),
  );

function panel(job, users, signal) {
  const [errors, found] = [alerts(), el("div", { class: "halves", "aria-live": "polite" })];
  const user = el("input", { list: "users", value: users[0].id, placeholder: "a visitor" });
  const session = idSequence("Session: items, oldest first", job, () => ask(), signal);
  const seen = el("input", { type: "checkbox", onchange: () => ask() });
  const list = listOptions(job, () => ask());

  const ask = latest(errors, signal, async (signal) => {
    const [name, items] = [user.value || null, await session.get()];
    if (!items) return fill(found);
    // The answer for the user alone tells whether the job knows them.
    const queries = [
      { user: name, items },
      { user: name, items: [] },
    ];
    const body = { queries, ...list.get(), exclude_seen: !seen.checked };
    const [answer, alone] = (await post(route(["jobs", job.id, "recommend"]), body, signal)).items;
    const history = await historyList(job, alone.fallback ? null : name, items, signal);
    const who = () => (name ? named(name) : "a visitor");
    const stranger = name && alone.fallback && note("The job has no events of this user.");
    const listed = [answer.fallback && note(POPULAR), answerTable(answer, { noun: "Item" })];
    fill(
      found,
      el("div", {}, el("h3", {}, "History of ", who()), stranger, history),
      el("div", {}, el("h3", {}, "Recommended for ", who()), listed),
    );
  });

  ask();
  return [
    form(
      ask,
      {},
      el("div", { class: "halves" }, row(field("User", user), list.length), session.node),
      row(
        el("button", {}, "Recommend"),
        checkbox("Include items from the history", seen),
        list.exact,
      ),
    ),
    el(
      "datalist",
      { id: "users" },
      users.map(({ id }) => el("option", { value: id })),
    ),
    errors,
    found,
  ];
}

/** The latest first: the session, and then any stored items of the user, a page at a time. */
async function historyList(job, user, session, signal) {
  const [errors, list, total] = [alerts(), el("div"), note()];
  const more = button("Show more", () => attempt(errors, extend));
  const entries = session.toReversed().map((id) => ({ id, isSession: true }));
  let cursor;

  async function extend() {
    more.disabled = true;
    const url = route(["jobs", job.id, "history"], { user, cursor });
    const page = user
      ? await get(url, signal).finally(() => (more.disabled = false))
      : { items: [] };
    entries.push(...page.items);
    [cursor, more.hidden] = [page.next, !page.next];
    fill(
      total,
      cursor && `${count(entries.length - session.length)} of ${count(page.total)} items. `,
    );
    const scrolled = list.firstChild?.scrollTop;
    fill(list, entries.length ? historyTable(entries) : note("It is empty."));
    list.firstChild.scrollTop = scrolled;
  }

  await extend();
  return [list, total, more, errors];
}

function historyTable(entries) {
  const columns = [
    ["Item", ({ id, isSession }) => [named(id), isSession && [" ", badge("session")]]],
    ["Weight", ({ weight }) => spelled(weight)],
    ["Time", ({ time }) => instant(time)],
  ].filter(([, cellOf]) => entries.some((each) => cellOf(each) != null));
  const cells = (entry) => columns.map(([, cellOf]) => cellOf(entry));
  return table(
    columns.map(([heading]) => heading),
    entries.map(cells),
    "long",
  );
}
