"""The host process. It runs no user code, so it is always free to kill what does."""

import os
import signal
import time
from select import select

from scheduler.executor.supervisor.attempt import Attempt
from scheduler.executor.supervisor.children import Children
from scheduler.executor.supervisor.link import Link
from scheduler.executor.supervisor.run_attempt import run_attempt
from scheduler.executor.supervisor.scratch import Scratch
from scheduler.executor.supervisor.tree import Tree, best_tree


def main(folder: str, form: str) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # the worker's thread may block some
    link, scratch = Link(), Scratch(folder)
    children = Children(Tree() if form == "portable" else best_tree())
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: link.leave())
    try:
        while not link.leaving:
            if link.next:
                (spec, order), link.next = link.next, None
                link.send(run_attempt(Attempt(link, children, scratch, spec, order)))
            else:
                _idle(link, children)
    finally:
        _leave(children)
        scratch.remove()
    os._exit(0)


def _idle(link: Link, children: Children) -> None:
    readable, writable, _ = select([link.reads, children.wakeup], [link.writes] if link.unsent else (), ())
    if writable:
        link.flush()
    if children.wakeup in readable:
        os.read(children.wakeup, 4096)
        children.reap()
    if link.reads in readable:
        link.listen()


def _leave(children: Children) -> None:
    """Idle runners get a moment to exit by themselves."""
    for key in list(children.warm):
        if runner := children.take(key):
            runner.close()
    for turn in range(20):
        if not (members := children.tree.members(None)):
            break
        if turn > 10:
            children.tree.signal(members, None, signal.SIGKILL)
        time.sleep(0.005 * (turn + 1))
        children.reap()
