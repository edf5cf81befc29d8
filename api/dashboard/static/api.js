// The service's routes.

import { key, once, send } from "./connection.js";

const LONGEST_PAGE = 1000;
const LARGEST_FETCHED_BYTES = 2 ** 28;

export const MOST_ROWS = 10_000;

export function route(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const search = new URLSearchParams(given).toString();
  return `v1/${parts.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

const asJson = (response) => response.json();

export const get = (url, signal) => send(url, { signal }, asJson);

const withBody = (method) => (url, body, signal, headers) =>
  send(url, { method, body: JSON.stringify(body), signal, headers }, asJson);

export const post = withBody("POST");

export const put = withBody("PUT");

export const remove = (url) => send(url, { method: "DELETE" });

export const submitJob = (spec, query, signal) =>
  once([spec, query], (headers) => post(route(["jobs"], query), spec, signal, headers));

export const fetchFile = async (url, signal) =>
  new File([await send(url, { signal }, (response) => response.blob())], url.split("/").pop());

export const isJob = (id) => id.startsWith("job_");

/** A spec names its inputs by id, and each may be a dataset or a job. */
export const sourceRoute = (id) => route([isJob(id) ? "jobs" : "datasets", id]);

export const isFinished = (job) => !["queued", "running"].includes(job.status);

/** The first `count` items of a list, and whether it has more. */
export async function first(count, parts, query, signal) {
  const items = [];
  let cursor;
  do {
    const limit = Math.min(count - items.length, LONGEST_PAGE);
    const page = await get(route(parts, { ...query, limit, cursor }), signal);
    items.push(...page.items);
    cursor = page.next;
  } while (cursor && items.length < count);
  return { items, hasMore: Boolean(cursor) };
}

export const all = async (parts, query, signal) =>
  (await first(Infinity, parts, query, signal)).items;

/** Null if it does not exist, or no longer does. */
export const find = (url, signal) =>
  get(url, signal).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });

/** A map from each id to its job or dataset, or to null for one that has been deleted. */
export async function findAll(ids, signal) {
  const pairs = [...new Set(ids)].map(async (id) => [id, await find(sourceRoute(id), signal)]);
  return new Map(await Promise.all(pairs));
}

export const artifactRoute = (job, name) => route(["jobs", job.id, "artifacts", name]);

/** The rows of one of a job's Parquet files. `query` has their `limit`, and perhaps their `id`. */
export const rowsOf = async (job, name, query, signal) =>
  (await get(route(["jobs", job.id, "artifacts", name, "rows"], query), signal)).items;

/** A job's events after `lastId`, a batch at a time. `EventSource` cannot send the key. */
export async function* events(jobId, lastId, signal) {
  const headers = { "Last-Event-ID": lastId };
  const response = await send(route(["jobs", jobId, "events"]), { headers, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    const line = (block, name) => block.match(new RegExp(`(?:^|\n)${name}: ([^\n]*)`))?.[1];
    yield blocks
      .filter((block) => line(block, "data"))
      .map((block) => ({ id: line(block, "id"), ...JSON.parse(line(block, "data")) }));
  }
}

/** A link can neither send the key nor say why it failed, so the file is asked for first. */
export async function save(url, name) {
  const follow = (href) =>
    Object.assign(document.createElement("a"), { href, download: name }).click();
  const response = await send(url);
  if (!key.get() && response.headers.get("Content-Length") > LARGEST_FETCHED_BYTES) {
    await response.body.cancel();
    return follow(url);
  }
  const blob = await response.blob().catch(() => {
    throw new Error("The download broke off. Try again.");
  });
  const href = URL.createObjectURL(blob);
  follow(href);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
