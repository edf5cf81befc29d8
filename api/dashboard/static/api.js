// Requests to the service. The key is kept for this tab only, and is never put in a URL.

const KEY = "graphkiln-key";

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (secret) => sessionStorage.setItem(KEY, secret),
  forget: () => sessionStorage.removeItem(KEY),
};

const UNREACHABLE = "The service does not answer. Check that it is running.";

export function route(parts, query = {}) {
  const search = new URLSearchParams(query).toString();
  return `v1/${parts.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

const authorization = () => (key.get() ? { Authorization: `Bearer ${key.get()}` } : {});

function refusal(status, text) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  try {
    return Object.assign(new Error(JSON.parse(text).detail), { status });
  } catch {
    return Object.assign(new Error(`The service answered with status ${status}.`), { status });
  }
}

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

export const isFinished = (job) => !["queued", "running"].includes(job.status);

export async function all(parts, query, signal) {
  const items = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await get(route(parts, { ...query, ...(cursor && { cursor }) }), signal);
    items.push(...page.items);
    cursor = page.next;
  }
  return items;
}

/** Resolves to the dataset once it is ready or has failed. `fetch` cannot report an upload's progress. */
export async function upload(file, query, onProgress, signal) {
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
    onProgress(dataset.waiting_for ? `Waiting for ${dataset.waiting_for}` : "Reading");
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

/** A link cannot send the key either, so with one the file is fetched first. */
export async function save(url, name) {
  const href = URL.createObjectURL(await (await send(url)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
