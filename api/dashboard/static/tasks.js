// Work that takes a while: where its errors show, and when it is dropped.

import { el, fill, notice } from "./dom.js";

export const alerts = () => el("div", { role: "alert" });

/** Resolves to whether the work succeeded. Its failure shows in `place`. */
export async function attempt(place, work) {
  try {
    await work();
    fill(place);
    return true;
  } catch (error) {
    if (error.name !== "AbortError" && place.textContent !== error.message) {
      fill(place, notice("error", error.message));
    }
    return false;
  }
}

/** Each call aborts the one before, so that a slow answer never replaces a newer one. */
export function latest(place, pageSignal, work) {
  let current;
  return (...values) => {
    current?.abort();
    current = new AbortController();
    const signal = AbortSignal.any([pageSignal, current.signal]);
    return attempt(place, () => work(signal, ...values));
  };
}

/** Every second, through outages, until the page is left or `work` resolves to "done". */
export async function poll(place, signal, work) {
  for (let result; !signal.aborted && result !== "done";) {
    await attempt(place, async () => (result = await work()));
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

export function debounce(work, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
