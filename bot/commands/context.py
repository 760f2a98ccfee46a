"""What a verb is given: who is calling, the jobs and tasks that they may see, and the means to answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bot import views
from bot.commands.model import Caller, Command, Role, Service, Stale
from bot.commands.parser import Args, bare
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Button, Reply, Section, Tone
from bot.settings import Settings
from scheduler import fields
from scheduler.config import Catalog, Skill
from scheduler.definitions import options_of
from scheduler.reasons import Reason, Refusal, did_you_mean
from scheduler.schedules import Schedule, parse
from scheduler.worker import leases
from storage import jobs, people, tasks
from storage.models import Job, Task
from storage.queries import history

# The columns of a job on which a verb's checks rest.
_CHECKED = ("key", "schedule", "skill", "params", "options", "chats", "paused_until", "all_paused_until")


@dataclass(frozen=True)
class Context:
    """One command's view of the installation."""

    settings: Settings
    catalog: Catalog
    problem: Reason | None  # what is wrong with `cronbeat.toml`, whose last good version `catalog` is
    tr: Translator
    command: Command
    caller: Caller
    role: Role
    runtime: Service | None  # None on the command line
    act: str = ""  # what ties together the rows that one command leaves in the audit trail

    @property
    def now(self) -> float:
        return self.tr.now

    @property
    def verb_name(self) -> str:
        """The command's verb, in the language of the reply."""
        return self.command.name(self.tr.lang)

    @property
    def sender(self) -> str:
        return self.caller.sender

    @property
    def chat(self) -> str | None:
        return self.caller.chat

    @property
    def direct(self) -> bool:
        return self.caller.direct

    @property
    def json(self) -> bool:
        return self.caller.json

    @property
    def trusted(self) -> bool:
        """Whether the entry point vouches for the caller: the terminal, the command line or a token."""
        return self.caller.role is not None

    @property
    def sees_all(self) -> bool:
        return self.role in ("admin", "reader")

    @property
    def at_the_machine(self) -> bool:
        return self.trusted and self.sender.startswith(("cli:", "terminal:"))

    @cached_property
    def service_is_up(self) -> bool:
        return self.runtime is not None or leases.service_is_up()

    def require_admin(self) -> None:
        if self.role != "admin":
            raise Refusal("command.admins_only", verb=self.verb_name)

    def arguments(
        self, args: Args, least: int, most: int | None, keys: Sequence[str] | None = ()
    ) -> list[str]:
        """Return the words after the verb. Refuses too few or too many, and pairs with other `keys`.

        None for `most` or `keys` sets no limit.
        """
        has_other_keys = keys is not None and bool(args.pairs.keys() - keys)
        if has_other_keys or len(args.words) < least or (most is not None and len(args.words) > most):
            raise self.usage()
        return args.words

    def usage(self) -> Refusal:
        """Return a refusal that shows how the verb is written, with its first example."""
        usage, *lines = self.tr(self.command.help).splitlines()
        example = next((line.strip() for line in lines if line.startswith("  ")), usage)
        return Refusal("command.usage", usage=usage, example=example)

    def sees(self, job: Job | history.JobSummary) -> bool:
        return self.sees_all or (self.role == "member" and self.chat in views.chats_of(job, self.catalog))

    def job_summaries(self, *, removed_too: bool = False) -> list[history.JobSummary]:
        """Return the jobs that this caller may see, in a form that is quick to load."""
        if self.sees_all:
            return history.job_summaries(removed_too=removed_too)
        if self.chat is None:
            return []
        chat = None if self.catalog.gives_chat(self.chat) else self.chat
        return list(filter(self.sees, history.job_summaries(removed_too=removed_too, chat=chat)))

    def jobs(self) -> list[Job]:
        """Return the jobs that this caller may see."""
        return list(history.jobs_by_id([each.id for each in self.job_summaries()]).values())

    def find_job(self, word: str, *, removed_too: bool = False) -> Job | None:
        """Return the job of this name, if there is one that this caller may see."""
        look_ups = [jobs.by_name, jobs.last_removed] if removed_too else [jobs.by_name]
        for look_up in look_ups:
            for name in dict.fromkeys((word, bare(word))):
                job = look_up(name)
                if job and self.sees(job):
                    return job
        return None

    def job(self, word: str, *, removed_too: bool = False) -> Job:
        """Return the job of this name. Another chat's job gets the same refusal as one that is not there."""
        if job := self.find_job(word, removed_too=removed_too):
            return job
        hint = did_you_mean(bare(word), [each.name for each in self.job_summaries()])
        raise Refusal("job.unknown", name=bare(word)[:100], hint=hint)

    def unchanged(self, job: Job) -> Job:
        """Bring a job that was loaded before the transaction up to date, and return it.

        If someone has changed it in between, the verb's checks no longer hold, so this raises Stale.
        """
        checked = [getattr(job, column) for column in _CHECKED]
        jobs.refresh(job)
        if checked != [getattr(job, column) for column in _CHECKED]:
            raise Stale
        return job

    def means_all(self, word: str) -> bool:
        """Tell whether a word stands for every job. A job may be called 全部, but not `all`."""
        return bare(word).casefold() == "all" or (bare(word) in ("全部", "所有") and not self.find_job(word))

    def task(self, word: str, *, or_job: bool = False) -> Task:
        """Return the task `T42`, `t42` or `42`. With `or_job`, a job's name stands for its current task."""
        number = re.fullmatch(r"#?[Tt]?([0-9]{1,18})", bare(word))
        task = tasks.by_id(int(number[1])) if number else None
        if task and (self.sees_all or self.sees(jobs.by_id(task.job_id))):
            return task
        job = self.find_job(word)
        if not job:
            raise Refusal("task.unknown", task=bare(word)[:100])
        task = history.current_tasks([job.id]).get(job.id)
        if not task:
            raise Refusal("task.never_ran", name=job.name)
        if not or_job:
            raise Refusal("task.is_a_job", name=job.name, task=task.label)
        return task

    def parse_schedule(self, text: str, tz: str | None = None) -> Schedule:
        """Read a schedule that was typed just now, in this zone or else the server's."""
        return parse(text, tz=tz or self.catalog.tz, anchor=self.now, calendar=self.catalog.calendar)

    def here(self) -> str:
        """Return this chat's ID, or refuse a caller who is in no chat."""
        if self.chat is None:
            raise Refusal("command.no_chat")
        return self.chat

    def tr_for(self, job: Job) -> Translator:
        """Return a translator that gives times in the job's zone."""
        return self.tr.in_zone(options_of(job, self.catalog).tz)

    def tr_for_task(self, task: Task) -> Translator:
        return self.tr_for(jobs.by_id(task.job_id))

    def skill_of(self, task: Task) -> Skill | None:
        return self.catalog.find(jobs.by_id(task.job_id).skill)

    def record(self, job: Job | None, args: Args | str = "", before: dict[str, Any] | None = None) -> None:
        """Add to the audit trail. `show` gives `args` to admins, so they must hold no secret.

        `before` has the job's columns as they were, and makes it a change that `undo` can take back.
        """
        people.record(
            act=self.act,
            at=self.now,
            job_id=job.id if job else None,
            sender=self.sender,
            chat=self.chat,
            by_admin=self.role == "admin",
            verb=self.command.verb,
            detail=str(args)[:500],
            before=before,
        )

    def page(self, words: Sequence[str], in_a_chat: int) -> tuple[int, int]:
        """Return how many entries to skip and to show, for the page number that may follow a verb."""
        number = fields.at_key("page", fields.whole(1, 10_000), bare(words[0])) if words else 1
        size = 100 if self.trusted else in_a_chat
        if self.json:
            size = 1000
        return (number - 1) * size, size

    def next_page(self, skipped: int, size: int, *command: str) -> Section:
        """Return the text and the button that repeat a command for the page after this one."""
        more = self.button(*command, skipped // size + 2, label="command.next_page")
        return Section(self.tr("command.more", command=more.command), [more])

    def button(self, verb: str, *arguments: object, label: str = "", about: str = "") -> Button:
        return button(self.tr, verb, *arguments, label=label, about=about)

    def reply(self, title: str, *parts: Section | str | None, tone: Tone = "info", data: Any = None) -> Reply:
        """Build a reply from the parts that are not empty. With no `data`, `--json` gives its text."""
        sections = [Section(part) if isinstance(part, str) else part for part in parts if part]
        sections = [section for section in sections if section.text or section.buttons]
        if data is None:
            data = {"text": Reply(title, sections).text}
        return Reply(title, sections, tone, data, lang=self.tr.lang)
