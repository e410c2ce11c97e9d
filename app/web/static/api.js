// Calls to the server. A call is `{route, field, files}`: a GET if it has no files.

import { askForKey, keyHeaders } from "./key.js";

export class ApiError extends Error {
  constructor(message, { code, status } = {}) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** Routes are relative to the page, which may be under a proxy's prefix. */
export const address = (route) => new URL(route, new URL(".", location.origin + location.pathname));

/** The answer's JSON body. Throws an ApiError, or the signal's reason once it is aborted. */
export async function send(call, signal) {
  for (;;) {
    const response = await transmit(call, signal);
    // A proxy's own error pages are not JSON.
    const body = await response.json().catch(() => null);
    signal?.throwIfAborted();
    if (response.ok && body) return body;
    if (body?.code === "unauthorized" && (await askForKey())) continue;
    const detail = body?.detail ?? `The server answered ${response.status} ${response.statusText}`;
    throw new ApiError(detail, { code: body?.code, status: response.status });
  }
}

async function transmit({ route, field, files = [] }, signal) {
  const form = new FormData();
  for (const file of files) form.append(field, file);
  const upload = files.length ? { method: "POST", body: form } : {};
  try {
    return await fetch(address(route), { ...upload, headers: keyHeaders(), signal });
  } catch {
    signal?.throwIfAborted();
    throw new ApiError("The server did not answer. Check that it is running, and try again.");
  }
}
