"""The warm child that calls a `python` step's function.

It runs by file path under the user's own interpreter, from 3.8 on, so it imports nothing of cronbeat.
"""

from __future__ import annotations

import marshal
import os
import resource
import sys
import time
from contextlib import suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

MAX_GROWTH = 512 * 1024 * 1024  # of memory since the first call. Past it the runner is replaced
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_VARIABLES = (
    "CRONBEAT_ITEM",
    "CRONBEAT_OUT",
    "CRONBEAT_BATCH",
    "CRONBEAT_ATTEMPT",
    "CRONBEAT_KEY",
    "CRONBEAT_WORK",
)


def serve(answer: Callable[..., Any], requests: int, replies: int) -> None:
    """Answer requests, framed as in `wire.py`, until the supervisor closes the pipe."""
    me, streams = os.getpid(), (sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    os.set_inheritable(requests, False)
    os.set_inheritable(replies, False)
    with open(requests, "rb") as reader, suppress(BrokenPipeError), open(replies, "wb") as writer:
        while header := reader.read(4):
            body = marshal.dumps(answer(*marshal.loads(reader.read(int.from_bytes(header, "big")))), 4)
            for stream in {*streams, sys.stdout, sys.stderr}:
                try:
                    stream.flush()
                except (AttributeError, ValueError):  # the user's code has replaced, closed or detached it
                    continue
            if os.getpid() != me:
                os._exit(0)  # the function forked, and both came back
            writer.write(len(body).to_bytes(4, "big") + body)
            writer.flush()


class StepContext:
    """The `ctx` of `function(item, ctx)`."""

    def __init__(
        self, task: dict[str, Any], out: str, batch: int, attempt: int, key: str, work: str, slot: int | None
    ) -> None:
        self.job, self.task, self.params = task["job"], task["task"], marshal.loads(task["params"])
        self.out, self.batch, self.attempt, self.key = out, batch, attempt, key
        self.work, self.slot = work, slot
        self._beat_file = task["env"][b"CRONBEAT_HEARTBEAT"]

    def beat(self, progress: object = None) -> None:
        """Send a heartbeat, and optionally a line of progress."""
        with suppress(OSError), open(self._beat_file, "ab", buffering=0) as file:
            if progress is None:
                os.utime(self._beat_file)
            else:
                file.write(f"{progress}\n".encode("utf-8", "replace"))


class UserPackageFinder:
    """Makes the user's `storage/` win over cronbeat's, even when it has no `__init__.py`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in ("bot", "scheduler", "storage"):
            return None
        spec = PathFinder.find_spec(name, [self._folder])
        if spec and spec.submodule_search_locations:
            spec.submodule_search_locations = list(spec.submodule_search_locations)  # or it looks again
        return spec


class ImportedFiles:
    """Remembers which of the user's files have been imported, to notice when one changes."""

    def __init__(self) -> None:
        self._names = set(sys.modules)
        self._stamps: dict[str, object] = {}
        self._libraries = os.path.join(os.path.dirname(os.__file__), "")

    def note(self, since: float) -> None:
        """Record the files of the modules that were imported since the last call."""
        if len(sys.modules) != len(self._names):
            modules = sys.modules.copy()
            for name in modules.keys() - self._names:
                path = getattr(modules[name], "__dict__", {}).get("__file__")
                if (
                    isinstance(path, str)
                    and not path.startswith(self._libraries)
                    and "-packages/" not in path
                ):
                    stamp = self._stamp(path)
                    # Written since the call began: there is no telling which version was imported.
                    self._stamps[path] = "unsure" if stamp and stamp[0] >= since else stamp
            self._names = set(modules)

    def changed(self) -> bool:
        """Tell whether any recorded file differs from what was imported."""
        return any(self._stamp(path) != stamp for path, stamp in self._stamps.items())

    @staticmethod
    def _stamp(path: str) -> tuple[float, int, int] | None:
        try:
            found = os.stat(path)
        except OSError:
            return None
        return found.st_ctime, found.st_size, found.st_ino


class Runner:
    """Imports and calls functions for the supervisor, keeping their modules loaded between calls."""

    def __init__(self) -> None:
        self._cwd = os.getcwd()
        self._task: dict[str, Any] = {"env": {}}
        self._functions: dict[str, tuple[Callable[..., Any], int]] = {}
        self._last: tuple[Any, ...] = ()  # the values of _VARIABLES
        self._code = ImportedFiles()
        self._loop: Any = None
        self._first_size = self._measured_at = 0.0

    def answer(
        self, task: dict[str, Any] | None, target: str, call: tuple[Any, ...] | None
    ) -> tuple[Any, ...]:
        """Handle one request: return (outcome, detail, has child processes, needs a restart).

        `task` is given when it differs from the last request's. The outcome "stale" means that the user's
        code has changed, and that a fresh process must take the request.
        """
        is_retry = call is not None and call[3] > 1  # perhaps after a fix
        if (task or is_retry) and self._code.changed():
            return "stale", None, False, True
        began, needs_restart = time.time(), False
        try:
            outcome, detail = self._call(task, target, call)
        except SystemExit as exit_request:
            status = exit_request.code or 0
            if not isinstance(status, int):
                print(status, file=sys.stderr)
                status = 1
            outcome, detail = "done", None
            if status:
                outcome, detail = "exit", int(status) % 256 or 1
        except BaseException as error:
            _print_traceback(error)
            outcome, detail, needs_restart = "raised", type(error).__name__, isinstance(error, MemoryError)
        self._code.note(began)
        return outcome, detail, _has_children(), needs_restart or (call is not None and self._has_leaked())

    def _call(
        self, task: dict[str, Any] | None, target: str, call: tuple[Any, ...] | None
    ) -> tuple[str, Any]:
        """Call the function `target`, and return (outcome, detail). Without `call`, only import it."""
        os.chdir(self._cwd)
        if task:
            for name in self._task["env"].keys() - task["env"].keys():
                os.environb.pop(name, None)
            self._task, self._last = task, (None,) * len(_VARIABLES)
            os.environb.update(task["env"])
            invalidate_caches()
        if call:
            for index, name in enumerate(_VARIABLES):  # CRONBEAT_SLOT stays as it was at the start
                if call[index] != self._last[index]:
                    os.environ[name] = str(call[index])
            self._last = call
        if target not in self._functions and (missing := self._load(target)):
            return missing, None
        if not call:
            return "done", None
        function, arity = self._functions[target]
        result = (
            function(call[0], StepContext(self._task, *call[1:])) if arity == 2 else function(*call[:arity])
        )
        if result is not None and hasattr(result, "__await__"):
            result = self._wait_for(result)
        return "done", None if result is None else _as_text(result)

    def _load(self, target: str) -> str | None:
        """Import the function `target`. Return "no_module" or "no_function" if it is missing."""
        module, _, path = target.partition(":")
        try:
            function: Any = import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise  # it is there, and something that it imports is not
            return "no_module"
        for name in path.split("."):
            function = getattr(function, name, None)
        if not callable(function):
            return "no_function"
        self._functions[target] = function, _arity(function)
        return None

    def _wait_for(self, awaitable: Any) -> Any:
        """Await a result, on one loop for all calls so that a client which the module keeps stays usable."""
        import asyncio

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        try:
            return self._loop.run_until_complete(awaitable)
        finally:
            if left := asyncio.all_tasks(self._loop):  # or they would go on during another item
                for task in left:
                    task.cancel()
                self._loop.run_until_complete(asyncio.wait(left, timeout=1))

    def _has_leaked(self) -> bool:
        """Tell whether this process has grown by more than `MAX_GROWTH` since its first call."""
        if time.monotonic() - self._measured_at < 0.01:
            return False
        self._measured_at = time.monotonic()
        size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
        self._first_size = self._first_size or size
        return size - self._first_size > MAX_GROWTH


def _arity(function: Callable[..., Any]) -> int:
    """Return how many of `item` and `ctx` the function takes.

    A second parameter with a default, as in `f(item, retries=3)`, gets `ctx` only if it is so named.
    """
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return 1
    slots = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
    if len(slots) < 2 or slots[1].kind == slots[1].VAR_POSITIONAL:
        return min(len(slots), 1)
    return 2 if slots[1].default is slots[1].empty or slots[1].name in ("ctx", "context") else 1


def _as_text(result: Any) -> str:
    """Return a function's result as the step's standard output."""
    if isinstance(result, bytes):
        return result.decode("utf-8", "surrogateescape")
    if hasattr(result, "__next__"):  # a generator has done nothing until it is read
        return "\n".join(map(_as_text, result))
    if isinstance(result, (dict, list, tuple)):
        import json

        with suppress(TypeError, ValueError):
            return json.dumps(result, ensure_ascii=False, default=str)
    return "".join([result if isinstance(result, str) else str(result), ""])  # `marshal` takes no subclass


def _print_traceback(error: BaseException) -> None:
    """Print the error's traceback without this file's frames."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames, file=sys.__stderr__)


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


if __name__ == "__main__":
    pipes = int(sys.argv.pop(-2)), int(sys.argv.pop())
    # Bytecode is checked by size and whole seconds, so it would hide a quick edit.
    sys.dont_write_bytecode = True
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [os.getcwd(), *(folder for folder in sys.path if os.path.realpath(folder) != here)]
    sys.meta_path.insert(0, UserPackageFinder(os.getcwd()))
    serve(Runner().answer, *pipes)
