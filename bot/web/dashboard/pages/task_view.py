"""What the pages of one task share: the task, its skill, and the rows that show its items and results."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bot.locales import Translator, hide_url_passwords, printable
from bot.rendering.buttons import button
from bot.rendering.items import item_name, path_in_source, with_position
from bot.reply import Button, cut
from bot.web.base import HttpRefusal
from bot.web.dashboard import task_files
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.paging import Paging, read_page
from bot.web.dashboard.task_files import ShownFile
from scheduler.config import Skill, TaskSnapshot
from scheduler.lifecycle import snapshots
from scheduler.reasons import Refusal
from storage import jobs, tasks
from storage.models import Item, Job, Task
from storage.queries import task_pages
from storage.states import ItemStatus, Stage, WaitReason

RESULTS_A_PAGE = 12
_LONGEST_NAME = 300  # bytes
_TONES = {
    "stopping": "warn",
    "retrying": "warn",
    "asking": "warn",
    "degraded": "warn",
    "running": "running",
    "done": "good",
    "failed": "bad",
}


def shown_path(value: str, skill: Skill | None) -> str:
    """Return an item's path in the source, as a page shows it."""
    return cut(printable(hide_url_passwords(path_in_source(value, skill))), _LONGEST_NAME, keep_end=True)


class ItemRow(NamedTuple):
    item: Item
    state: str  # `web_task.state_STATE` words it
    detail: str
    buttons: list[Button]

    @property
    def tone(self) -> str:
        return _TONES.get(self.state, "info")


@dataclass(frozen=True)
class TaskView:
    request: PageRequest
    task: Task
    job: Job
    tr: Translator

    @classmethod
    def of(cls, request: PageRequest, *, shows_output: bool = False) -> "TaskView":
        """Return the task that the address names. A page that shows output needs a login."""
        if not (task := tasks.by_id(request.number("task"))):
            raise HttpRefusal(404, "http.no_task", task=request.arguments["task"][:30])
        if shows_output and not request.visitor:
            raise HttpRefusal(401, "web.log_in_for_more")
        job = jobs.by_id(task.job_id)
        return cls(request, task, job, request.tr_for(job))

    @property
    def values(self) -> Values:
        return {"t": self.tr, "view": self, "task": self.task, "job": self.job}

    @property
    def path(self) -> str:
        return f"tasks/{self.task.label}"

    @property
    def is_stopping(self) -> bool:
        return bool(self.task.cancel_reason) and not self.task.has_ended

    @cached_property
    def snapshot(self) -> TaskSnapshot | None:
        """The skill as the task runs it. A task that has ended keeps none, so today's stands in for it."""
        if found := snapshots.find(self.task.id):
            return found
        if self.task.skill != self.job.skill:
            return None
        try:
            return snapshots.fresh(self.task, self.job, self.request.runtime.catalog)
        except Refusal:
            return None

    def name_of(self, item: Item) -> str:
        """Return a name that tells the item from the task's others: a file's is its path in the source."""
        if item.stage is not Stage.STEPS or not item.value:
            return item_name(item, self.tr)
        return shown_path(item.value, self.snapshot.skill if self.snapshot else None)

    def row(self, item: Item) -> ItemRow:
        state = self._state(item)
        return ItemRow(item, state, self._detail(item, state), self._buttons(item, state))

    def results(self, path: str, item_id: int | None = None) -> tuple[list[ShownFile], Paging]:
        """Return one page of the files that the task, or one of its items, has published."""
        empty = Paging(path, self.request.arguments, 0, RESULTS_A_PAGE, "results")
        if not self.request.visitor:
            return [], empty
        rows, paging = read_page(
            empty,
            lambda window: task_pages.results(self.task, window, item_id),
            lambda: task_pages.count_results(self.task, item_id),
        )
        rows = task_pages.without_unpublished(rows)
        folder = self.snapshot.skill.output if self.snapshot else None
        return task_files.with_sizes([task_files.of_result(row, folder) for row in rows]), paging

    def _state(self, item: Item) -> str:
        if item.status is ItemStatus.RUNNING and self.is_stopping:
            return "stopping"
        if item.status is ItemStatus.DONE and item.degraded:
            return "degraded"
        if item.ignored:
            return "ignored"
        if item.status is not ItemStatus.PENDING:
            return item.status.value
        if self.task.has_ended or item.waiting_why is WaitReason.NEXT_TASK:
            return "unfinished"
        if item.waiting_why is WaitReason.BACKOFF:
            return "retrying"
        return "asking" if item.waiting_why is WaitReason.APPROVAL else "pending"

    def _detail(self, item: Item, state: str) -> str:
        """Return one line on how the item stands: why it failed, what it waits for, or how long it took."""
        tr, facts = self.tr, []
        if state == "retrying":
            facts.append(tr("web_task.next_attempt", at=max(item.not_before, tr.now + 1)))
        if item.needs:
            facts.append(tr("web_task.waits_for", resource=item.needs))
        if item.status is ItemStatus.RUNNING and item.progress and self.request.visitor:
            facts.append(item.progress)
        elif item.status is not ItemStatus.RUNNING and item.reason:
            facts.append(tr.of(item.reason).strip().partition("\n")[0])
        if item.status is ItemStatus.DONE and item.started_at and item.finished_at:
            earlier = sum(seconds for _, _, seconds in item.segment_times or ())
            facts.append(tr.span(max(item.finished_at - item.started_at, 0) + earlier))
        if item.attempt > 1:
            facts.append(tr("web_task.attempt", n=item.attempt))
        line = " · ".join(facts)
        return line if state == "asking" else with_position(line, item, tr)

    def _buttons(self, item: Item, state: str) -> list[Button]:
        """Return Retry and Ignore for an item that has failed. Both name it by its failure number."""
        has_failed = item.status is ItemStatus.FAILED or item.waiting_why is WaitReason.BACKOFF
        if not has_failed or not item.failure_number or self.is_stopping or self.job.is_monitor:
            return []
        verbs = ["retry", "ignore"] if item.is_counted and state != "ignored" else ["retry"]
        return [button(self.tr, verb, self.task.label, item.failure_number) for verb in verbs]
