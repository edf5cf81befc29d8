// Sending a file to the service, and waiting until it has been read.

import { get, route } from "../api.js";
import { authorization, once, outage, refusal, watched } from "../connection.js";

/** Resolves to the dataset once it is ready or has failed. */
export const upload = (file, query, onProgress, signal) =>
  once([file.name, file.size, query], async (headers) => {
    const url = route(["datasets"], { ...query, name: file.name });
    let dataset = await watched(signal, (signal, advanced) =>
      transfer(file, url, headers, signal, (share) => advanced(onProgress("Uploading", share))),
    );
    while (dataset.status === "parsing") {
      const { waiting_for, progress } = dataset;
      const stage = { sort: "Sorting", save: "Saving" }[progress?.stage] ?? "Reading";
      onProgress(waiting_for ? `Waiting for ${waiting_for}` : stage, progress?.fraction);
      dataset = await get(route(["datasets", dataset.id], { wait: 2 }), signal);
    }
    return dataset;
  });

/** `fetch` cannot report an upload's progress. */
const transfer = (file, url, headers, signal, onProgress) =>
  new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", url);
    for (const header of Object.entries({ ...authorization(), ...headers })) {
      request.setRequestHeader(...header);
    }
    request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    request.onload = () =>
      request.status < 300
        ? resolve(JSON.parse(request.responseText))
        : reject(refusal(request.status, request.responseText));
    request.onerror = () => reject(outage());
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });

/** A browser refuses to read a file that has changed since it was chosen. */
export async function checkReadable(file) {
  if (!file.size) throw new Error(`${file.name} is empty. Choose a file that has rows.`);
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} has changed or moved. Choose it again; its options are kept.`);
    });
}
