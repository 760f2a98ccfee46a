"""Decides what a message comes to. It reads the database and changes nothing, so a dry run stops here."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot import sentences
from bot.channels.base import Incoming
from bot.commands import Args, Call, NeedsConfirmation, Refused, lines, refused
from bot.commands.registry import find
from bot.conversation import cards, doubts, refusals, scenes, wording
from bot.conversation.model import MessagePlan, PendingQuestion, PlannedCommand, UnderstoodCommand, place_of
from bot.conversation.planned_commands import checked, from_call, from_text
from bot.locales import Lang
from bot.reply import Mention, Reply
from bot.sentences import Cause, Outcome, ProposedCommand, Reading
from bot.verb_names import verb_name
from scheduler.reasons import make_reason
from storage import conversations

_BUTTON_ANSWER = re.compile(r"answer (Q[0-9a-f]{8}) (\S+)")
_OPEN_TO_STRANGERS = ("help", "whoami")


def plan_for(whole: Call, incoming: Incoming) -> MessagePlan:
    """Return what to do about a message. `whole` is the call for the message read as one exact command."""
    if whole.objection:
        return MessagePlan(reply=_refusal_of(whole))
    return _Planner(whole, incoming).plan()


def _refusal_of(call: Call) -> Reply:
    refusal = call.check()
    assert isinstance(refusal, Refused)
    return call.logged(refusal)


class _Planner:
    """One message, with its sender's view of the jobs and the question that they have not answered yet."""

    def __init__(self, whole: Call, incoming: Incoming) -> None:
        self.whole, self.incoming = whole, incoming
        self.ctx = replace(whole, request=find(Args())).context()  # that of `help`, which is open to all
        row = conversations.question_for(place_of(whole.caller), incoming.sender, whole.now)
        self.asked = PendingQuestion.from_row(row) if row else None

    def plan(self) -> MessagePlan:
        text, request = self.incoming.text, self.whole.request
        if pressed := _BUTTON_ANSWER.fullmatch(text.strip()):
            return self._button_answer(pressed[1], pressed[2])
        if "\n" in text and not self.incoming.exact:
            calls = lines.calls_for(self.whole, text)
            if calls[0].objection:
                return MessagePlan(reply=_refusal_of(calls[0]))
            if len(calls) > 1:
                return self._typed([from_call(self.ctx, call) for call in calls])

        if plan := self._answer_to_a_card() or self._normal_as_a_reply():
            return plan
        outcome = self.whole.check()
        if isinstance(outcome, Refused):
            if not self.incoming.exact and refusals.may_be_a_sentence(request, outcome):
                return self._sentence(outcome)
            if not request.command:
                return MessagePlan(reply=self.whole.logged(outcome))
        elif plan := self._instead_of_an_empty_list(outcome):
            return plan
        return self._typed([replace(from_call(self.ctx, self.whole), checked=outcome)])

    def _answer_to_a_card(self) -> MessagePlan | None:
        """Plan `approve` or `approve 2` in reply to a card, where it means that card's questions."""
        request, quote = self.whole.request, self.incoming.quote
        if not quote or not request.command or request.command.verb not in ("approve", "reject"):
            return None
        verb, numbers = request.command.verb, " ".join(request.args.words)
        if request.args.pairs or not re.fullmatch(r"[#0-9,、~ -]*", numbers):
            return None
        card, lang = cards.card_for(self.ctx, quote), self._use_language(self.whole.tr.lang)
        if numbers and (not card or len(card.numbers) > 1):  # they must not be taken for a task's ID
            return MessagePlan(
                reply=refused(self.ctx.tr, make_reason("approval.name_the_task", verb=request.verb))
            )
        if not card:
            return None
        commands = card.commands(verb, lang, numbers)
        if card.count > 1 and not numbers:
            return self._from_reading(Reading(Outcome.CONFIRM, lang, commands, Cause.TWO_READINGS), None)
        return self._from_reading(Reading(Outcome.ACT, lang, commands), None)

    def _normal_as_a_reply(self) -> MessagePlan | None:
        """Plan a bare `normal` in reply to an alert. It asks first where that would publish held output."""
        request, quote = self.whole.request, self.incoming.quote
        if not quote or not request.command or request.command.verb != "normal" or str(request.args):
            return None
        scene = scenes.scene_for(self.ctx, quote)
        if not (target := scene.alert or scene.task):
            return None
        lang = self._use_language(self.whole.tr.lang)
        commands = (ProposedCommand.of("normal", lang, scene.job, target),)
        if scene.task and cards.is_asking(scene.task):
            return self._from_reading(Reading(Outcome.CONFIRM, lang, commands, Cause.TWO_READINGS), None)
        return self._from_reading(Reading(Outcome.ACT, lang, commands), None)

    def _typed(self, commands: Sequence[PlannedCommand]) -> MessagePlan:
        """Plan exact commands as they are, unless there is a doubt about what their sender meant."""
        ctx, incoming = self.ctx, self.incoming
        reading = doubts.about_typed_commands(ctx, incoming, commands, self.asked)
        if not reading and len(commands) == 1 and ctx.role != "anyone":
            ctx = replace(ctx, tr=commands[0].call.tr)
            reading = doubts.about_the_quoted_message(ctx, incoming.quote, commands[0])
        if not reading:
            return self._run(commands, is_exact=True)
        self._use_language(commands[0].call.tr.lang)
        return self._from_reading(reading, None)

    def _instead_of_an_empty_list(self, outcome: object) -> MessagePlan | None:
        """Plan "list all my jobs" as a sentence. A filter with a word that is not known stays a filter."""
        if self.incoming.exact or not refusals.is_a_filter_that_fits_nothing(self.whole.request, outcome):
            return None
        if self.ctx.find_job(self.whole.request.args.words[0]):  # `tasks NAME`, for a job that has not run
            return None
        scene = scenes.scene_for(self.ctx, self.incoming.quote)
        reading = sentences.read(self.incoming.text, scene)
        if reading.outcome is not Outcome.ACT or not sentences.knows_every_word(self.incoming.text, scene):
            return None
        self._use_language(reading.lang)
        plan = self._from_reading(reading, None)
        return None if any(planned.call.request.writes for planned in plan.commands) else plan

    def _use_language(self, lang: str) -> Lang:
        """Answer in this language from here on."""
        chosen: Lang = "zh" if lang == "zh" else "en"
        self.ctx = replace(self.ctx, tr=replace(self.ctx.tr, lang=chosen))
        return chosen

    def _run(
        self,
        commands: Sequence[PlannedCommand],
        *,
        is_exact: bool = False,
        answers: PendingQuestion | None = None,
    ) -> MessagePlan:
        """Plan to carry out commands. A look-up leaves a question open, unless any text would answer it."""
        takes_any_text = self.asked is not None and self.asked.takes_any_text
        has_moved_on = takes_any_text or any(planned.call.request.writes for planned in commands)
        return MessagePlan(commands, is_exact=is_exact, answers=answers, drops_question=has_moved_on)

    def _button_answer(self, question_id: str, word: str) -> MessagePlan:
        """Plan the press of a question's button, which only the person who was asked may answer."""
        asked = self.asked
        if not asked or asked.id != question_id:
            is_anothers = conversations.is_open(question_id, self.whole.now)
            code = "sentence.not_yours" if is_anothers else "sentence.closed"
            return MessagePlan(reply=refused(self.ctx.tr, make_reason(code)))
        self._use_language(asked.lang)
        if not asked.missing:
            return self._confirmed(asked) if word == "yes" else self._declined()
        reading = sentences.answer(asked.missing, word, scenes.scene_for(self.ctx, None))
        if not reading:
            return MessagePlan(
                reply=refused(self.ctx.tr, make_reason("job.unknown", name=word[:100], hint=None))
            )
        return self._from_reading(reading, asked)

    def _confirmed(self, asked: PendingQuestion) -> MessagePlan:
        """Plan the commands that were agreed to. They are checked anew, rights included."""
        self._use_language(asked.lang)
        template = self._call(asked.mentions, asks_first=False)
        return self._run([from_text(self.ctx, template, text) for text in asked.commands], answers=asked)

    def _declined(self) -> MessagePlan:
        return MessagePlan(reply=wording.plain(self.ctx.tr, "sentence.dropped"), drops_question=True)

    def _sentence(self, refusal: Refused) -> MessagePlan:
        """Plan a message that is no exact command: as the answer to the open question, or as a sentence."""
        text, request, asked = self.incoming.text, self.whole.request, self.asked
        scene = scenes.scene_for(self.ctx, self.incoming.quote)
        reading = sentences.read(text, scene)
        if asked and asked.missing:
            completed = sentences.answer(asked.missing, text, scene)
            if completed:
                completed = doubts.about_a_reminders_text(asked.missing, completed, reading)
            if completed:
                self._use_language(asked.lang)
                return self._from_reading(completed, asked)

        if any(character.isalpha() for character in text[:200]):
            self._use_language(reading.lang)
        if self.ctx.role == "anyone":
            return self._for_a_stranger(reading)
        is_unread = reading.outcome is Outcome.UNREAD and not reading.cause
        if refusals.says_more(request, refusal, reading, scene) or (
            is_unread and refusals.is_a_mistyped_verb(request)
        ):
            return MessagePlan(reply=self.whole.logged(wording.unread(self.ctx.tr, reading, refusal)))
        if reading.outcome is Outcome.ACT and refusals.has_two_readings(request, refusal, reading):
            reading = replace(reading, outcome=Outcome.CONFIRM, cause=Cause.TWO_READINGS)
        reading = doubts.about_undo_that(self.ctx, self.incoming.quote, scene, reading) or reading
        if not asked:
            reading = doubts.about_a_yes_or_no(self.ctx, scene, reading) or reading
        plan = self._from_reading(reading, None)
        if plan.asks and plan.reply and refusals.is_a_mistyped_command(request, reading):
            return replace(plan, reply=wording.as_a_refusal(plan.reply, refusal))
        return plan

    def _for_a_stranger(self, reading: Reading) -> MessagePlan:
        """Give a person who has no rights one answer, whatever they wrote, so that it tells them nothing."""
        tr, sender = self.ctx.tr, self.incoming.sender
        if reading.outcome is Outcome.ACT and reading.commands[0].verb in _OPEN_TO_STRANGERS:
            return self._from_reading(reading, None)
        if reading.outcome is Outcome.GREETING:
            return MessagePlan(reply=wording.welcome(tr, stranger=sender))
        if reading.outcome is Outcome.THANKS:
            return MessagePlan(reply=wording.plain(tr, "sentence.welcome"))
        refusal = refused(tr, make_reason("help.for_strangers", sender=sender))
        return MessagePlan(reply=self.whole.logged(refusal), drops_question=True)

    def _from_reading(self, reading: Reading, answers: PendingQuestion | None) -> MessagePlan:
        """Plan what a sentence asks for. `answers` is the question whose answer has completed it."""
        tr, asked = self.ctx.tr, self.asked
        mentions = (*(answers.mentions if answers else ()), *self.incoming.mentions)
        if reading.reminds_sender and self.incoming.chat:
            mentions = (Mention(self.incoming.sender, self.incoming.sender_name), *mentions)
        mentions = tuple({mention.id: mention for mention in mentions}.values())

        match reading.outcome:
            case Outcome.ACT:
                template = self._call(mentions, asks_first=True)
                commands = [from_text(self.ctx, template, each.text) for each in reading.commands]
                return self._run(commands, answers=answers)
            case Outcome.CONFIRM:
                return self._ask_to_confirm(reading, mentions)
            case Outcome.ASK:
                return self._ask_for_more(reading, mentions)
            case Outcome.YES if asked and asked.commands:
                if self.incoming.quote and not asked.is_in(self.incoming.quote):
                    return MessagePlan(reply=wording.not_this_question(tr, asked))
                return self._confirmed(asked)
            case Outcome.NO if asked:
                return self._declined()
            case Outcome.YES | Outcome.NO:
                return MessagePlan(reply=wording.plain(tr, "sentence.nothing_asked"))
            case Outcome.THANKS:
                return MessagePlan(reply=wording.plain(tr, "sentence.welcome"))
            case Outcome.GREETING:
                return MessagePlan(reply=wording.welcome(tr))
            case Outcome.NOTHING if reading.cause and reading.cause is not Cause.OFF_TOPIC:
                return MessagePlan(reply=wording.nothing_done(tr, reading.cause), drops_question=True)
        return MessagePlan(
            reply=wording.unread(tr, reading, None), drops_question=reading.outcome is Outcome.NOTHING
        )

    def _ask_to_confirm(self, reading: Reading, mentions: tuple[Mention, ...]) -> MessagePlan:
        """Ask first, unless the commands would be refused anyway."""
        template = self._call(mentions, asks_first=True)
        commands = [checked(from_text(self.ctx, template, each.text)) for each in reading.commands]
        if failing := [planned for planned in commands if isinstance(planned.checked, Refused)]:
            return self._run(failing[:1])
        texts = [
            each.checked.command if isinstance(each.checked, NeedsConfirmation) else each.understood.command
            for each in commands
        ]
        question = PendingQuestion(self.ctx.tr.lang, texts, mentions=mentions)
        reply = wording.confirmation(self.ctx, self.incoming, question, commands, reading.cause)
        proposed = [planned.understood for planned in commands]
        return MessagePlan(reply=reply, proposed=proposed, asks=question.worded_as(reply.text))

    def _ask_for_more(self, reading: Reading, mentions: tuple[Mention, ...]) -> MessagePlan:
        missing, lang = reading.question, self.ctx.tr.lang
        assert missing
        question = PendingQuestion(lang, missing=missing, mentions=mentions)
        so_far = f"{verb_name(missing.verb, lang)} {missing.job or ''}".rstrip()
        reply = wording.ask_for(self.ctx, question, missing, reading)
        return MessagePlan(
            reply=reply, proposed=[UnderstoodCommand(missing.verb, missing.job, so_far)], asks=question
        )

    def _call(self, mentions: tuple[Mention, ...], *, asks_first: bool) -> Call:
        """Return the call that a sentence's commands are made from. We write those, so they lost no `*`."""
        caller = replace(
            self.whole.caller, lang=self.ctx.tr.lang, mentions=mentions, asks_first=asks_first, styled=False
        )
        return replace(self.whole, caller=caller)
