// The route that takes cronbeat's messages. They are sent inside the Gateway, since only it can write to WeChat.

import { createHash, timingSafeEqual } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { json } from "node:stream/consumers";

import { sendDurableMessageBatch } from "openclaw/plugin-sdk/channel-outbound";

import { recipientOf } from "./addresses.js";
import { callChat } from "./inbound.js";

const MAX_BODY = 30 << 20; // a file of 20 MB, in Base64
const REMEMBERED = 1000;
const outcomes = new Map(); // promises, by chat and key

/** A GET tells whether the plugin works, and a POST sends one message. Both need the bridge's token. */
export async function serveRoute(api, request, response) {
  const [status, body] = await answer(api, request);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  return true;
}

async function answer(api, request) {
  if (!hasToken(request, api.pluginConfig?.token)) return [401, { error: "wrong token" }];
  if (request.method === "GET") {
    const isRoundTrip = request.url.includes("round_trip=");
    return [200, { status: "ready", error: isRoundTrip ? await whyCronbeatIsUnreachable(api) : "" }];
  }
  if (request.method !== "POST") return [405, { error: "use GET or POST" }];
  if (!(Number(request.headers["content-length"]) <= MAX_BODY)) return [413, { error: "too large" }];
  const message = await json(request).catch(() => null);
  if (!message?.chat || !message.key) return [400, { error: "the body needs chat and key" }];
  return [200, await sendOnce(api, message)];
}

function hasToken(request, token) {
  const digest = (text) => createHash("sha256").update(text).digest();
  return Boolean(token) && timingSafeEqual(digest(request.headers.authorization ?? ""), digest(`Bearer ${token}`));
}

async function whyCronbeatIsUnreachable(api) {
  try {
    await callChat(api, { text: "whoami", sender: "openclaw", dry_run: true }, 8000);
    return "";
  } catch (error) {
    return error.message;
  }
}

/** Sends a message, unless an earlier try with its key has. cronbeat tries again when an answer gets lost. */
async function sendOnce(api, message) {
  const key = `${message.chat} ${message.key}`;
  if (!outcomes.has(key)) {
    outcomes.set(key, send(api, message));
    if (outcomes.size > REMEMBERED) outcomes.delete(outcomes.keys().next().value);
  }
  const outcome = await outcomes.get(key);
  if (outcome.status === "failed") outcomes.delete(key);
  return outcome;
}

/**
 * Returns `sent` only if the chat service accepted the whole message. It is `failed` if it never entered
 * OpenClaw's queue, so cronbeat may try again, and otherwise `unconfirmed`: then the retries are OpenClaw's.
 */
async function send(api, { chat, markdown, file }) {
  let isQueued = false;
  let folder;
  try {
    const options = { ...recipientOf(chat), payloads: [{ text: markdown }] };
    if (file) {
      folder = await mkdtemp(join(tmpdir(), "cronbeat-"));
      const path = join(folder, basename(file.name));
      await writeFile(path, Buffer.from(file.base64, "base64"));
      Object.assign(options, { payloads: [{ mediaUrl: path }], mediaAccess: { localRoots: [folder] } });
    }
    const result = await sendDurableMessageBatch({
      ...options,
      cfg: api.runtime.config.current(),
      onDeliveryIntent: () => (isQueued = true),
    });
    if (result.status !== "sent") throw result.error ?? new Error(result.reason);
    return { status: "sent", id: result.results[0]?.messageId?.toString() };
  } catch (error) {
    return { status: isQueued ? "unconfirmed" : "failed", error: String(error.message ?? error) };
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}
