"""The files that a task's pages show: its results, the previews of its questions, and output that is held.

An address never names a path to open. It names a row of that task, and the file is served only while it is
still the one that the row describes.
"""

import base64
import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from aiohttp import web

from bot.alerts.files import is_as_kept
from bot.web.auth import unauthorized
from bot.web.base import RUNTIME, HttpRefusal, parse_number
from bot.web.dashboard import visitors
from bot.web.files import check_disk, file_response, media_type, start_disk_check
from storage import items
from storage.approvals import Approval
from storage.models import OutputName
from storage.outbox import attachments
from storage.outbox.attachments import Attachment
from storage.output_names import identity_text
from storage.queries import task_pages

routes = web.RouteTableDef()
MOST_OF_A_QUESTION = 25
_PAGE_WAITS = 1  # seconds for the disk, after which a page lists its files without previews


@dataclass(frozen=True)
class TaskFile:
    key: str  # the last part of its address
    task_id: int
    path: str
    name: str
    is_unchanged: Callable[[os.stat_result], bool]

    @property
    def address(self) -> str:
        return f"tasks/T{self.task_id}/files/{self.key}"

    @property
    def kind(self) -> str:
        """`image`, `video` or `audio`, or "" for a file that is only downloaded."""
        return (media_type(self.path) or "").partition("/")[0]

    def size_on_disk(self) -> int | None:
        """Return its size, or None if it is gone, has changed, or is no plain file. This can hang."""
        try:
            found = os.lstat(self.path)
        except OSError:
            return None
        return found.st_size if stat.S_ISREG(found.st_mode) and self.is_unchanged(found) else None


class ShownFile(NamedTuple):
    file: TaskFile
    size: int | None  # None if it cannot be served


def of_result(row: OutputName, folder: str | None = None) -> TaskFile:
    """Return a published file, named from the output folder."""
    key = base64.urlsafe_b64encode(os.fsencode(row.path)).decode().rstrip("=")
    name = row.path.removeprefix(f"{folder}/") if folder else row.path

    def is_unchanged(found: os.stat_result) -> bool:
        return row.identity == identity_text([found.st_ino, found.st_size, found.st_mtime_ns])

    return TaskFile(f"result.{key}", row.task_id or 0, row.path, name, is_unchanged)


def of_question(question: Approval) -> list[TaskFile]:
    """Return what a waiting question is about: the files of `show`, or the output that is held."""
    files = [(each.path, each.name, partial(is_as_kept, each)) for each in _previews(question)]
    if question.reason and (held := items.get(question.item_id).publish):
        for name in held["report"]["files"][:MOST_OF_A_QUESTION]:
            path = os.path.join(held["from"], name)
            files.append((path, name, partial(_lies_in, held["from"], path)))
    return [
        TaskFile(f"question.{question.number}.{index}", question.task_id, *file)
        for index, file in enumerate(files)
    ]


def _previews(question: Approval) -> list[Attachment]:
    return attachments.in_folders(question.previews) if question.previews else []


def _lies_in(folder: str, path: str, _: os.stat_result) -> bool:
    return os.path.realpath(path).startswith(os.path.realpath(folder) + os.sep)


def with_sizes(files: Sequence[TaskFile]) -> list[ShownFile]:
    """Return the files with their sizes, without waiting long for a disk that does not answer."""
    if not files:
        return []
    try:
        sizes = start_disk_check(lambda: [file.size_on_disk() for file in files]).result(_PAGE_WAITS)
    except TimeoutError:
        sizes = [None] * len(files)
    return [ShownFile(*each) for each in zip(files, sizes, strict=True)]


@routes.get("/tasks/{task}/files/{file}")
async def serve(request: web.Request) -> web.StreamResponse:
    """Serve a file, or a range of it, to someone who has logged in. An alert's link shows no output."""
    if not await visitors.visitor_of(request):
        raise unauthorized()
    task_id, key = parse_number(request.match_info["task"]), request.match_info["file"]
    file = await request.app[RUNTIME].store.read(partial(_find, task_id, key))
    if not file or await check_disk(file.size_on_disk) is None:
        raise HttpRefusal(404, "web_task.file_gone")
    return file_response(file.path)


def _find(task_id: int, key: str) -> TaskFile | None:
    kind, _, rest = key.partition(".")
    if kind == "question":
        number = min(parse_number(rest.partition(".")[0]), 2**31 - 1)
        question = task_pages.question(task_id, number)
        return next((each for each in of_question(question) if each.key == key), None) if question else None
    try:
        path = os.fsdecode(base64.urlsafe_b64decode(rest + "=="))
    except ValueError:
        return None
    row = task_pages.result(task_id, path) if kind == "result" else None
    return of_result(row) if row else None
