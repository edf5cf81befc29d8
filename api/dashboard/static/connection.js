// Reaching the service. The key is kept for this tab only, and is never put in a URL.

const KEY = "graphkiln-key";
const SLOW_MILLISECONDS = 3000;
const HUNG_MILLISECONDS = 7000;

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (secret) => sessionStorage.setItem(KEY, secret),
  forget: () => sessionStorage.removeItem(KEY),
};

export const authorization = () => (key.get() ? { Authorization: `Bearer ${key.get()}` } : {});

export const outage = () =>
  Object.assign(new Error("The service does not answer. Check that it is running."), {
    isOutage: true,
  });

/** The error has the fields of the service's problem, such as `status` and `code`. */
export function refusal(status, text) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  const known = { status, isOutage: status > 500 && status < 505 };
  try {
    const problem = JSON.parse(text);
    // A message may begin with its field, which is then marked like those within it.
    const mark = (whole, name) => (isBlamed(problem, name) ? `\`${name}\`:` : whole);
    return Object.assign(new Error(problem.detail.replace(/([\w.]+):/g, mark)), problem, known);
  } catch {
    return Object.assign(new Error(`The service answered with status ${status}.`), known);
  }
}

const isBlamed = (problem, name) =>
  (problem.errors ?? [problem]).some(({ field }) => field === name);

let healthCheck;

const isAnswering = () =>
  (healthCheck ??= fetch("healthz", { signal: AbortSignal.timeout(HUNG_MILLISECONDS) })
    .then(Boolean, () => false)
    .finally(() => (healthCheck = null)));

/**
 * Lets a request take as long as it needs, unless the service stops answering its health check too.
 * `request` is given the signal to obey, and a function to call whenever it makes progress.
 */
export async function watched(signal, request) {
  const watchdog = new AbortController();
  let timer;
  function watch() {
    clearTimeout(timer);
    const own = (timer = setTimeout(async () => {
      const isAlive = await isAnswering();
      if (timer !== own) return;
      if (isAlive) watch();
      else watchdog.abort(outage());
    }, SLOW_MILLISECONDS));
  }
  watch();
  try {
    return await request(AbortSignal.any([watchdog.signal, signal].filter(Boolean)), watch);
  } finally {
    clearTimeout(timer);
    timer = null;
  }
}

/** Resolves to what `read` makes of the response. */
export const send = (url, { headers, signal, ...init } = {}, read = (response) => response) =>
  watched(signal, async (signal) => {
    try {
      const request = { ...init, signal, headers: { ...authorization(), ...headers } };
      const response = await fetch(url, request);
      if (!response.ok) throw refusal(response.status, await response.text());
      return await read(response);
    } catch (error) {
      signal.throwIfAborted();
      throw error.status ? error : outage();
    }
  });

/**
 * Makes a job or a dataset once, however often the answer is lost. `create` is given the headers to
 * send. Until an answer has come, the same `request` is sent with the same idempotency key.
 */
export async function once(request, create) {
  const name = `graphkiln-unanswered ${JSON.stringify(request)}`;
  // `randomUUID` is missing on pages without HTTPS.
  const token =
    sessionStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(name, token);
  try {
    const created = await create({ "Idempotency-Key": token });
    sessionStorage.removeItem(name);
    return created;
  } catch (error) {
    if (error.status < 500) sessionStorage.removeItem(name);
    // A file has changed and kept its name and size.
    if (error.code === "idempotency_key_reused") return once(request, create);
    throw error;
  }
}
