// Passes the messages that start with 定时 or /cb to cronbeat, and posts its answers. No model sees them.

import { chatAddress, personAddress } from "./addresses.js";

const TIMEOUT_MS = 45_000; // `alerts test` is the slowest command, at 25 s
const PREFIX = /^\s*(?:(?<chinese>定[时時])|[/／]cb(?:@\w+)?(?![\w-]))[\s:：,，]*/i;
const MENTION = /^\s*(?:<at [^>]*>[^<]*<\/at>|<@[^>]*>|@\S+)\s/;

/** Answers a message if it is for cronbeat. Otherwise it returns nothing, and OpenClaw goes on as usual. */
export async function answerCommand(api, event, host) {
  const command = event.isTailDispatch ? null : commandIn(event.ctx);
  if (!command) return undefined;
  let text;
  try {
    text = (await callChat(api, { text: command.text, ...originOf(event) })).markdown;
  } catch (error) {
    // Were this thrown, the message would go to the model, which might pretend to have done it.
    api.logger.warn(`cronbeat did not answer: ${error.message}`);
    text = command.isChinese
      ? "cronbeat 没有回复，这条命令可能没有执行。请在它的机器上运行 cronbeat doctor。"
      : "cronbeat did not answer, so this may not have been done. Run cronbeat doctor on its machine.";
  }
  const mayAnswer = Boolean(text) && event.sendPolicy !== "deny"; // a repeat gets no text
  const queuedFinal = mayAnswer && host.dispatcher.sendFinalReply({ text, replyToId: event.ctx.MessageSid });
  host.recordProcessed("completed", { reason: "cronbeat" });
  host.markIdle("message_completed");
  return { handled: true, queuedFinal, counts: host.dispatcher.getQueuedCounts() };
}

/** Calls cronbeat's `POST /chat`, and returns its answer. An error's message holds no secret. */
export async function callChat(api, body, timeoutMs = TIMEOUT_MS) {
  const { url, token } = api.pluginConfig ?? {};
  if (!url || !token) throw new Error("the plugin has no url and token");
  const response = await fetch(`${url.replace(/\/+$/, "")}/chat`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    redirect: "error",
    signal: AbortSignal.timeout(timeoutMs),
  }).catch((error) => {
    throw new Error(error.cause?.code ?? error.name);
  });
  const answer = await response.json().catch(() => null);
  if (typeof answer?.text !== "string") throw new Error(`HTTP ${response.status}`);
  return answer;
}

/** Returns what follows the prefix, or null. In a group, a mention of the bot may come first. */
function commandIn(message) {
  let typed = message.BodyForCommands || message.CommandBody || message.RawBody || message.Body || "";
  if (message.WasMentioned) typed = typed.replace(MENTION, "");
  const prefix = PREFIX.exec(typed);
  if (!prefix) return null;
  const isChinese = Boolean(prefix.groups.chinese);
  return { text: typed.slice(prefix[0].length) || (isChinese ? "帮助" : "help"), isChinese };
}

/** Returns who wrote a message and where. A chat counts as a group unless OpenClaw says that it is direct. */
function originOf({ ctx: message, sessionKey }) {
  const channel = (message.OriginatingChannel ?? message.Surface ?? message.Provider).toLowerCase();
  const direct = message.ChatType === "direct";
  // WeChat names no sender. In a direct chat `From` is that person, but in a group it is the group.
  const sender = message.SenderId ?? (direct ? message.From : undefined);
  if (!sender) throw new Error(`${channel} does not say who wrote the message`);
  const to = message.OriginatingTo ?? message.To ?? message.From ?? sessionKey;
  return {
    sender: personAddress(channel, sender),
    chat: chatAddress(channel, message.AccountId, to),
    direct,
    id: message.MessageSidFull ?? message.MessageSid,
    name: message.SenderName,
    // A few channels count in seconds, and the others in milliseconds.
    sent_at: message.Timestamp > 1e11 ? message.Timestamp / 1000 : message.Timestamp,
    quote: message.ReplyToBody,
    quote_id: message.ReplyToBody ? message.ReplyToId?.toString() : undefined,
  };
}
