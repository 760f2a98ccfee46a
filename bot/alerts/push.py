"""Sends through Apprise: Bark, ntfy, ServerChan, PushPlus, Telegram, e-mail, SMS and many more."""

import asyncio
import logging
import re
import threading
from concurrent.futures import Future

from bot.alerts.webhooks import Answer, plain, refusal
from bot.channels.base import Undelivered
from bot.reply import Reply, cut
from scheduler.reasons import make_reason

MAX_BYTES = 3000  # ntfy and Apple's push service take 4 KB; Apprise counts characters
_TYPES = {"info": "info", "good": "success", "warn": "warning", "bad": "failure"}
_loading = threading.Lock()


async def send(url: str, reply: Reply) -> None:
    """In a thread of its own, so that a silent server holds up neither other work nor the exit."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            _notify(url, plain(reply, MAX_BYTES))
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, name="apprise", daemon=True).start()
    await asyncio.wrap_future(done)


def _notify(url: str, reply: Reply) -> None:
    for name in ("apprise", "urllib3"):  # their lines hold topics, keys and URLs
        logger = logging.getLogger(name)
        logger.propagate = False
        logger.handlers = logger.handlers or [logging.NullHandler()]
    with _loading:
        import apprise

        asset = apprise.AppriseAsset(
            app_id="cronbeat", app_desc="cronbeat", image_url_mask="", image_url_logo=""
        )
        service = apprise.Apprise(asset=asset)
        if not service.add(url):
            raise Undelivered(make_reason("alert.bad_url"), "give_up")
    title, _, body = reply.text.partition("\n")
    result = service.notify(body or title, cut(title, 240), _TYPES[reply.tone], apprise.NotifyFormat.TEXT)
    if not result:
        status = re.search(r"error=(\d{3})", " ".join(entry.message for entry in result.logs()))
        raise (
            refusal(Answer(int(status[1]), b"", None))
            if status
            else Undelivered(make_reason("alert.push_failed"))
        )
