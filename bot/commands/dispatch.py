"""From a door to a verb and back: redeliveries, permissions, and every failure as a Reply."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from bot.channels.base import Incoming
from bot.commands import parser
from bot.commands.context import Caller, Context
from bot.commands.registry import Request, Role, find, spellings
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Reply, Section
from bot.settings import Settings
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, Refusal, did_you_mean, make_reason
from storage import people
from storage.db import database
from storage.db.errors import Unavailable

if TYPE_CHECKING:
    from bot.declared import Declarations
    from bot.runtime import Runtime

LATE = 600  # a message older than this is not acted on
LONGEST = 20_000  # characters in a message


@dataclass(frozen=True)
class Refused(Reply):
    code: str = ""  # such as `job.unknown`


def refused(tr: Translator, why: Reason, *sections: Section) -> Refused:
    text = tr.of(why)
    parts = [Section(text), *sections]
    return Refused("", parts, "bad", {"error": text}, refused=True, lang=tr.lang, code=why["code"])


async def handle(runtime: "Runtime", incoming: Incoming) -> Reply | None:
    """A message from a chat. None means that it has been answered before."""
    request = find(parser.from_text(incoming.text[:LONGEST]))
    caller = Caller(incoming.sender, "admin" if incoming.trusted else None, incoming.chat, incoming.direct)
    call = Call(runtime.settings, runtime.declarations, caller, request, runtime.now(), runtime)
    if len(incoming.text) > LONGEST:
        call = replace(call, objection=make_reason("command.too_long", limit=LONGEST))
    elif incoming.sent_at and call.now - incoming.sent_at > LATE:
        call = replace(call, objection=make_reason("command.late", at=incoming.sent_at))
    reply = await _through_store(runtime, call, incoming.id)
    if incoming.styled and isinstance(reply, Refused) and reply.code.startswith("schedule."):
        return replace(reply, sections=[*reply.sections, Section(call.tr("command.styled"))])
    return reply


async def perform(runtime: "Runtime", argv: Sequence[str], caller: Caller) -> Reply:
    """For a door that has the verb and its words apart. A refusal is a `Refused`, which has the code."""
    request = find(parser.from_argv(argv))
    call = Call(runtime.settings, runtime.declarations, caller, request, runtime.now(), runtime)
    reply = await _through_store(runtime, call, None)
    assert reply is not None  # only a message with an ID can be a redelivery
    return reply


async def _through_store(runtime: "Runtime", call: "Call", message: str | None) -> Reply | None:
    def is_new() -> bool:
        return message is None or people.is_new(message, call.now)

    try:
        if call.request.writes:
            return await runtime.store.write(lambda: call.answer() if is_new() else None)
        with suppress(Unavailable):  # `status` is needed most when nothing can be written
            if message and not await runtime.store.write(is_new):
                return None
        return await runtime.store.read(call.answer)
    except Exception as error:
        return call.failure(error)


@dataclass(frozen=True)
class Call:
    settings: Settings
    declarations: "Declarations"
    caller: Caller
    request: Request
    now: float
    runtime: "Runtime | None" = None
    objection: Reason | None = None  # the door's reason not to act on it

    @property
    def tr(self) -> Translator:
        lang = self.caller.lang or self.request.lang or self.settings.lang
        return Translator(lang, self.declarations.catalog.tz, self.now)

    def run(self) -> Reply:
        """For the command line: in this thread, with no service. Never raises."""
        try:
            with database.guarded():
                return self.answer()
        except Exception as error:
            return self.failure(error)

    def answer(self) -> Reply:
        """Raises only what is not the caller's fault, so that a redelivery of the message may try again."""
        try:
            ctx = self._context()
            with database.transaction() if self.request.writes else nullcontext():
                reply = ctx.command.run(ctx, self.request.args)
        except Refusal as refusal:
            lost = refusal.code == "command.unknown"
            reply = refused(self.tr, refusal.reason, *[Section("", [button(self.tr, "help")])] * lost)
        if self.request.writes or reply.refused:
            verb = self.request.command and self.request.command.verb
            code = reply.code if isinstance(reply, Refused) else None
            log("command", verb=verb, sender=self.caller.sender, chat=self.caller.chat, refused=code)
        return reply

    def failure(self, error: Exception) -> Refused:
        """Call it while the error is being handled."""
        if isinstance(error, Unavailable):
            return refused(self.tr, error.reason)
        log_bug("a command failed", verb=self.request.verb)
        return refused(self.tr, make_reason("command.bug", error=type(error).__name__))

    def _context(self) -> Context:
        caller, row, tr = self.caller, self.request.command, self.tr
        if self.objection:
            raise Refusal(self.objection["code"], **self.objection)
        if row is None:
            hint = did_you_mean(self.request.verb, spellings())
            raise Refusal("command.unknown", verb=self.request.verb[:40], hint=hint)
        role, no = self._role(), partial(Refusal, verb=row.name(tr.lang))
        if not row.is_open_to(role):
            raise no("command.stranger" if role == "anyone" else "command.admins_only", sender=caller.sender)
        if role == "reader" and self.request.writes:
            raise no("command.read_only")
        return Context(
            self.settings,
            self.declarations.catalog,
            self.declarations.problem,
            tr,
            row,
            caller.sender,
            role,
            caller.chat,
            caller.direct,
            caller.role is not None,
            caller.json,
            self.runtime,
        )

    def _role(self) -> Role:
        if self.caller.role:
            return self.caller.role
        if self.caller.sender in self.settings.admins:
            return "admin"
        return people.role_of(self.caller.sender, self.caller.chat)
