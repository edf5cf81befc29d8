// Which view the address shows. Leaving a view aborts its signal, and so all of its work.

import { key } from "./api.js";
import { card, el, field, fill, form, note, notice } from "./dom.js";
import { jobView } from "./jobs/job.js";
import { overview } from "./jobs/overview.js";
import { newJobView } from "./submit/new-job.js";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let current;

function show(view) {
  current?.abort();
  current = new AbortController();
  signOut.hidden = !key.get();
  fill(main, view(current.signal));
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function showAddress() {
  const [, page, jobId] = location.hash.match(/^#\/(jobs|new)(?:\/(\w+))?$/) ?? [];
  if (page === "new") show((signal) => newJobView(jobId, signal));
  else show(jobId ? (signal) => jobView(jobId, signal) : overview);
}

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
      "The operator makes one with `graphkiln keys create NAME`. It is kept until this tab closes.",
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
addEventListener("hashchange", showAddress);
showAddress();
