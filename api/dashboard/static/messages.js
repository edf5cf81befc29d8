// The service's messages, which name fields in backticks, as text with links to those fields.

import { addressOf } from "./addresses.js";
import { el, notice } from "./dom.js";
import { knownMetric } from "./jobs/metrics.js";

const NAMES = /(`[^`]+`|\b(?:job|ds)_[0-9a-f]{23}\b)/;
const ADVICE_FOR_PROGRAMS = / GET \/v1\/\S+ lists them\./;

/** `linkTo` is given each name in backticks, and may return what to show for it. */
export function prose(text, linkTo) {
  const parts = text.replace(ADVICE_FOR_PROGRAMS, "").split(NAMES);
  return parts.map((part, index) => {
    if (index % 2 === 0) return part;
    if (!part.startsWith("`")) return el("a", { href: addressOf(part) }, part);
    const name = part.slice(1, -1);
    return linkTo?.(name) ?? knownMetric(name)?.title ?? el("code", {}, name);
  });
}

export const message = (kind, text, linkTo) => notice(kind, prose(text, linkTo));

/** Of a job or a dataset. */
export const messagesOf = ({ error, warnings }, linkTo) => [
  error && message("error", error.detail, linkTo),
  warnings.map((text) => message("warning", text, linkTo)),
];
