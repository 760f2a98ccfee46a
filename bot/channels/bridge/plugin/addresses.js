// Names OpenClaw's people and chats for cronbeat. `../addresses.py` writes a chat in the same form.

/** Returns `CHANNEL:ID`. The channel is part of it, since two services may give out the same ID. */
export function personAddress(channel, id) {
  return `${encode(channel)}:${encode(withoutChannel(channel, id))}`;
}

/** Returns `CHANNEL/ACCOUNT/TO`. */
export function chatAddress(channel, account, to) {
  return [channel, account ?? "", withoutChannel(channel, to)].map(encode).join("/");
}

/** Returns the recipient of `CHANNEL/ACCOUNT/TO[/THREAD]` as OpenClaw's functions take it. */
export function recipientOf(address) {
  const [channel, accountId, to, threadId] = address.split("/").map(decodeURIComponent);
  if (!channel || !to) throw new Error("the chat's address is not CHANNEL/ACCOUNT/TO");
  return { channel, to, accountId: accountId || undefined, threadId: threadId || undefined };
}

function withoutChannel(channel, id) {
  const text = String(id);
  return text.startsWith(`${channel}:`) ? text.slice(channel.length + 1) : text;
}

function encode(part) {
  const escape = (byte) => `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
  return part.replace(/[^\w.~:@+-]/gu, (sign) => [...Buffer.from(sign)].map(escape).join(""));
}
