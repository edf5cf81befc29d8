// Work that takes a while: where its errors show, and when it is dropped.

import { el, fill } from "./dom.js";
import { message } from "./messages.js";

/** A place for errors. `linkTo` is as for `message`. */
export const alerts = (linkTo) => Object.assign(el("div", { role: "alert" }), { linkTo });

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Shows the work's error in `place`, and resolves to it. That of an outage goes once it is over. */
export async function attempt(place, work) {
  try {
    await work();
    fill(place);
  } catch (error) {
    const shown = message("error", error.message, place.linkTo);
    // A screen reader would read a new node aloud at every retry.
    if (error.name === "AbortError" || place.textContent === shown.textContent) return error;
    fill(place, shown);
    if (error.isOutage) addEventListener("reconnected", () => shown.remove(), { once: true });
    return error;
  }
}

/** Each call aborts the one before, so that a slow answer never replaces a newer one. */
function superseding(pageSignal, work) {
  let current;
  return (...values) => {
    current?.abort();
    current = new AbortController();
    return work(AbortSignal.any([pageSignal, current.signal]), ...values);
  };
}

/** A function that attempts `work`, in place of any earlier call's. */
export const latest = (place, pageSignal, work) =>
  superseding(pageSignal, (signal, ...values) => attempt(place, () => work(signal, ...values)));

/**
 * Every second, through outages, until the page is left, the service refuses, or `work` resolves to
 * "done". Returns a function that starts it over at once.
 */
export function poll(place, pageSignal, work) {
  const start = superseding(pageSignal, async (signal) => {
    for (let result, error; !signal.aborted && result !== "done"; await pause(1000)) {
      const wasAway = error?.isOutage;
      error = await attempt(place, async () => (result = await work(signal)));
      if (wasAway && !error) dispatchEvent(new Event("reconnected"));
      if (error?.status < 500) return;
    }
  });
  start();
  return start;
}

/** A node with what `work` resolves to. It is tried until the service answers. */
export function loaded(signal, work) {
  const [errors, content] = [alerts(), el("div")];
  poll(errors, signal, async () => {
    fill(content, await work());
    return "done";
  });
  return el("div", {}, errors, content);
}

export function debounce(work, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
