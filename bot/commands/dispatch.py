"""Carries out a command in the running service, without blocking its event loop.

A command's checks and its wording run in reader threads, and only its change in the writer's transaction.
`bot.conversation` decides which commands a chat's message comes to.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from bot.channels.base import Incoming
from bot.commands import parser
from bot.commands.call import TRIES, Call
from bot.commands.model import Caller, Deferred, Outcome, Service, Stale, Write
from bot.commands.registry import find
from bot.reply import Reply
from scheduler.reasons import Refusal, make_reason
from storage.db.errors import Unavailable

if TYPE_CHECKING:
    import asyncio

LATE = 600  # a message older than this is not acted on
LONGEST = 20_000  # characters in a message

_chat_locks: "WeakValueDictionary[tuple[int, str], asyncio.Lock]" = WeakValueDictionary()


async def perform(service: Service, argv: Sequence[str], caller: Caller) -> Reply:
    """Carry out one command whose words are already apart, as the dashboard's and the API's are."""
    request = find(parser.from_argv(argv))
    call = Call(service.settings, service.declarations, caller, request, service.now(), service)
    async with lock_of(service, caller) if request.writes else nullcontext():
        outcome = await start(service, call)
    assert outcome is not None  # only a claim can be refused
    return call.with_own_undo(await finish(call, outcome))


def call_for(service: Service, incoming: Incoming) -> Call:
    """Return the call for a message that is read as one exact command."""
    caller = Caller(
        incoming.sender,
        "admin" if incoming.trusted else None,
        incoming.chat,
        incoming.direct,
        on_a_page=incoming.on_a_page,
        asks_first=not incoming.exact,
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


async def start(
    service: Service, call: Call, claim: Callable[[], bool] | None = None, checked: Outcome | None = None
) -> Reply | Deferred | None:
    """Check a command and make its change. A failure becomes a reply too. Hand the result to `finish`.

    `claim` runs in the transaction of the change. If it returns False, as for a redelivery, nothing is
    changed and None is returned. `checked` is what `call.check` gave, if the caller has just run it.
    """

    def commit(write: Write[Any]) -> Callable[[], Reply] | None:
        if claim and not claim():
            return None
        return call.write(write)

    try:
        for _ in range(TRIES):
            outcome = checked or await service.store.read(call.check)
            checked = None
            if not isinstance(outcome, Write):  # a redelivered `add` is refused here, and must stay silent
                return outcome if await is_new(service, claim) else None
            assert call.request.writes, "a verb that changes something must be declared with `writes`"
            with suppress(Stale):  # which also undoes the claim
                word_it = await service.store.write(partial(commit, outcome))
                return await service.store.read(word_it) if word_it else None
    except Exception as error:
        return call.failure(error)
    return call.refusal(Refusal("command.keeps_changing"))


async def finish(call: Call, outcome: Reply | Deferred) -> Reply:
    """Wait for a command's reply, and log it. This can take long, so do not hold the chat's lock."""
    try:
        return call.logged(await call.finish(outcome) if isinstance(outcome, Deferred) else outcome)
    except Exception as error:
        return call.failure(error)


async def is_new(service: Service, claim: Callable[[], bool] | None) -> bool:
    """Claim a message that changes nothing. In an outage it counts as new, since `status` is needed then."""
    if claim is None:
        return True
    try:
        return await service.store.write(claim)
    except Unavailable:
        return True


def lock_of(service: Service, caller: Caller) -> "asyncio.Lock":
    """Return the lock that keeps a chat's messages in their order, so that `run` finds what `add` made."""
    import asyncio  # the command line imports this module, and never gets here

    return _chat_locks.setdefault((id(service), caller.chat or caller.sender), asyncio.Lock())
