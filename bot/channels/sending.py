"""What every channel needs to get a message out: fitting it, rate limits, and retrying an answer."""

import asyncio
import re
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeVar

import structlog

from bot.channels.base import Undelivered
from bot.channels.link import Timing
from bot.concurrency import cancel_all
from bot.locales import Lang, Translator
from bot.reply import Reply, Section, cut
from scheduler.reasons import make_reason

log = structlog.get_logger()
T = TypeVar("T")
ANSWER_TRIES = 8
SHORTEST_CUT = 200  # bytes; a section cut further says nothing, so sections are dropped instead


def translator(lang: Lang) -> Translator:
    """Return a translator for the few texts that a channel adds itself. None of them holds a time."""
    return Translator(lang, "UTC", 0)


def fit(reply: Reply, size: Callable[[Reply], int], limit: int) -> Reply:
    """Shorten a reply until its drawn `size` fits: first its longest texts, and then its last sections."""
    cap, count = limit, len(reply.sections)
    while True:
        kept = [
            replace(each, text=cut(each.text, cap, keep_end=each.output)) for each in reply.sections[:count]
        ]
        more = [Section("…")] if count < len(reply.sections) else []
        shorter = replace(reply, title=cut(reply.title, cap), sections=kept + more)
        if size(shorter) <= limit or (cap == SHORTEST_CUT and not count):
            return shorter
        if cap > SHORTEST_CUT:
            cap = max(cap * 4 // 5, SHORTEST_CUT)
        else:
            count = count * 4 // 5


def full_width(sign: re.Match[str]) -> str:
    """Return the full-width form of a matched ASCII sign. It looks alike, and no chat service acts on it."""
    return chr(ord(sign[0]) + 0xFEE0)


class RateLimiter:
    """Keeps each chat within limits given as (messages, seconds)."""

    def __init__(self, *limits: tuple[int, float], longest_wait: float = 5) -> None:
        self._limits, self._longest_wait = limits, longest_wait
        self._sent_at: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=max(limits)[0]))

    async def acquire(self, chat: str) -> None:
        """Wait until the chat may take one more message.

        If that is far off, raise Undelivered with the time to wait, so that other chats are not held up.
        """
        sent, now = self._sent_at[chat], time.monotonic()
        at = now
        for count, seconds in self._limits:
            if len(sent) >= count:
                at = max(at, sent[-count] + seconds)
        if at - now > self._longest_wait:
            raise Undelivered(make_reason("channel.paced"), retry_after=at - now)
        sent.append(at)
        await asyncio.sleep(at - now)


class AnswerTasks:
    """The asyncio tasks that run and answer commands. They outlive the connection that brought them."""

    def __init__(self, channel: str, timing: Timing) -> None:
        self._channel, self._timing = channel, timing
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in the background, and log it if it fails."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def deliver(self, post: Callable[[Reply], Awaitable[object]], reply: Reply) -> None:
        """Post an answer in the background. It is retried or shortened as each failure's remedy says."""
        self.start(self._deliver(post, reply))

    async def close(self) -> None:
        """Give the tasks a second to finish, and cancel the rest."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        await cancel_all(self._tasks)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, Undelivered):
            why = translator("en").of(error.why)
            log.warning("message not answered", channel=self._channel, why=why)
        elif error:
            log.error("message not handled", channel=self._channel, exc_info=error)

    async def _deliver(self, post: Callable[[Reply], Awaitable[object]], reply: Reply) -> None:
        note = translator(reply.lang)("channel.shortened")
        # A content audit may object to the title too, so the last resort holds nobody's text.
        shorter = [Reply(cut(reply.title, SHORTEST_CUT), [Section(note)], reply.tone), Reply(note)]
        for tries in range(1, ANSWER_TRIES + 1):
            try:
                await post(reply)
                return
            except Undelivered as error:
                if error.remedy == "shorten" and shorter:
                    reply = shorter.pop(0)
                elif error.remedy == "retry" and tries < ANSWER_TRIES:
                    await asyncio.sleep(error.retry_after or self._timing.backoff(tries - 1))
                else:
                    raise
