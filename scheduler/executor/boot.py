"""Starts a module of this package with only the standard library, ignoring the user's PYTHON* variables."""

import os
import sys

MARKER = "CRONBEAT_HOST_ID"  # holds a supervisor's ID, in its environment and that of all that it starts


def command(module: str, *arguments: str) -> list[str]:
    """Return the command line that calls `main(*arguments)` of a module in this package."""
    utf8 = int(sys.getfilesystemencoding() == "utf-8")  # file names must read the same on both sides
    return [sys.executable, "-I", "-S", "-X", f"utf8={utf8}", __file__, module, *arguments]


if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    __import__(f"scheduler.executor.{sys.argv[1]}", fromlist=["main"]).main(*sys.argv[2:])
