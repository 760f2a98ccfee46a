"""Carries out a message in the running service, without blocking its event loop.

A command's checks and its wording run in reader threads, and only its change in the writer's transaction.
The mark that the message has been seen commits with that change, so a redelivery never acts twice, and
one that follows a crash is not lost.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from bot.channels.base import Incoming
from bot.commands import lines, parser
from bot.commands.call import TRIES, Call
from bot.commands.model import Caller, Deferred, Service, Stale, Write
from bot.commands.registry import find
from bot.reply import Reply
from scheduler.reasons import Refusal, make_reason
from storage import people
from storage.db.errors import Unavailable

if TYPE_CHECKING:
    import asyncio

LATE = 600  # a message older than this is not acted on
LONGEST = 20_000  # characters in a message

_chat_locks: "WeakValueDictionary[tuple[int, str], asyncio.Lock]" = WeakValueDictionary()


async def handle(service: Service, incoming: Incoming) -> Reply | None:
    """Carry out a message from a chat, command by command. None means that it was answered before."""
    whole = call_for(service, incoming)
    calls = [whole]
    if "\n" in incoming.text and not incoming.exact:
        try:
            calls = await service.store.read(partial(lines.calls_for, whole, incoming.text))
        except Exception as error:
            return whole.failure(error)
    replies = []
    for number, call in enumerate(calls):
        if reply := await execute(service, call, partial(_mark_seen, incoming, number, call.now)):
            replies.append(reply)
    return lines.joined(replies) if replies else None


async def perform(service: Service, argv: Sequence[str], caller: Caller) -> Reply:
    """Carry out one command whose words are already apart, as the dashboard's and the API's are."""
    request = find(parser.from_argv(argv))
    call = Call(service.settings, service.declarations, caller, request, service.now(), service)
    reply = await execute(service, call)
    assert reply is not None  # only a message with an ID can be a redelivery
    return reply


def call_for(service: Service, incoming: Incoming) -> Call:
    """Return the call for a message that is read as one exact command."""
    caller = Caller(
        incoming.sender,
        "admin" if incoming.trusted else None,
        incoming.chat,
        incoming.direct,
        asks_first=not (incoming.trusted or incoming.exact),
        styled=incoming.styled,
        mentions=incoming.mentions,
    )
    request = find(parser.from_text(incoming.text[:LONGEST]))
    call = Call(service.settings, service.declarations, caller, request, service.now(), service)
    if len(incoming.text) > LONGEST:
        return replace(call, objection=make_reason("command.too_long", limit=LONGEST))
    if incoming.sent_at and call.now - incoming.sent_at > LATE:
        return replace(call, objection=make_reason("command.late", at=incoming.sent_at))
    return call


async def execute(service: Service, call: Call, mark_seen: Callable[[], bool] | None = None) -> Reply | None:
    """Carry out one command. A failure becomes a reply too.

    `mark_seen` runs in the transaction of the command's change. If it returns False, the command is a
    redelivery: nothing is changed, and None is returned.
    """
    try:
        # A chat's commands take effect in the order in which they came, so `run` finds what `add` made.
        async with _lock_of(service, call.caller):
            if call.request.writes:
                reply = await _change(service, call, mark_seen)
                return call.logged(reply) if reply else None
            if not await _is_new(service, mark_seen):
                return None
        outcome = await service.store.read(call.check)
        assert not isinstance(outcome, Write), "a verb that changes something must be declared with `writes`"
        return call.logged(await call.finish(outcome) if isinstance(outcome, Deferred) else outcome)
    except Exception as error:
        return call.failure(error)


async def _change(service: Service, call: Call, mark_seen: Callable[[], bool] | None) -> Reply | None:
    """Check, write and word a command that may change something."""

    def commit(write: Write[Any]) -> Callable[[], Reply] | None:
        if mark_seen and not mark_seen():
            return None
        return call.write(write)

    for _ in range(TRIES):
        outcome = await service.store.read(call.check)
        if not isinstance(outcome, Write):  # a redelivered `add` is refused here, and must stay silent
            if not await _is_new(service, mark_seen):
                return None
            return await call.finish(outcome) if isinstance(outcome, Deferred) else outcome
        with suppress(Stale):  # which also undoes the mark
            word_it = await service.store.write(partial(commit, outcome))
            return await service.store.read(word_it) if word_it else None
    return call.refusal(Refusal("command.keeps_changing"))


async def _is_new(service: Service, mark_seen: Callable[[], bool] | None) -> bool:
    """Mark a command that changes nothing. If that fails it counts as new, since `status` is needed then."""
    if mark_seen is None:
        return True
    try:
        return await service.store.write(mark_seen)
    except Unavailable:
        return True


def _mark_seen(incoming: Incoming, number: int, now: float) -> bool:
    """Record one of a message's commands as seen, and its people's names. False if it was seen before."""
    if incoming.id and not people.is_new(f"{incoming.id}\n{number}" if number else incoming.id, now):
        return False
    names = {mention.id: mention.name for mention in incoming.mentions}
    people.remember_names(names | {incoming.sender: incoming.sender_name})
    return True


def _lock_of(service: Service, caller: Caller) -> "asyncio.Lock":
    import asyncio  # the command line imports this module, and never gets here

    return _chat_locks.setdefault((id(service), caller.chat or caller.sender), asyncio.Lock())
