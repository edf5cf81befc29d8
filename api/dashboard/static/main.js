// Which view the address shows. Leaving a view aborts its signal, and so all of its work.

import { aliasesView } from "./aliases/list.js";
import { key } from "./connection.js";
import { datasetView } from "./datasets/dataset.js";
import { datasetsView } from "./datasets/list.js";
import { card, el, field, fill, form, note, notice } from "./dom.js";
import { compareView } from "./jobs/compare.js";
import { jobView } from "./jobs/job.js";
import { jobsView } from "./jobs/list.js";
import { newJobView } from "./submit/new-job.js";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let current;

function show(view) {
  current?.abort();
  current = new AbortController();
  signOut.hidden = !key.get();
  fill(main, view(current.signal));
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function viewAt(address, signal) {
  const [, page, id, search] = address.match(/^#\/(\w+)(?:\/(\w+))?(\?.*)?$/) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  if (page === "new") return newJobView(query, signal);
  if (page === "aliases") return aliasesView(signal);
  if (page === "compare") return compareView(query, signal);
  if (page === "datasets") return id ? datasetView(id, signal) : datasetsView(signal);
  return id ? jobView(id, signal) : jobsView(signal);
}

const showAddress = () => show((signal) => viewAt(location.hash, signal));

function keyView(wasRefused) {
  const input = el("input", {
    type: "password",
    required: true,
    autofocus: true,
    pattern: "[ -~]+",
  });
  const use = () => {
    key.set(input.value.trim());
    showAddress();
  };
  return card(
    "This service needs an API key",
    wasRefused && notice("error", "That key is wrong, or has been revoked."),
    form(
      use,
      { class: "row" },
      field("API key", input),
      el("button", { class: "primary" }, "Continue"),
    ),
    note(
      "The operator makes one with ",
      el("code", {}, "graphkiln keys create NAME"),
      ". It is kept until this tab closes.",
    ),
  );
}

addEventListener("unauthorized", () => {
  const wasRefused = Boolean(key.get());
  key.forget();
  show(() => keyView(wasRefused));
});
signOut.addEventListener("click", () => {
  key.forget();
  show(() => keyView(false));
});
history.scrollRestoration = "manual"; // views are still empty when the browser would scroll
addEventListener("hashchange", showAddress);
showAddress();
