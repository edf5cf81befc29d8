// Requests to the service. The key is kept for this tab only, and is never put in a URL.

const KEY = "graphkiln-key";
const LONGEST_PAGE = 1000;
const LARGEST_FETCHED_BYTES = 2 ** 28;

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (secret) => sessionStorage.setItem(KEY, secret),
  forget: () => sessionStorage.removeItem(KEY),
};

const UNREACHABLE = "The service does not answer. Check that it is running.";

export function route(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const search = new URLSearchParams(given).toString();
  return `v1/${parts.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

const authorization = () => (key.get() ? { Authorization: `Bearer ${key.get()}` } : {});

/** The error has the fields of the service's problem, such as `status` and `code`. */
function refusal(status, text) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  try {
    const problem = JSON.parse(text);
    // A message may begin with its field, which is then marked like those within it.
    const mark = (whole, name) => (isBlamed(problem, name) ? `\`${name}\`:` : whole);
    return Object.assign(new Error(problem.detail.replace(/([\w.]+):/g, mark)), problem);
  } catch {
    return Object.assign(new Error(`The service answered with status ${status}.`), { status });
  }
}

const isBlamed = (problem, name) =>
  (problem.errors ?? [problem]).some(({ field }) => field === name);

async function send(url, { headers, ...init } = {}) {
  const request = fetch(url, { ...init, headers: { ...authorization(), ...headers } });
  const response = await request.catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const get = async (url, signal) => (await send(url, { signal })).json();

export const post = async (url, body, signal) =>
  (await send(url, { method: "POST", body: JSON.stringify(body), signal })).json();

export const remove = (url) => send(url, { method: "DELETE" });

export const fetchFile = async (url, signal) =>
  new File([await (await send(url, { signal })).blob()], url.split("/").pop());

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

/** Of one of a job's Parquet files. */
export const rowsOf = async (job, name, limit, signal) =>
  (await get(route(["jobs", job.id, "artifacts", name, "rows"], { limit }), signal)).items;

export const MOST_ROWS = 10_000;

/** Resolves to the dataset once it is ready or has failed. `fetch` cannot report an upload's progress. */
export async function upload(file, query, onProgress, signal) {
  signal.throwIfAborted();
  let dataset = await new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", route(["datasets"], { ...query, name: file.name }));
    for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => onProgress("Uploading", loaded / total);
    request.onload = () =>
      request.status === 202
        ? resolve(JSON.parse(request.responseText))
        : reject(refusal(request.status, request.responseText));
    request.onerror = () => reject(new Error(`${file.name} could not be sent. ${UNREACHABLE}`));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
  while (dataset.status === "parsing") {
    const { waiting_for, progress } = dataset;
    const stage = { sort: "Sorting", save: "Saving" }[progress?.stage] ?? "Reading";
    onProgress(waiting_for ? `Waiting for ${waiting_for}` : stage, progress?.fraction);
    dataset = await get(route(["datasets", dataset.id], { wait: 2 }), signal);
  }
  return dataset;
}

/** A job's events after `lastId`, a batch at a time. `EventSource` cannot send the key. */
export async function* events(jobId, lastId, signal) {
  const headers = { "Last-Event-ID": lastId };
  const response = await send(route(["jobs", jobId, "events"]), { headers, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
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
