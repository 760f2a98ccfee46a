// Drives Tencent's plugin against the fake, and prints what came of it. Usage: node plugin_driver.mjs URL FILE...
const [baseUrl, ...files] = process.argv.slice(2);

// The plugin's login has a fixed host, so that is swapped for the fake. No request may go anywhere else.
const realFetch = globalThis.fetch;
globalThis.fetch = (url, options) => {
  const target = String(url).replace("https://ilinkai.weixin.qq.com", baseUrl);
  if (!target.startsWith(`${baseUrl}/`)) throw new Error(`not the fake: ${target}`);
  return realFetch(target, options);
};

const load = (path) => import(`./plugin/dist/src/${path}.js`);
const api = await load("api/api");
const login = await load("auth/login-qr");
const { weixinMessageToMsgContext } = await load("messaging/inbound");
const { sendMessageWeixin } = await load("messaging/send");
const { sendWeixinMediaFile } = await load("messaging/send-media");

const { sessionKey } = await login.startWeixinLoginWithQr({ apiBaseUrl: baseUrl });
const account = await login.waitForWeixinLogin({ sessionKey, apiBaseUrl: baseUrl, timeoutMs: 20000 });
const opts = { baseUrl: account.baseUrl, token: account.botToken };
await api.notifyStart(opts);

const { msgs } = await api.getUpdates({ ...opts, get_updates_buf: "" });
const heard = msgs.map((message) => weixinMessageToMsgContext(message, account.accountId));
const say = (message, text) =>
  sendMessageWeixin({ to: message.From, text, opts: { ...opts, contextToken: message.context_token } }).then(
    (sent) => sent.serverMessageId ?? null,
    (error) => error.message,
  );

const [late, newest] = [heard[0], heard.at(-1)];
for (const filePath of files) {
  const toOwner = { ...opts, contextToken: newest.context_token };
  await sendWeixinMediaFile({ filePath, to: newest.From, text: "", opts: toOwner, cdnBaseUrl: `${baseUrl}/c2c` });
}
const withoutContext = await say({ From: newest.From }, "no context");
const sent = [];
for (let number = 1; number <= 8; number++) sent.push(await say(newest, `text ${number}`));
const afterTheWindow = await say(late, "too late");
const stale = await api.getUpdates({ ...opts, token: "another" });
console.log(`\n${JSON.stringify({ account, heard, sent, withoutContext, afterTheWindow, stale })}`);
