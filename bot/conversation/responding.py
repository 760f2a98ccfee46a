"""Carries out the plan for a message, without blocking the event loop.

What a message leaves behind (the mark that it was seen, a question opened or closed, the job that it spoke
of) commits with its command's change. So a redelivery or a second click never acts twice, and a message
that is delivered again after a crash is not lost.
"""

from dataclasses import replace
from functools import partial

from bot.channel_registry import channel_of
from bot.channels.base import ChatOpened, Incoming
from bot.commands import Call, Deferred, NeedsConfirmation, dispatch, lines
from bot.commands.model import Service
from bot.conversation import wording
from bot.conversation.model import (
    QUESTION_LIFE,
    Answer,
    MessagePlan,
    PendingQuestion,
    PlannedCommand,
    place_of,
)
from bot.conversation.planned_commands import checked
from bot.conversation.planning import plan_for
from bot.reply import Reply
from storage import conversations, people


async def respond(service: Service, incoming: Incoming, *, dry_run: bool = False) -> Answer | None:
    """Answer a message. None means that it was answered before. A dry run changes and remembers nothing."""
    whole = dispatch.call_for(service, incoming)
    try:
        if dry_run:
            return await service.store.read(partial(_dry_run, whole, incoming))
        async with dispatch.lock_of(service, whole.caller):
            plan = await service.store.read(partial(plan_for, whole, incoming))
            if plan.reply:
                return await _reply_only(service, whole, incoming, plan, plan.reply)
            started = await _start_commands(service, incoming, plan)
            question = await _ask_about_several(service, whole, [outcome for _, outcome in started])
        replies = [await _finish(incoming, plan, planned, outcome) for planned, outcome in started]
    except Exception as error:
        return Answer(whole.failure(error))
    if not replies:
        return None
    reply = lines.joined(replies)
    if question:
        reply = replace(
            reply, sections=[*reply.sections, *wording.yes_or_no(started[0][0].call.tr, question)]
        )
    return Answer(reply, [planned.understood for planned, _ in started], asks=question is not None)


async def welcome(service: Service, opened: ChatOpened) -> Reply | None:
    """Return the welcome for a chat that the bot has not met, and None ever after."""
    settings, now = service.settings, service.now()

    def stranger() -> str | None:
        if not opened.person or opened.person in settings.admins:
            return None
        return opened.person if people.role_of(opened.person, opened.chat) == "anyone" else None

    if await service.store.read(partial(conversations.known_chat, opened.chat)):
        return None
    if not await service.store.write(partial(conversations.add_known_chat, opened.chat, now)):
        return None
    tr = settings.translator(now)
    return wording.welcome(tr, stranger=await service.store.read(stranger))


def _dry_run(whole: Call, incoming: Incoming) -> Answer:
    """Answer as far as that needs no change: information, a question, a refusal, or what would be run."""
    plan = plan_for(whole, incoming)
    if plan.reply:
        return Answer(plan.reply, plan.proposed, asks=plan.asks is not None)
    commands = [planned if planned.checked else checked(planned) for planned in plan.commands]
    replies = [
        planned.checked if isinstance(planned.checked, Reply) else wording.would_run(incoming, planned)
        for planned in commands
    ]
    asks = any(isinstance(reply, NeedsConfirmation) for reply in replies)
    return Answer(lines.joined(replies), [planned.understood for planned in commands], asks)


async def _reply_only(
    service: Service, whole: Call, incoming: Incoming, plan: MessagePlan, reply: Reply
) -> Answer | None:
    """Give the reply of a plan that runs no command."""
    claim = partial(_claim, whole, incoming, plan, 0)
    # A question must be stored before it is asked. Any other reply is worth giving during an outage too.
    is_new = await (service.store.write(claim) if plan.asks else dispatch.is_new(service, claim))
    return Answer(reply, plan.proposed, asks=plan.asks is not None) if is_new else None


async def _start_commands(
    service: Service, incoming: Incoming, plan: MessagePlan
) -> list[tuple[PlannedCommand, Reply | Deferred]]:
    """Make each command's change, and return the commands that were new, each with its outcome.

    A redelivered sentence ends at its first command, since it may be read differently by now.
    """
    started = []
    for number, planned in enumerate(plan.commands):
        claim = partial(_claim, planned.call, incoming, plan, number)
        outcome = await dispatch.start(service, planned.call, claim, planned.checked)
        if outcome:
            started.append((planned, outcome))
        elif not plan.is_exact:
            break
    return started


async def _ask_about_several(
    service: Service, whole: Call, outcomes: list[Reply | Deferred]
) -> PendingQuestion | None:
    """Store one question for the commands that will not change several jobs without a yes."""
    waiting = [outcome for outcome in outcomes if isinstance(outcome, NeedsConfirmation)]
    if not waiting:
        return None
    question = PendingQuestion(
        waiting[0].lang, [each.command for each in waiting], mentions=whole.caller.mentions
    )
    question = question.worded_as(f"{waiting[0].title} {waiting[0].sections[0].text}")
    await service.store.write(partial(_store_question, whole, question))
    return question


async def _finish(
    incoming: Incoming, plan: MessagePlan, planned: PlannedCommand, outcome: Reply | Deferred
) -> Reply:
    reply = await dispatch.finish(planned.call, outcome)
    if isinstance(reply, NeedsConfirmation):  # its own last section offers a button that anyone could press
        return replace(reply, sections=reply.sections[:-1])
    if not plan.is_exact:
        reply = wording.with_short_form(reply, incoming, planned)
    if channel_of(incoming.sender) == "terminal":  # where a button is shown as a command to type
        return reply
    return planned.call.with_own_undo(reply)


def _claim(call: Call, incoming: Incoming, plan: MessagePlan, number: int) -> bool:
    """Record a message's command as seen, with all that it leaves behind. False if it must not act."""
    if incoming.id and not people.mark_seen(f"{incoming.id}\n{number}" if number else incoming.id, call.now):
        return False
    place = place_of(call.caller)
    if number == 0:
        if plan.answers and not conversations.take_question(plan.answers.id):
            return False
        names = {mention.id: mention.name for mention in incoming.mentions}
        people.remember_names(names | {incoming.sender: incoming.sender_name})
        conversations.add_known_chat(place, call.now)
        if plan.asks:
            _store_question(call, plan.asks)
        elif plan.drops_question:
            conversations.drop_question(place, incoming.sender)
    planned = plan.commands[number] if plan.commands else None
    # A stranger cannot steer what "it" means.
    if planned and planned.understood.job and call.role() != "anyone":
        conversations.note_subject(place, planned.understood.job, planned.task, call.now)
    return True


def _store_question(call: Call, question: PendingQuestion) -> None:
    caller = call.caller
    conversations.ask(
        question.id, place_of(caller), caller.sender, question.to_json(), call.now, QUESTION_LIFE
    )
