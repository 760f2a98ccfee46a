"""Runs the program in a fork of a process that has imported it, which takes a third of a cold start."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bot.cli import main, program  # noqa: F401 - loaded once, for every fork

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__])


def run(arguments, env, stdin):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        files[0].write_text(stdin, encoding="utf-8")
        process = _forks.Process(target=_become, args=(arguments, env, files), daemon=True)
        process.start()
        process.join(100)
        assert process.exitcode is not None, f"{arguments} did not end"
        printed = (file.read_text(encoding="utf-8") for file in files[1:])
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _become(arguments, env, files):
    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), number)
    sys.stdin, sys.argv = open(0, encoding="utf-8"), ["cronbeat", *arguments]  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    main()
