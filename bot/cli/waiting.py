"""`--wait`: follows a task to its end, and does the work itself whenever no service is up."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from bot.commands import Args, Call
from bot.commands.registry import find
from bot.reply import Reply
from scheduler.lifecycle.cancel import cancel
from scheduler.worker import leases
from storage import tasks
from storage.db import database
from storage.db.errors import Unavailable
from storage.models import Task

_LOOK_FOR_SERVICE = 1


def wait_for(label: str, call: Call) -> Reply:
    """Ctrl-C cancels a task that this process runs. One that the service runs goes on."""
    task, ours, pause, next_look = tasks.get(int(label[1:])), False, 0.01, 0.0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so its items are handed back
    with ExitStack() as stack:
        report = stack.enter_context(_progress(call))
        try:
            while task.finished_at is None:
                with suppress(Unavailable):
                    if not ours and time.monotonic() > next_look:
                        next_look = time.monotonic() + _LOOK_FOR_SERVICE
                        if ours := not database.read(leases.service_is_up):
                            from bot.app import working_on

                            stack.enter_context(working_on(call.settings, call.declarations, task.job_id))
                    report(task := database.read(task.reload))
                time.sleep(pause := min(pause * 1.2, 0.25))
        except KeyboardInterrupt:
            with database.transaction():
                if ours and (task := task.reload()).finished_at is None:
                    cancel(task, call.declarations.catalog, time.time())
            print(call.tr("task.interrupted" if ours else "task.left_running", task=label), file=sys.stderr)
            while ours and task.reload().finished_at is None:
                time.sleep(0.05)
            raise
    request = replace(find(Args(["task", label])), lang=call.request.lang)
    return replace(call, request=request, now=time.time()).run()


@contextmanager
def _progress(call: Call) -> Iterator[Callable[[Task], None]]:
    """A bar in a terminal; elsewhere a line when something has changed, a few seconds apart."""

    def text(task: Task) -> str:
        tr = replace(call.tr, now=time.time())
        line = tr("task.follow", task=task.label, status=tr(f"status.{task.status}"), **task.counts)
        return " · ".join([line, *([tr(f"task.waits_{task.waiting_why}")] if task.waiting_why else [])])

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
