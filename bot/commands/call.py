"""One command, in its three phases: check, write, and word the reply.

Only the write holds the database's write lock. `Call.run` does all three in one thread, for the command
line. The service spreads them over its threads in `dispatch.py`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from bot.commands.context import Context
from bot.commands.model import (
    Caller,
    Configuration,
    Deferred,
    Outcome,
    Refused,
    Role,
    Service,
    Stale,
    Write,
    refused,
)
from bot.commands.registry import Request, handler_of, spellings
from bot.locales import Translator
from bot.rendering.buttons import button, undo_button
from bot.reply import Button, Reply, Section
from bot.settings import Settings
from bot.verb_names import verb_name
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, Refusal, did_you_mean, make_reason
from storage import people
from storage.db import database
from storage.db.errors import Unavailable

TRIES = 3  # of a command whose job keeps being changed between its check and its write


@dataclass(frozen=True)
class Call:
    """One command from one caller."""

    settings: Settings
    declarations: Configuration
    caller: Caller
    request: Request
    now: float
    runtime: Service | None = None
    objection: Reason | None = None  # the entry point's reason not to act on it
    act: str = field(init=False, default_factory=lambda: os.urandom(6).hex())  # a copy gets its own

    @property
    def tr(self) -> Translator:
        lang = self.caller.lang or self.request.lang or self.settings.lang
        return Translator(lang, self.declarations.catalog.tz, self.now, self.caller.on_a_page)

    def run(self) -> Reply:
        """Carry the command out in this thread, with no service. A failure becomes a reply too."""
        try:
            with database.guarded():
                return self.answer()
        except Exception as error:
            return self.failure(error)

    def answer(self) -> Reply:
        """Do what `run` does, but raise what is not the caller's fault."""
        for _ in range(TRIES):
            outcome = self.check()
            if isinstance(outcome, Deferred):
                import asyncio  # few verbs wait, and it is slow to import

                return self.logged(asyncio.run(self.finish(outcome)))
            if isinstance(outcome, Reply):
                return self.logged(outcome)
            try:
                word_it = self.write(outcome)
            except Stale:
                continue
            return self.logged(word_it())
        return self.logged(self.refusal(Refusal("command.keeps_changing")))

    def check(self) -> Outcome:
        """Check the caller's role and run the verb, which changes nothing yet."""
        try:
            ctx = self.context()
            return handler_of(ctx.command)(ctx, self.request.args)
        except Refusal as refusal:
            return self.refusal(refusal)

    def write(self, write: Write[Any]) -> Callable[[], Reply]:
        """Make a verb's change, and return a function that words the reply once the lock is released."""
        try:
            with database.transaction():
                result = write.change()
        except Refusal as error:
            refusal = error  # `error` ends with this block
            return lambda: self.refusal(refusal)
        return lambda: self._word(write, result)

    async def finish(self, deferred: Deferred) -> Reply:
        """Wait for a verb's deferred answer."""
        try:
            return await deferred.finish()
        except Refusal as refusal:
            return self.refusal(refusal)

    def logged(self, reply: Reply) -> Reply:
        """Log a change or a refusal, and hand the reply on."""
        if self.request.writes or reply.refused:
            verb = self.request.command.verb if self.request.command else None
            code = reply.code if isinstance(reply, Refused) else None
            log("command", verb=verb, sender=self.caller.sender, chat=self.caller.chat, refused=code)
        return reply

    def with_own_undo(self, reply: Reply) -> Reply:
        """Tie a reply's Undo button to this command, since it may be pressed late, or twice."""
        command, tr = self.request.command, self.tr
        if not command or not self.request.writes:
            return reply

        def tied(each: Button) -> Button:
            is_undo = each.command.partition(" ")[0] == verb_name("undo", tr.lang)
            return undo_button(tr, command.verb, self.act) if is_undo else each

        sections = [replace(each, buttons=list(map(tied, each.buttons))) for each in reply.sections]
        return replace(reply, sections=sections)

    def refusal(self, refusal: Refusal) -> Refused:
        if refusal.code == "command.unknown":
            return refused(self.tr, refusal.reason, Section(buttons=[button(self.tr, "help")]))
        return refused(self.tr, refusal.reason)

    def failure(self, error: Exception) -> Refused:
        """Word an outage or a bug of ours. Call it while the error is being handled, for the traceback."""
        if isinstance(error, Unavailable):
            return refused(self.tr, error.reason)
        log_bug("a command failed", verb=self.request.verb)
        return refused(self.tr, make_reason("command.bug", error=type(error).__name__))

    def context(self) -> Context:
        """Return what the verb is given, or refuse a caller who may not use it."""
        row, tr, declarations = self.request.command, self.tr, self.declarations
        if self.objection:
            raise Refusal(self.objection["code"], **self.objection)
        if row is None:
            hint = did_you_mean(self.request.verb, spellings())
            raise Refusal("command.unknown", verb=self.request.verb[:40], hint=hint)
        role = self.role()
        if not row.is_open_to(role):
            code = "command.stranger" if role == "anyone" else "command.admins_only"
            raise Refusal(code, verb=row.name(tr.lang), sender=self.caller.sender)
        if role == "reader" and self.request.writes:
            raise Refusal("command.read_only", verb=row.name(tr.lang))
        return Context(
            self.settings,
            declarations.catalog,
            declarations.problem,
            tr,
            row,
            self.caller,
            role,
            self.runtime,
            self.act,
        )

    def role(self) -> Role:
        if self.caller.role:
            return self.caller.role
        if self.caller.sender in self.settings.admins:
            return "admin"
        return people.role_of(self.caller.sender, self.caller.chat)

    def _word(self, write: Write[Any], result: object) -> Reply:
        """Word a change that is committed. If that fails, the caller must still hear that it was made."""
        try:
            with database.guarded():
                return write.reply(result)
        except Exception as error:
            if not isinstance(error, Unavailable):
                log_bug("wording a reply failed", verb=self.request.verb)
            text = self.tr("command.done_but_no_details")
            return Reply(text, tone="warn", data={"text": text}, lang=self.tr.lang)
