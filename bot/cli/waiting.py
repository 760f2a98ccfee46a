"""`--wait`: follows a task to its end, and does the work itself whenever no service is up."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from bot.commands import Args, Call
from bot.commands.registry import find
from bot.declared import Declarations
from bot.reply import Reply
from scheduler.lifecycle.cancel import cancel
from scheduler.worker import leases
from storage import tasks
from storage.db import database
from storage.db.errors import Unavailable
from storage.models import Task
from storage.states import WaitReason

_SERVICE_CHECK_INTERVAL = 1


def wait_for(label: str, call: Call, declarations: Declarations) -> Reply:
    """Wait until a task has ended, and return its card.

    Ctrl-C cancels a task that this process runs. One that the service runs goes on.
    """
    task = tasks.get(int(label[1:]))
    runs_here, pause, next_check = False, 0.01, 0.0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so its items are handed back
    with ExitStack() as stack:
        report = stack.enter_context(_progress(call))
        try:
            while not task.has_ended:
                with suppress(Unavailable):
                    if not runs_here and time.monotonic() > next_check:
                        next_check = time.monotonic() + _SERVICE_CHECK_INTERVAL
                        runs_here = not database.read(leases.service_is_up)
                        if runs_here:
                            from bot.app import working_on  # slow to import, and often not needed

                            stack.enter_context(working_on(call.settings, declarations, task.job_id))
                    task = database.read(task.reload)
                    report(task)
                pause = min(pause * 1.2, 0.25)
                time.sleep(pause)
        except KeyboardInterrupt:
            if runs_here:
                _cancel_and_wait(task, call)
            else:
                print(call.tr("task.left_running", task=label), file=sys.stderr)
            raise
    request = replace(find(Args(["task", label])), lang=call.request.lang)
    return replace(call, request=request, now=time.time()).run()


def _cancel_and_wait(task: Task, call: Call) -> None:
    with database.transaction():
        task = task.reload()
        if not task.has_ended:
            cancel(task, call.declarations.catalog, time.time())
    print(call.tr("task.interrupted", task=task.label), file=sys.stderr)
    while not task.reload().has_ended:
        time.sleep(0.05)


@contextmanager
def _progress(call: Call) -> Iterator[Callable[[Task], None]]:
    """Yield a function that shows a task's progress: as a bar in a terminal, else as occasional lines."""

    def text(task: Task) -> str:
        tr = replace(call.tr, now=time.time())
        counts = task.counts | {"skipped": task.skipped - task.set_aside}
        parts = [tr("task.follow", task=task.label, status=tr(f"status.{task.status}"), **counts)]
        if task.set_aside:
            parts.append(tr("task.count_set_aside", count=task.set_aside))
        if task.waiting_why:
            parts.append(tr(f"task.waits_{task.waiting_why}"))
        if task.waiting_why is WaitReason.APPROVAL:
            parts.append(tr("approval.how_to_answer", task=task.label))
        return " · ".join(parts)

    if not sys.stderr.isatty():
        last, next_at = "", time.monotonic() + 1

        def write(task: Task) -> None:
            nonlocal last, next_at
            if time.monotonic() > next_at and text(task) != last:
                last, next_at = text(task), time.monotonic() + 3
                print(last, file=sys.stderr, flush=True)

        yield write
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task("", total=None)
        yield lambda task: bars.update(
            bar, description=text(task), total=task.total or None, completed=task.total - task.left
        )
