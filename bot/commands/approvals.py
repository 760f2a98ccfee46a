"""`approve` and `reject`: answers to the questions of `ask` steps."""

from collections.abc import Sequence

from bot import views
from bot.commands.context import Context
from bot.commands.model import Outcome, Write, refused
from bot.commands.parser import Args, bare
from bot.commands.ranges import pick, read_ranges
from bot.commands.registry import command
from bot.rendering import approvals as words
from bot.reply import Reply, Section
from scheduler.lifecycle.approvals import decide
from scheduler.reasons import Refusal, make_reason
from storage import approvals, jobs, people, tasks
from storage.approvals import Approval
from storage.models import Task
from storage.queries import history
from storage.states import ApprovalState


@command("approve", "批准", writes=lambda args: bool(args.words))
def approve(ctx: Context, args: Args) -> Outcome:
    if not ctx.arguments(args, 0, None):
        return _list_waiting(ctx)
    return _answer(ctx, args.words, approve=True)


@command("reject", "拒绝", writes=True)
def reject(ctx: Context, args: Args) -> Outcome:
    return _answer(ctx, ctx.arguments(args, 1, None), approve=False)


def _list_waiting(ctx: Context) -> Reply:
    waiting = approvals.waiting()
    owners = history.jobs_by_id(list({each.job_id for each in waiting}))
    seen = {job.id for job in owners.values() if ctx.sees(job)}
    waiting = [each for each in waiting if each.job_id in seen or ctx.sender in each.who]
    data = [
        {"task": f"T{each.task_id}", "job": owners[each.job_id].name, **views.approval(each, ctx.tr)}
        for each in waiting
    ]
    return ctx.reply(
        ctx.tr("approval.waiting", count=len(waiting)) if waiting else ctx.tr("approval.none"),
        *words.question_sections(waiting, ctx.tr, job_names={job.id: job.name for job in owners.values()}),
        data=data,
    )


def _answer(ctx: Context, typed: Sequence[str], *, approve: bool) -> Outcome:
    """Answer the questions that these words name. One that is asked after this check is never among them."""
    found = _task_that_asks(ctx, typed[0])
    job, asked = jobs.by_id(found.job_id), approvals.of_task(found.id)
    if not ctx.sees(job):
        asked = [each for each in asked if ctx.sender in each.who]
    if not asked:
        raise Refusal("approval.not_asked", task=found.label)
    if ranges := read_ranges(found, typed[1:], "approval.no_such_question"):
        picked = pick(found, asked, [each.number for each in asked], ranges, "approval.no_such_question")
    else:
        picked = [each for each in asked if each.state is ApprovalState.WAITING] or asked
    waiting = [each for each in picked if each.state is ApprovalState.WAITING]
    allowed = [each for each in waiting if _may_answer(ctx, each)]
    for_others = [each for each in waiting if not _may_answer(ctx, each)]
    if for_others and not allowed:
        raise Refusal("approval.not_yours", task=found.label, who=_answerers(for_others))
    tr = ctx.tr_for(job)

    def change() -> tuple[Task, list[Approval]]:
        task = found.reload()
        counted = decide(task, allowed, ctx.sender, ctx.now, approve=approve)
        if counted:
            ctx.record(job, " ".join([task.label, *words.number_ranges(counted)]))
        return task.reload(), counted

    def reply(result: tuple[Task, list[Approval]]) -> Reply:
        task, counted = result
        late = {each.id for each in picked} - {each.id for each in [*counted, *for_others]}
        closed = words.answer_lines([each for each in approvals.of_task(task.id) if each.id in late], tr)
        if not counted:
            return refused(tr, make_reason("approval.too_late", task=task.label), Section("\n".join(closed)))
        who = people.names([ctx.sender]).get(ctx.sender, ctx.sender)
        code = "approval.approved" if approve else "approval.rejected"
        return ctx.reply(
            tr(code, task=task.label, job=job.name, count=len(counted), who=who),
            "\n".join(words.question_lines(counted, tr)),
            "\n".join([tr("approval.earlier"), *closed]) if closed else None,
            tr("approval.not_yours", task=task.label, who=_answerers(for_others)) if for_others else None,
            None if task.has_ended or ctx.service_is_up else tr("task.no_service"),
            Section(buttons=[ctx.button("task", task.label, label="task.progress")]),
            tone="good" if approve else "warn",
            data=views.task(task, ctx.catalog, tr),
        )

    return Write(change, reply)


def _task_that_asks(ctx: Context, word: str) -> Task:
    """Return the task with this ID, or the one task of this job that has questions waiting."""
    if job := ctx.find_job(word):
        labels = {each.task_id: f"T{each.task_id}" for each in approvals.waiting_of_job(job.id)}
        if len(labels) > 1:
            named = list(labels.values())[: words.LISTED]
            verb = ctx.command.name(ctx.tr.lang)
            raise Refusal("approval.which_task", name=job.name, tasks=named, verb=verb, task=named[0])
        if last := next(iter(labels), None) or approvals.last_task_of_job(job.id):
            return tasks.get(last)
    # Someone whom `who` names may answer from a chat that does not see the job.
    number = bare(word).lstrip("#Tt")
    asked = approvals.of_task(int(number)) if number.isdecimal() and len(number) <= 18 else []
    if not job and any(ctx.sender in each.who for each in asked):
        return tasks.get(int(number))
    return ctx.task(word, or_job=True)


def _may_answer(ctx: Context, question: Approval) -> bool:
    """Tell whether the caller may answer. Someone at the machine always may: they could edit `who`."""
    return not question.who or ctx.sender in question.who or ctx.at_the_machine


def _answerers(questions: Sequence[Approval]) -> list[str]:
    who = list(dict.fromkeys(person for each in questions for person in each.who))
    names = people.names(who)
    return [names.get(person, person) for person in who]
