"""Who is calling, and the jobs and tasks as that caller may see them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bot import views
from bot.commands.parser import Args, bare
from bot.commands.registry import Command, Role
from bot.locales import Lang, Translator
from bot.rendering.buttons import button
from bot.reply import Button, Reply, Section, Tone
from bot.settings import Settings
from scheduler import fields
from scheduler.config import Catalog
from scheduler.jobs import options_of
from scheduler.reasons import Reason, Refusal, did_you_mean
from scheduler.worker import leases
from storage import jobs, people, tasks
from storage.models import Job, Task
from storage.queries import history

if TYPE_CHECKING:
    from bot.runtime import Runtime


@dataclass(frozen=True)
class Caller:
    sender: str  # `channel:id`. The channels `cli` and `terminal` are people at this machine
    role: Role | None = None  # given by a door that has checked a credential; else it is looked up
    chat: str | None = None
    direct: bool = True  # nobody else reads the answer
    lang: Lang | None = None  # instead of the language of the verb
    json: bool = False  # it wants `data` whole, where a chat gets the start of a long list


@dataclass(frozen=True)
class Context:
    settings: Settings
    catalog: Catalog
    problem: Reason | None  # what is wrong with `cronbeat.toml`, whose last good version `catalog` is
    tr: Translator
    command: Command
    sender: str
    role: Role
    chat: str | None
    direct: bool
    trusted: bool  # the door vouches for the caller: the terminal, the command line or a token
    json: bool
    runtime: "Runtime | None"  # None on the command line

    @property
    def now(self) -> float:
        return self.tr.now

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
            raise Refusal("command.admins_only", verb=self.command.name(self.tr.lang))

    def arguments(
        self, args: Args, least: int, most: int | None, keys: Sequence[str] | None = ()
    ) -> list[str]:
        """The words after the verb, if they are that many, and every pair has one of `keys` (None: any)."""
        strange = keys is not None and args.pairs.keys() - keys
        if strange or len(args.words) < least or (most is not None and len(args.words) > most):
            raise self.usage()
        return args.words

    def usage(self) -> Refusal:
        usage, *lines = self.tr(self.command.help).splitlines()
        example = next((line.strip() for line in lines if line.startswith("  ")), usage)
        return Refusal("command.usage", usage=usage, example=example)

    def sees(self, job: Job | history.Brief) -> bool:
        return self.sees_all or (self.role == "member" and self.chat in views.chats_of(job, self.catalog))

    def briefs(self, *, removed_too: bool = False) -> list[history.Brief]:
        """The jobs that this caller may see, in a form that is quick to load."""
        found = history.briefs(removed_too=removed_too)
        return found if self.sees_all else list(filter(self.sees, found))

    def jobs(self) -> list[Job]:
        return list(history.jobs_by_id([brief.id for brief in self.briefs()]).values())

    def find_job(self, word: str, *, removed_too: bool = False) -> Job | None:
        for look_up in (jobs.by_name, jobs.last_removed)[: 1 + removed_too]:
            for name in dict.fromkeys((word, bare(word))):
                if (job := look_up(name)) and self.sees(job):
                    return job
        return None

    def job(self, word: str, *, removed_too: bool = False) -> Job:
        """Another chat's job gets the same refusal as one that does not exist."""
        if job := self.find_job(word, removed_too=removed_too):
            return job
        hint = did_you_mean(bare(word), [brief.name for brief in self.briefs()])
        raise Refusal("job.unknown", name=bare(word)[:100], hint=hint)

    def means_all(self, word: str) -> bool:
        return bare(word).casefold() == "all" or (bare(word) in ("全部", "所有") and not self.find_job(word))

    def task(self, word: str, *, or_job: bool = False) -> Task:
        """From `T42`, `t42` or `42`. With `or_job`, a job's name stands for its current task."""
        number = re.fullmatch(r"#?[Tt]?([0-9]{1,18})", bare(word))
        task = tasks.by_id(int(number[1])) if number else None
        if task and (self.sees_all or self.sees(jobs.by_id(task.job_id))):
            return task
        if job := self.find_job(word):
            if not (task := history.current_tasks([job.id]).get(job.id)):
                raise Refusal("task.never_ran", name=job.name)
            if or_job:
                return task
            raise Refusal("task.is_a_job", name=job.name, task=task.label)
        raise Refusal("task.unknown", task=bare(word)[:100])

    def here(self) -> str:
        if self.chat is None:
            raise Refusal("command.no_chat")
        return self.chat

    def tr_for(self, job: Job) -> Translator:
        """With times in the job's zone."""
        return self.tr.in_zone(options_of(job, self.catalog).tz)

    def tr_for_task(self, task: Task) -> Translator:
        return self.tr_for(jobs.by_id(task.job_id))

    def record(self, job: Job | None, args: Args | str = "", before: dict[str, Any] | None = None) -> None:
        """Add to the audit trail. `args` is shown to admins by `show`, so it must hold no secret."""
        people.record(
            act=self._act,
            at=self.now,
            job_id=job and job.id,
            sender=self.sender,
            chat=self.chat,
            by_admin=self.role == "admin",
            verb=self.command.verb,
            detail=str(args)[:500],
            before=before,
        )

    def page(self, words: Sequence[str], in_a_chat: int) -> tuple[int, int]:
        """How many entries to skip and to show, for the page number that may follow a verb."""
        number = fields.at_key("page", fields.whole(1, 10_000), bare(words[0])) if words else 1
        size = 1000 if self.json else 100 if self.trusted else in_a_chat
        return (number - 1) * size, size

    def next_page(self, skipped: int, size: int, *command: str) -> Section:
        turn = self.button(*command, skipped // size + 2, label="command.next_page")
        return Section(self.tr("command.more", command=turn.command), [turn])

    def button(self, verb: str, *rest: object, label: str = "") -> Button:
        return button(self.tr, verb, *rest, label=label)

    def reply(self, title: str, *parts: Section | str | None, tone: Tone = "info", data: Any = None) -> Reply:
        """Empty parts are left out. With no `data`, `--json` gives the text."""
        sections = [Section(part) if isinstance(part, str) else part for part in parts if part]
        sections = [section for section in sections if section.text or section.buttons]
        if data is None:
            data = {"text": Reply(title, sections).text}
        return Reply(title, sections, tone, data, lang=self.tr.lang)

    @cached_property
    def _act(self) -> str:
        return os.urandom(6).hex()
