// cronbeat's plugin for OpenClaw. `cronbeat connect openclaw` installs it, and sets `url` and `token`.

import { answerCommand } from "./inbound.js";
import { serveRoute } from "./outbound.js";

export default {
  id: "cronbeat",
  name: "cronbeat",
  register(api) {
    // Not `before_dispatch`, which takes a group with no title for a direct chat, and names no sender in WeChat.
    api.on("reply_dispatch", (event, host) => answerCommand(api, event, host));
    api.registerHttpRoute({
      path: "/cronbeat",
      auth: "plugin",
      match: "exact",
      handler: (request, response) => serveRoute(api, request, response),
    });
  },
};
