// Talks to the server, with the token.

import { current, hashOf } from "./address.js";

const TOKEN = "pbv.token";

/** An error reply, or `offline` if there was no reply at all. */
class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const keepToken = (token) => localStorage.setItem(TOKEN, token);

/** Moves a token out of the address, so that a copied link never holds it. Says whether there was one. */
export function takeToken() {
  const { token, ...rest } = current();
  if (token === undefined) return false;
  keepToken(token);
  history.replaceState(null, "", hashOf(rest));
  return true;
}

/** Gets a path, or posts `body` to it. `read` names the method that reads the response. */
export async function call(path, body, signal, read = "json") {
  const token = localStorage.getItem(TOKEN) ?? "";
  if (!/^[!-~]+$/.test(token)) throw new Refusal("unauthorized", "");
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  let response, content;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
      signal,
    });
    content = await response[response.ok ? read : "json"]();
  } catch {
    signal?.throwIfAborted();
    throw new Refusal("offline", "");
  }
  signal?.throwIfAborted();
  if (!response.ok) throw new Refusal(content.error?.code ?? "offline", content.error?.message ?? "");
  return content;
}

/** The explorer shows what a worker has now, and says if it is behind, rather than wait for it. */
export const unwaiting = (request) => ({ fresh: false, ...request });

export const query = (request, signal) => call("query", unwaiting(request), signal);

/** Returns a function that runs tasks, and aborts each when the next begins. An aborted one ends silently. */
export function latestOnly() {
  let controller;
  return async (task) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  };
}
