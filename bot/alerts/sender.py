"""The loop that drains the outbox. Each target has a lane of its own, so a dead one delays no other."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from bot.alerts import delivery, progress, routing, targets
from bot.alerts.wording import Letter, Writer
from bot.channels.base import Undelivered
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, make_reason
from storage import outbox
from storage.db import signals
from storage.db.errors import Unavailable
from storage.messages import ServiceAlert
from storage.outbox import ALERTS, BUZZES, TROUBLE, Delivery, Message

if TYPE_CHECKING:
    from bot.runtime import Runtime

T = TypeVar("T")
LONGEST_SLEEP = 60  # the loop's timers stand still while the machine sleeps
SEND_TIMEOUT = 90
STALE = 60  # the terminal is not shown what is this much older than the process
Outcome = Undelivered | str | None


class Sender:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._store = runtime, runtime.store
        self._since = runtime.now() - STALE
        self._wake = asyncio.Event()
        self._round: asyncio.Task[float] | None = None
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._subscribers: list[str] = []  # as last read, for when the database cannot be
        self._unrecorded: tuple[Message, dict[str, Outcome]] | None = None

    async def run(self) -> None:
        """A send that is under way when this is cancelled goes on, so that `flush` does not repeat it."""
        await asyncio.gather(self._drain(), progress.follow(self._runtime))

    async def flush(self, timeout: float) -> None:
        """Deliver what can be delivered now. The rest stays for the next start."""
        now, end = self._runtime.now, self._runtime.now() + timeout
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(timeout):
                while True:
                    self._wake.clear()
                    busy = bool(self._lanes)
                    await self._store.write(
                        lambda: outbox.hurry_summaries(now() + routing.SUMMARY_GAP, now())
                    )
                    again = await self._step() <= now()
                    if self._lanes:
                        await self._wake.wait()
                    elif not (again or busy):
                        # A robot's pause between two messages is worth waiting for. A backoff is not.
                        if (paced := await self._store.read(partial(outbox.next_turn, now()))) >= end:
                            return
                        await asyncio.sleep(paced - now())

    async def emergency(self, reason: Reason) -> None:
        """Alert without the database. It is recorded, and retried where it failed, once that is back."""
        if self._unrecorded:
            return
        runtime = self._runtime
        message = Message(kind="service", data={"reason": reason}, created_at=runtime.now())
        letter = self._writer().letter(message)
        urls = targets.addresses(runtime.settings, runtime.catalog)
        names, outcomes = [*self._subscribers, *urls], dict[str, Outcome]()
        self._unrecorded = message, outcomes
        await self._show(message, letter)
        sends = (_tried(targets.send(name, urls, runtime.channels, letter, runtime.now())) for name in names)
        outcomes.update(zip(names, await asyncio.gather(*sends), strict=True))
        message.routed = True
        self._wake.set()

    async def close(self) -> None:
        running = [*self._lanes.values(), *([self._round] if self._round else [])]
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def _writer(self) -> Writer:
        return Writer(self._runtime.settings, self._runtime.catalog, self._runtime.tr())

    async def _write(self, change: Callable[[], T]) -> T:
        while True:
            with suppress(Unavailable):
                return await self._store.write(change)
            await asyncio.sleep(1)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        with signals.listening("outbox", partial(loop.call_soon_threadsafe, self._wake.set)):
            await self._write(outbox.end_backoffs)
            while True:
                self._wake.clear()
                wait = await self._step() - self._runtime.now()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(wait, LONGEST_SLEEP)):
                        await self._wake.wait()

    async def _step(self) -> float:
        """Does one round, which a cancel does not cut short, and returns when the next is due."""
        if self._round and not self._round.done():
            await asyncio.shield(self._round)
        self._round = asyncio.create_task(self._guarded_round())
        return await asyncio.shield(self._round)

    async def _guarded_round(self) -> float:
        try:
            await self._record_emergency()
            return min(await self._route(), await self._open_lanes())
        except Unavailable:
            pass  # the worker tells people
        except Exception:
            log_bug("the outbox could not be drained")
        return self._runtime.now() + 1

    async def _route(self) -> float:
        runtime, now = self._runtime, self._runtime.now()

        def look() -> float:
            self._subscribers = targets.subscribers(None)
            return 0 if outbox.unrouted(1) else outbox.next_timer()

        def route() -> list[tuple[Message, Letter]]:
            told, letters = routing.Router(runtime.settings, runtime.catalog, now).run(), []
            for message in told:
                try:
                    letters.append((message, self._writer().letter(message)))
                except (LookupError, TypeError, ValueError):
                    log_bug("a message could not be worded", message=message.id)
            return letters

        if (due := await self._store.read(look)) <= now:
            for message, letter in await self._store.write(route):
                await self._show(message, letter)
        return due

    async def _show(self, message: Message, letter: Letter) -> None:
        """The log and the terminal get everything, once."""
        facts = {key: value for key, value in letter.json.items() if key not in ("id", "task_id")}
        event = "alert" if message.kind in ALERTS else "notice"
        level = "warning" if message.kind in (*TROUBLE, "service") else "info"
        log(event, level, alert=letter.json["id"], task=letter.json["task_id"], **facts)
        terminal = self._runtime.channels.get(targets.TERMINAL)
        if terminal and message.created_at >= self._since:
            await _tried(terminal.send("", letter.reply, letter.key))

    async def _open_lanes(self) -> float:
        now, busy = self._runtime.now(), set(self._lanes)
        waiting = await self._store.read(outbox.waiting)
        if any(due <= now - delivery.DAY for due, _ in waiting.values()):
            await self._store.write(
                lambda: outbox.expire(now - delivery.DAY, now, make_reason("alert.expired"))
            )
            return now
        soonest = now + LONGEST_SLEEP
        for target, (_, at) in waiting.items():
            off = targets.is_chat(target) and not targets.channel_of(target, self._runtime.channels)[0]
            if off or target in busy:  # it waits for a process that has its channel, or for its lane
                continue
            if at <= now:
                self._lanes[target] = asyncio.create_task(self._lane(target))
            else:
                soonest = min(soonest, at)
        return soonest

    async def _lane(self, target: str) -> None:
        try:
            if chosen := await self._store.read(partial(delivery.choose, target, self._runtime.now())):
                await (self._buzz if chosen[0].topic in BUZZES else self._send)(chosen)
        except Exception as error:
            if not isinstance(error, Unavailable):
                log_bug("a delivery failed", target=target)
            await asyncio.sleep(1)
        finally:
            del self._lanes[target]
            self._wake.set()

    async def _send(self, chosen: Sequence[Delivery]) -> None:
        runtime, target, gap = self._runtime, chosen[0].target, 0.0
        try:
            parcel = await self._store.read(partial(delivery.pack, chosen, self._writer()))
        except Unavailable:
            raise
        except Exception as error:
            log_bug("a message could not be worded", message=chosen[0].message_id)
            outcome: Outcome = Undelivered(
                make_reason("reason.internal", error=type(error).__name__), "shorten"
            )
        else:
            sending = targets.send(target, parcel.urls, runtime.channels, parcel.letter, runtime.now())
            outcome = await _tried(sending)
            gap = robot.gap if target in parcel.urls and (robot := parcel.urls[target].robot) else 0
        await self._write(lambda: delivery.record(chosen, outcome, gap, runtime.now()))

    async def _buzz(self, chosen: Sequence[Delivery]) -> None:
        """It is counted and closed before the call: a repeat would ring again, and costs money."""
        runtime, [buzz] = self._runtime, chosen
        channel, _ = targets.channel_of(buzz.target, runtime.channels)
        people = await self._store.write(partial(delivery.begin_buzz, buzz, runtime.settings, runtime.now()))
        if channel and people and buzz.receipt:
            how = cast(Literal["app", "sms", "phone"], buzz.topic)
            outcome = await _tried(channel.buzz(buzz.receipt, people, how))
            await self._write(partial(delivery.end_buzz, buzz, outcome))

    async def _record_emergency(self) -> None:
        if not (self._unrecorded and self._unrecorded[0].routed):
            return
        (sent, outcomes), now = self._unrecorded, self._runtime.now()

        def record() -> None:
            message = outbox.post(ServiceAlert(**sent.data), sent.created_at)
            message.change(routed=True)
            for target, outcome in outcomes.items():
                delivery.record([outbox.deliver(message, target, "service", now)], outcome, 0, now)

        await self._store.write(record)
        self._unrecorded = None


async def _tried(sending: Awaitable[str | None]) -> Outcome:
    try:
        async with asyncio.timeout(SEND_TIMEOUT):
            return await sending
    except Undelivered as refusal:
        return refusal
    except Exception as error:  # only its kind is told, because its text may hold a URL
        return Undelivered(make_reason("alert.send_failed", error=type(error).__name__))
