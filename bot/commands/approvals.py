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
from storage.models import Job, Task
from storage.queries import history
from storage.states import ApprovalState


@command("approve", "批准", writes=lambda args: bool(args.words))
def approve(ctx: Context, args: Args) -> Outcome:
    if not ctx.arguments(args, 0, None):
        return _list_waiting(ctx)
    return _answer(ctx, args.words, approve=True)


@command("reject", writes=True)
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
    if typed[0].startswith("#"):  # that is how a question's number is shown, so it must not name a task
        raise Refusal("approval.name_the_task", verb=ctx.verb_name)
    found = _tasks_that_ask(ctx, typed[0])
    job, labels = jobs.by_id(found[0].job_id), [task.label for task in found[: words.LISTED]]
    if typed[1:] and len(found) > 1:
        raise Refusal("approval.which_task", name=job.name, tasks=labels, verb=ctx.verb_name, task=labels[0])
    picked = [each for task in found for each in _pick(ctx, job, task, typed[1:])]
    waiting = [each for each in picked if each.state is ApprovalState.WAITING]
    for_others = [each for each in waiting if not _may_answer(ctx, each)]
    if for_others and len(for_others) == len(waiting):
        raise Refusal("approval.not_yours", task=labels, who=_answerers(for_others))
    allowed: dict[int, list[Approval]] = {task.id: [] for task in found}
    for each in waiting:
        if _may_answer(ctx, each):
            allowed[each.task_id].append(each)

    def change() -> list[Approval]:
        counted = []
        for task in found:
            if decided := decide(task.reload(), allowed[task.id], ctx.sender, ctx.now, approve=approve):
                ctx.record(job, " ".join([task.label, *words.number_ranges(decided)]))
                counted += decided
        return counted

    def reply(counted: list[Approval]) -> Reply:
        tr = ctx.tr_for(job)
        late = {each.id for each in picked} - {each.id for each in counted + for_others}
        closed = [each for task in found for each in approvals.of_task(task.id) if each.id in late]
        earlier = "\n".join(words.answer_lines(closed, tr))
        if not counted:
            return refused(tr, make_reason("approval.too_late", task=labels, answers=earlier))
        who = people.name_of(ctx.sender)
        code = "approval.approved" if approve else "approval.rejected"
        data = [views.task(task.reload(), ctx.catalog, tr) for task in found]
        return ctx.reply(
            tr(code, task=labels, job=job.name, count=len(counted), who=who),
            "\n".join(words.question_lines(counted, tr)),
            tr("approval.earlier", answers=earlier) if closed else None,
            tr("approval.not_yours", task=labels, who=_answerers(for_others)) if for_others else None,
            None if ctx.service_is_up else tr("task.no_service"),
            Section(buttons=[ctx.button("task", labels[0], label="task.progress")]),
            tone="good" if approve else "warn",
            data=data if len(data) > 1 else data[0],
        )

    return Write(change, reply)


def _tasks_that_ask(ctx: Context, word: str) -> list[Task]:
    """Return the task with this ID or, for a job's name, its tasks that wait, or else its last that asked."""
    if job := ctx.find_job(word):
        if waiting := {each.task_id for each in approvals.waiting_of_job(job.id)}:
            return [tasks.get(task_id) for task_id in sorted(waiting)]
        if last := approvals.last_task_of_job(job.id):
            return [tasks.get(last)]
    # Someone whom `who` names may answer from a chat that does not see the job.
    number = bare(word).lstrip("#Tt")
    asked = approvals.of_task(int(number)) if number.isdecimal() and len(number) <= 18 else []
    if not job and any(ctx.sender in each.who for each in asked):
        return [tasks.get(int(number))]
    return [ctx.task(word, or_job=True)]


def _pick(ctx: Context, job: Job, task: Task, numbers: Sequence[str]) -> list[Approval]:
    """Return the task's questions with these numbers. With none: those that wait, or else all."""
    asked = approvals.of_task(task.id)
    if not ctx.sees(job):
        asked = [each for each in asked if ctx.sender in each.who]
    if not asked:
        raise Refusal("approval.not_asked", task=task.label)
    if ranges := read_ranges(task, numbers, "approval.no_such_question"):
        return pick(task, asked, [each.number for each in asked], ranges, "approval.no_such_question")
    return [each for each in asked if each.state is ApprovalState.WAITING] or asked


def _may_answer(ctx: Context, question: Approval) -> bool:
    """Tell whether the caller may answer. Someone at the machine always may: they could edit `who`."""
    return not question.who or ctx.sender in question.who or ctx.at_the_machine


def _answerers(questions: Sequence[Approval]) -> list[str]:
    who = list(dict.fromkeys(person for each in questions for person in each.who))
    names = people.names(who)
    return [names.get(person, person) for person in who]
