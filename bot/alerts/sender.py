"""The loop that drains the outbox. Each target is served by its own coroutine, so none delays another."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from bot.alerts import delivery, progress, routing, targets, timing, transport
from bot.alerts.deliverer import Deliverer, write_until_stored
from bot.alerts.environment import Environment, renderer_for
from bot.alerts.files import Attacher
from bot.alerts.render import Rendered
from bot.alerts.routing import RoutedMessage
from bot.alerts.targets import TargetKind
from bot.alerts.transport import Outcome
from bot.concurrency import cancel_all
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, make_reason
from storage import jobs
from storage.db import signals
from storage.db.errors import Unavailable
from storage.messages import MessageKind, ServiceAlert
from storage.outbox import deliveries, messages, subscriptions, upkeep
from storage.outbox.models import ALERTS, TROUBLE, Topic

LONGEST_SLEEP = 60  # the loop's timers stand still while the machine sleeps
TERMINAL_HISTORY = 60  # the terminal is not shown what is this much older than the process


@dataclass
class _Emergency:
    """An alert that went out while the database was down, and is not stored yet."""

    body: ServiceAlert
    at: float
    outcomes: dict[str, Outcome] | None = None  # by target, once all have answered


class Sender:
    """Routes and sends the outbox's messages. An installation runs one at a time."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._store = environment, environment.store
        self._terminal_shows_since = environment.now() - TERMINAL_HISTORY
        self._latest_time = float("inf")  # so the first round repairs what an earlier process left ahead
        self._wake = asyncio.Event()
        self._attacher = Attacher(environment, on_removed=self._wake.set)
        self._deliverer = Deliverer(environment, self._attacher, self._now)
        self._round: asyncio.Task[float] | None = None
        self._sending: dict[str, asyncio.Task[None]] = {}  # by target
        self._subscribers: list[str] = []  # as last read, for when the database cannot be
        self._emergency: _Emergency | None = None
        self._recording = asyncio.Lock()

    async def run(self) -> None:
        """Work until cancelled. A send that is under way then goes on, so that `flush` does not repeat it."""
        await asyncio.gather(self._drain(), progress.keep_cards_current(self._environment, self._now))

    async def flush(self, timeout: float) -> None:
        """Deliver what can be delivered now. The rest stays for the next start."""
        end = self._now() + timeout
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(timeout):
                while True:
                    self._wake.clear()
                    was_sending, now = bool(self._sending), self._now()
                    await self._store.write(
                        partial(deliveries.make_summaries_due, now + timing.SUMMARY_GAP, now)
                    )
                    more_is_due = await self.do_round() <= self._now()
                    if self._sending:
                        await self._wake.wait()
                    elif self._wake.is_set():
                        continue  # a send has begun and ended within the round, and may have others behind it
                    elif not more_is_due and not was_sending:
                        # A robot's pause between two messages is worth waiting for. A backoff is not.
                        next_try = await self._store.read(partial(deliveries.next_paced_try, self._now()))
                        if next_try < end:
                            await asyncio.sleep(next_try - self._now())
                            continue
                        await self._attacher.finish_removing()
                        if not self._wake.is_set():
                            return

    async def emergency(self, reason: Reason) -> None:
        """Alert without the database. It is recorded, and retried where it failed, once that is back."""
        if self._emergency:
            return
        environment, now = self._environment, self._now()
        self._emergency = emergency = _Emergency(ServiceAlert(reason), now)
        message = messages.draft(emergency.body, now)
        rendered = renderer_for(self._environment).render(message)
        await self._show(RoutedMessage(message, now), rendered)
        urls = targets.urls_for(None, environment.settings, environment.catalog)
        names = [*self._subscribers, *urls]
        sends = (transport.send(name, urls.get(name), rendered, environment.channels, now) for name in names)
        emergency.outcomes = dict(zip(names, await asyncio.gather(*sends), strict=True))
        self._wake.set()

    async def close(self) -> None:
        running: list[asyncio.Task[object]] = list(self._sending.values())
        if self._round:
            running.append(self._round)
        await cancel_all(running)
        await self._attacher.close()

    async def do_round(self) -> float:
        """Route what is new, start the sends that are due, and return when the next round is.

        A cancel does not cut a round short, so no message is routed without being logged.
        """
        if self._round and not self._round.done():
            await asyncio.shield(self._round)
        self._round = asyncio.create_task(self._guarded_round())
        return await asyncio.shield(self._round)

    def _now(self) -> float:
        """Read the clock, and remember the latest time that it showed, to notice when it is set back."""
        now = self._environment.now()
        self._latest_time = max(self._latest_time, now)
        return now

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        with signals.listening("outbox", partial(loop.call_soon_threadsafe, self._wake.set)):
            await write_until_stored(self._store, deliveries.end_backoffs)
            while True:
                self._wake.clear()
                wait = await self.do_round() - self._now()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(wait, LONGEST_SLEEP)):
                        await self._wake.wait()

    async def _guarded_round(self) -> float:
        try:
            await self._follow_clock_set_back()
            await self.record_emergency()
            due_at = min(await self._route(), await self._start_sends())
            await self._attacher.remove_unneeded()
            return due_at
        except Unavailable:
            pass  # the worker tells people
        except Exception:
            log_bug("the outbox could not be drained")
        return self._now() + 1

    async def _follow_clock_set_back(self) -> None:
        """If the clock was set back, bring forward the stored times that now lie too far ahead."""
        if self._now() < self._latest_time - 1:
            await self._store.write(self._pull_back)
            self._latest_time = self._environment.now()

    def _pull_back(self) -> None:
        now = self._environment.now()
        upkeep.pull_back(now, delivery.LIFE)
        jobs.pull_back_pauses_and_mutes(now)

    async def _route(self) -> float:
        """Route the new messages and those whose time has come, and return when there is more to route."""
        now = self._now()
        router = routing.Router(self._environment.settings, self._environment.catalog, now)

        def look() -> float:
            self._subscribers = subscriptions.chats_for(None)
            return 0 if router.prepare() else routing.next_timer()

        due_at = await self._store.read(look)
        if due_at <= now:
            routed = await self._store.write(router.route)
            for outgoing, rendered in await self._store.read(partial(self._render_each, routed)):
                await self._show(outgoing, rendered)
        return due_at

    def _render_each(self, routed: Sequence[RoutedMessage]) -> list[tuple[RoutedMessage, Rendered]]:
        renderer, found = renderer_for(self._environment), []
        for outgoing in routed:
            try:
                found.append((outgoing, renderer.render(outgoing.message)))
            except (LookupError, TypeError, ValueError):
                log_bug("a message could not be worded", message=outgoing.message.id)
        return found

    async def _show(self, outgoing: RoutedMessage, rendered: Rendered) -> None:
        """Write a message to the log and the terminal, which get everything once."""
        message, facts = outgoing.message, rendered.json
        event = "alert" if message.kind in ALERTS else "notice"
        level = "warning" if message.kind in (*TROUBLE, MessageKind.SERVICE, MessageKind.UNUSUAL) else "info"
        log(event, level, alert=facts.pop("id"), task=facts.pop("task_id"), **facts)
        terminal = self._environment.channels.get(targets.TERMINAL)
        if terminal and outgoing.as_of >= self._terminal_shows_since:
            reply = rendered.reply
            if message.id:  # an emergency alert is not stored yet
                reply = await self._attacher.for_terminal(reply, message.id)
            await transport.outcome_of(terminal.send("", reply, rendered.key))

    async def _start_sends(self) -> float:
        """Start a send for each idle target that has something due, and return when the next one has."""
        now, busy = self._now(), set(self._sending)
        queues = await self._store.read(deliveries.queues)
        if any(queue.due_since <= now - delivery.LIFE for queue in queues.values()):
            why = make_reason("alert.expired")
            await self._store.write(partial(deliveries.expire, now - delivery.LIFE, why, now))
            return now
        soonest = now + LONGEST_SLEEP
        for target, queue in queues.items():
            if target in busy or self._lacks_channel(target):
                continue
            if queue.next_try <= now:
                self._sending[target] = asyncio.create_task(self._serve(target))
            else:
                soonest = min(soonest, queue.next_try)
        return soonest

    def _lacks_channel(self, target: str) -> bool:
        """Tell whether the target is a chat that must wait for a process with its channel turned on."""
        is_chat = targets.kind_of(target) is TargetKind.CHAT
        return is_chat and not transport.find_channel(target, self._environment.channels)

    async def _serve(self, target: str) -> None:
        """Make the target's next request, and then wake the loop. After an error it pauses for a second."""
        try:
            await self._deliverer.deliver_next(target)
        except Exception as error:
            if not isinstance(error, Unavailable):
                log_bug("a delivery failed", target=target)
            await asyncio.sleep(1)
        finally:
            del self._sending[target]
            self._wake.set()

    async def record_emergency(self) -> None:
        """Store the alert that went out without the database, if there is one. It needs no leader."""
        async with self._recording:
            await self._record_emergency()

    async def _record_emergency(self) -> None:
        emergency = self._emergency
        if not emergency or emergency.outcomes is None:
            return
        outcomes, now = emergency.outcomes, self._now()

        def record() -> None:
            message = messages.post(emergency.body, emergency.at)
            messages.mark_routed(message)
            for target, outcome in outcomes.items():
                delivery.record([deliveries.add(message, target, Topic.SERVICE, now)], outcome, None, now)

        await self._store.write(record)
        self._emergency = None
