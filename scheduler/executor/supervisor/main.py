"""The supervisor's entry point. It runs no code of the user's, so it is always free to kill what does."""

import os
import signal
import time
from select import select

from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.executor.supervisor.children import Children
from scheduler.executor.supervisor.run_attempt import run_attempt
from scheduler.executor.supervisor.scratch import Scratch
from scheduler.executor.supervisor.tree import ProcessTree, native_tree
from scheduler.executor.supervisor.worker_pipe import WorkerPipe

KEEP_LARGE_PAYLOAD = 1  # seconds of idleness, which is longer than the gap between the items of a batch


def main(folder: str, form: str) -> None:
    """Run the attempts that the worker sends, until it goes away. `folder` is for scratch files."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # the worker's thread may block some
    worker, scratch = WorkerPipe(), Scratch(folder)
    children = Children(ProcessTree() if form == "portable" else native_tree())
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: worker.begin_exit())
    try:
        while not worker.exiting:
            if taken := worker.take_request():
                worker.send(run_attempt(AttemptContext(worker, children, scratch, *taken)))
                scratch.prepare()  # while the worker commits
            else:
                _idle(worker, children)
    finally:
        _stop_children(children)
        scratch.remove()
    os._exit(0)


def _idle(worker: WorkerPipe, children: Children) -> None:
    """Wait for the next message or signal between attempts, and handle it."""
    writes = [worker.writes] if worker.unsent else []
    timeout = None if worker.large_spec_id is None else KEEP_LARGE_PAYLOAD
    readable, writable, _ = select([worker.reads, children.wakeup], writes, (), timeout)
    if not readable and not writable and not worker.more_to_read:
        worker.drop_large_spec()
    if writable:
        worker.flush()
    if children.wakeup in readable:
        os.read(children.wakeup, 4096)
        children.reap()
    if worker.reads in readable:
        worker.read_messages()


def _stop_children(children: Children) -> None:
    """End every child before the supervisor exits. Warm ones get a moment to exit by themselves."""
    for key in list(children.warm):
        if child := children.take(key):
            child.close()
    for turn in range(20):
        if not (processes := children.tree.processes(None)):
            break
        if turn > 10:
            children.tree.signal(processes, None, signal.SIGKILL)
        time.sleep(0.005 * (turn + 1))
        children.reap()
