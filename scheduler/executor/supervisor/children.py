"""Starts a supervisor's child processes, keeps the reusable ones warm, and reaps them."""

import errno
import os
import signal
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from scheduler.executor.failure import Failed
from scheduler.executor.output import STDERR, STDOUT
from scheduler.executor.supervisor.memory import OomKills
from scheduler.executor.supervisor.tree import ProcessTree
from scheduler.executor.wire import Wire

MAX_WARM_CHILDREN = 4
# Python ignores some signals, and `nohup` or `&` others. A step expects none of that. Naming all of them
# spares glibc a look at each.
_RESET = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))


class Child:
    """A child process and its pipes. It leads a process group of its own."""

    def __init__(self) -> None:
        self.pid = 0
        self.status: int | None = None  # once it has exited; negative for a signal
        stdout, stderr = os.pipe(), os.pipe()
        self.streams = {stdout[0]: STDOUT, stderr[0]: STDERR}
        # Held open, so that the supervisor wakes once for the exit and not also for each pipe's end.
        self.write_ends: tuple[int, ...] = (stdout[1], stderr[1])
        # Only for a warm child:
        self.wire: Wire | None = None
        self.replies: list[Any] = []
        self.spec_id = 0  # the one that it was last told about

    def close(self) -> None:
        for fd in (*self.streams, *self.write_ends):
            os.close(fd)
        self.streams, self.write_ends = {}, ()
        if self.wire:
            self.wire.close()


class Children:
    """All child processes of this supervisor."""

    def __init__(self, tree: ProcessTree) -> None:
        self.tree = tree
        self.oom_kills = OomKills()
        self.warm: dict[Hashable, Child] = {}  # idle children, the longest unused first
        self._alive: dict[int, Child] = {}
        self._path: bytes | None = None
        self.wakeup, write_end = os.pipe()  # readable when a signal came
        os.set_blocking(write_end, False)
        signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def spawn(
        self,
        argv: list[str],
        env: Mapping[bytes, bytes],
        cwd: str,
        redirect: Sequence[Any] = (),
        nice: int = 0,
    ) -> Child:
        """Start a program. `redirect` holds more file actions for `posix_spawn`."""
        if (path := env.get(b"PATH", b"/usr/bin:/bin")) != self._path:
            os.putenv(b"PATH", path)  # posix_spawnp searches the caller's PATH
            self._path = path
        try:
            os.chdir(cwd)
        except OSError as error:
            raise Failed("step.no_cwd", folder=cwd, error=error.strerror) from None
        if argv[0].startswith("~"):
            argv = [os.path.expanduser(argv[0]), *argv[1:]]
        if nice:
            argv = _at_low_priority(argv, nice, os.fsdecode(path))
        child = Child()
        stdout, stderr = child.write_ends
        actions = [(os.POSIX_SPAWN_DUP2, stdout, 1), (os.POSIX_SPAWN_DUP2, stderr, 2), *redirect]
        try:
            child.pid = os.posix_spawnp(
                argv[0], argv, env, file_actions=actions, setpgroup=0, setsigdef=_RESET
            )
        except (OSError, ValueError) as error:
            child.close()
            raise _cannot_start(argv[0], error, os.fsdecode(path)) from None
        finally:
            os.chdir("/")  # or an idle supervisor would keep a share from being unmounted
        self._alive[child.pid] = child
        return child

    def spawn_with_pipes(self, argv: list[str], env: Mapping[bytes, bytes], cwd: str, nice: int = 0) -> Child:
        """Start a child that answers requests. The two pipes are added as its last arguments."""
        requests, replies = os.pipe(), os.pipe()
        theirs, wire = (requests[0], replies[1]), Wire(replies[0], requests[1])
        try:
            for fd in theirs:
                os.set_inheritable(fd, True)
            child = self.spawn([*argv, *map(str, theirs)], env, cwd, nice=nice)
        except Failed:
            wire.close()
            raise
        finally:
            for fd in theirs:
                os.close(fd)
        child.wire = wire
        with suppress(OSError), open(f"/proc/{child.pid}/oom_score_adj", "w") as score:
            score.write("500")  # when memory runs out, the kernel should take this child, not the service
        return child

    def take(self, key: Hashable) -> Child | None:
        """Remove an idle child from the warm ones, and return it. It is then part of the attempt's tree."""
        if child := self.warm.pop(key, None):
            self.tree.excluded.discard(child.pid)
        return child

    def keep(self, key: Hashable, child: Child) -> None:
        """Keep a child warm under a key, out of reach of the signals that end an attempt."""
        self.warm[key] = child
        self.tree.excluded.add(child.pid)

    def reap(self) -> None:
        """Collect the exit status of every child that has ended, without waiting."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return
                self.tree.excluded.discard(pid)
                if child := self._alive.pop(pid, None):
                    child.status = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            pass


def _at_low_priority(argv: list[str], nice: int, path: str) -> list[str]:
    """Return the command behind `nice`, and behind `ionice` where the system has it.

    Only root can raise a priority again, so the supervisor must keep its own. Lowering the child's after
    the start would miss its first moments. A program that is not there is left to fail in the usual way.
    """
    import shutil

    if not shutil.which(argv[0], path=path):
        return argv
    system_path = f"{os.defpath}:{path}"
    if ionice := shutil.which("ionice", path=system_path):
        # The lowest level of the normal class: in the idle class, a busy disk could starve it for ever.
        argv = [ionice, "-t", "-c", "2", "-n", "7", "--", *argv]
    return [shutil.which("nice", path=system_path) or "nice", "-n", str(nice), "--", *argv]


def _cannot_start(program: str, error: Exception, path: str) -> Failed:
    """Return the failure that explains why a program could not be started."""
    import shutil

    if not isinstance(error, OSError):
        return Failed("step.bad_argument", final=True, step=program)
    if error.errno == errno.E2BIG:
        return Failed("step.too_long", final=True, step=program)
    if error.errno in (errno.ENOENT, errno.ENOEXEC):
        exists = shutil.which(program, path=path)
        return Failed("step.bad_script" if exists else "step.no_program", step=program)
    if error.errno == errno.EACCES:
        return Failed("step.not_executable", step=program)
    return Failed("step.cannot_start", step=program, error=error.strerror)
