"""Sends through Apprise: Bark, ntfy, Telegram, e-mail, SMS and many more."""

import logging
import re
import threading
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from bot.alerts.services import as_plain_text
from bot.alerts.webhooks import status_refusal
from bot.channels.base import Undelivered
from bot.concurrency import in_daemon_thread
from bot.reply import Reply, cut
from scheduler.reasons import make_reason

MAX_BYTES = 3000  # ntfy and Apple's push service take 4 KB; Apprise counts characters
_TYPES = {"info": "info", "good": "success", "warn": "warning", "bad": "failure"}
_loading = threading.Lock()


async def send(url: str, reply: Reply) -> None:
    """Send in a thread of its own, so that a silent server holds up neither other work nor the exit."""
    await in_daemon_thread(
        "apprise", lambda: _notify(complete_mail_url(url), as_plain_text(reply, MAX_BYTES))
    )


def complete_mail_url(url: str) -> str:
    """Add to an e-mail URL what Apprise would guess wrongly. Any other URL is returned as it is.

    Apprise makes the sender from the server's name, which QQ Mail and 163 refuse, and uses STARTTLS even
    on port 465, which expects TLS from the first byte.
    """
    if not url.lower().startswith(("mailto://", "mailtos://")):
        return url
    parts = urlsplit(url)
    given, added = parse_qs(parts.query), {}
    user = given.get("user", [unquote(parts.username or "")])[0]
    if "@" in user and "from" not in given:
        added["from"] = user
    if parts.netloc.endswith(":465") and "mode" not in given:
        added["mode"] = "ssl"
    if not added:
        return url
    return url + ("&" if "?" in url else "?") + urlencode(added)


def _notify(url: str, reply: Reply) -> None:
    for name in ("apprise", "urllib3"):  # their lines hold topics, keys and URLs
        logger = logging.getLogger(name)
        logger.propagate = False
        logger.handlers = logger.handlers or [logging.NullHandler()]
    with _loading:
        import apprise  # slow to load

        asset = apprise.AppriseAsset(
            app_id="cronbeat", app_desc="cronbeat", image_url_mask="", image_url_logo=""
        )
        service = apprise.Apprise(asset=asset)
        if not service.add(url):
            raise Undelivered(make_reason("alert.bad_url"), "give_up")
    title, _, body = reply.text.partition("\n")
    result = service.notify(body or title, cut(title, 240), _TYPES[reply.tone], apprise.NotifyFormat.TEXT)
    if result:
        return
    if status := re.search(r"error=(\d{3})", " ".join(entry.message for entry in result.logs())):
        raise status_refusal(int(status[1]))
    raise Undelivered(make_reason("alert.push_failed"))
