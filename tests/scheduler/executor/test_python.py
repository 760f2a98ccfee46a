import ast
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from scheduler.config.model import Step
from scheduler.executor.supervisor.children import MAX_WARM_CHILDREN
from scheduler.executor.supervisor.steps.python import RUNNER
from tests.scheduler.engine import is_dead
from tests.scheduler.executor.driver import argv, eventually, reason_text, sh

PID = Step("python", "os:getpid")


def module(steps, code, name="work.py"):
    (steps.home / name).parent.mkdir(exist_ok=True)
    (steps.home / name).write_text("import os, sys, time\n" + textwrap.dedent(code))
    return Step("python", "work:f")


def test_a_function_gets_its_item_context_and_environment(steps):
    step = module(
        steps,
        """
        def f(item, ctx):
            print("printed")
            ctx.params["tags"].append("mine")
            env = [os.getenv("CRONBEAT_" + name) for name in ("ITEM", "ATTEMPT", "PARAM_TAGS", "PARAM_OLD")]
            return [item, ctx.job, ctx.task, ctx.batch, ctx.attempt, ctx.key, ctx.out, ctx.params, env]
        """,
    )
    steps.run(step, params={"tags": [], "old": 1})
    spec = steps.spec(step, Step("say", "{stdout}"), params={"tags": ["a"]})
    for item, attempt in (("视频", 1), ("b", 2)):
        end = steps.finish(spec, item=item, attempt=attempt)
        expected = (
            f'["{item}", "nightly", "T42", 1, {attempt}, "k1", "", {{"tags": ["a", "mine"]}}, '
            f'["{item}", "{attempt}", "[\\"a\\"]", null]]'
        )
        assert (end["output"], end["stdout"]) == (f"printed\n{expected}\n", f"{expected}\n")
        assert steps.seen("say")[0]["text"] == expected


def test_functions_come_in_many_shapes(steps):
    module(
        steps,
        """
        import asyncio, enum
        loops = set()
        async def awaited(item):
            await asyncio.sleep(0)
            loops.add(asyncio.get_running_loop())
            return len(loops)
        def defaults(item, retries=3): return retries
        def printing(item): print("no newline", end="")
        def generator(item): yield from "ab"
        def leaving(item): sys.exit(0)
        def subclass(item): return enum.Enum("E", {"a": "b"}, type=str).a
        class Tool:
            @staticmethod
            def run(): return b"bytes"
        """,
    )
    names = ("awaited", "awaited", "defaults", "printing", "generator", "leaving", "subclass", "Tool.run")
    printed = [steps.run(Step("python", f"work:{name}")).get("output") for name in names]
    assert printed == ["1\n", "1\n", "3\n", "no newline", "a\nb\n", None, "b\n", "bytes\n"]


@pytest.mark.parametrize(
    ("body", "text", "replaced"),
    [
        ("raise ValueError('坏了')", "ValueError: 坏了", False),
        ("import not_installed", "No module named 'not_installed'", False),
        ("sys.exit(7)", "status 7", False),
        ("sys.exit('no luck')", "status 1. no luck", False),
        ("raise MemoryError", "raised MemoryError", True),
        ("os._exit(0)", "ended without a result", True),
        ("print('last words'); os.kill(os.getpid(), 9)", "memory ran out. last words", True),
    ],
)
def test_a_failure_costs_one_attempt(steps, body, text, replaced):
    before = steps.run(PID)["stdout"]
    assert text in reason_text(steps.run(module(steps, f"def f(item): {body}")))
    assert (steps.run(PID)["stdout"] != before) == replaced


def test_prints_are_kept_when_the_module_wraps_standard_output_anew(steps):
    code = """
        import io
        sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8")
        def f(item): print("你好")
        """
    assert steps.run(module(steps, code))["output"] == "你好\n"


def test_what_is_missing_is_named(steps):
    module(steps, "f = 3")
    assert "module wrok.x was not found" in reason_text(steps.run(Step("python", "wrok.x:f")))
    assert "has no function f" in reason_text(steps.run(Step("python", "work:f")))
    other = Step("python", "work:f", extra={"interpreter": "venv/bin/python"})
    assert "venv/bin/python was not found" in reason_text(steps.run(other))


def test_a_hung_function_shows_its_progress_and_is_killed_with_its_runner(steps):
    pid = int(steps.run(PID)["stdout"])
    step = module(steps, "def f(item, ctx): ctx.beat(); ctx.beat('1 of 9'); time.sleep(60)")
    assert steps.run(step, options={"heartbeat_timeout": 0.4})["reason"]["code"] == "step.stuck"
    assert "1 of 9" in [beat.get("progress") for beat in steps.seen("beat")]
    assert is_dead(pid)


def test_the_runner_stays_warm_until_code_that_it_imported_changes(steps):
    module(steps, "VALUE = 1", "helper.py")
    step = module(steps, "def f(item):\n import helper\n return helper.VALUE")
    pid = steps.run(PID)["stdout"]
    assert steps.run(step)["stdout"] == "1\n"
    steps.run(sh("sleep 60 & exit 1"))  # whose leftover is stopped, and only that
    assert steps.run(PID)["stdout"] == pid
    module(steps, "VALUE = 2", "helper.py")
    assert steps.finish(spec := steps.spec(step))["output"] == "2\n"
    module(steps, "VALUE = 3", "helper.py")
    assert steps.finish(spec)["stdout"] == "2\n"
    assert steps.finish(spec, attempt=2)["stdout"] == "3\n"


def test_the_users_modules_may_have_the_names_of_ours(steps):
    for name in ("bot.py", "scheduler/__init__.py", "storage/models.py", "wire.py"):
        module(steps, "MINE = 1", name)
    code = """
        import bot, scheduler, storage.models, wire
        def f(item): return bot.MINE + scheduler.MINE + storage.models.MINE + wire.MINE
        """
    assert steps.run(module(steps, code))["output"] == "4\n"


@pytest.mark.parametrize("start", ["subprocess.Popen(line, shell=True)", "os.system(line + ' &')"])
def test_processes_that_a_function_leaves_are_stopped(steps, start):
    code = f"""
        import subprocess
        def f(item, line="sh -c 'echo $$ >> pids; exec sleep 60'"):
            {start}
            while not os.path.exists("pids"): time.sleep(0.01)
        """
    if sys.platform != "linux" and "system" in start:
        pytest.skip("only Linux notices this orphan at once")
    assert "that the step left running" in steps.run(module(steps, code))["output"]
    assert is_dead(*steps.pids(1))


def test_a_leaking_runner_is_replaced_and_fails_nothing(steps):
    code = """
        kept = []
        def f(item):
            sys.modules["__main__"].MAX_GROWTH = 30_000_000
            kept.append(b"x" * 20_000_000)
            time.sleep(0.02)
            return len(kept)
        """
    spec = steps.spec(module(steps, code))
    counts = [int(steps.finish(spec)["output"]) for _ in range(5)]
    assert counts == [1, 2, 3, 1, 2]


def test_skills_do_not_share_secrets_and_few_runners_are_kept(steps):
    step = module(steps, "def f(item): return os.environ['WHO']")
    for who in map(str, range(MAX_WARM_CHILDREN + 1)):
        assert steps.run(step, env={"WHO": who})["output"] == f"{who}\n"
    runners = psutil.Process(steps.supervisor.pid).children()
    assert len(runners) == MAX_WARM_CHILDREN
    runners[-1].kill()
    eventually(lambda: not psutil.pid_exists(runners[-1].pid))
    assert steps.run(argv("true"), step, env={"WHO": who})["output"] == f"{who}\n"
    steps.supervisor.close()
    eventually(lambda: all(is_dead(runner.pid) for runner in runners))


def test_the_module_is_imported_ahead_of_an_exact_start(steps):
    step = module(steps, "open('imported', 'w').close()\ndef f(item): open('called', 'w').close()")
    steps.start(steps.spec(step), start_at=time.time() + 600)
    eventually((steps.home / "imported").exists)
    steps.supervisor.stop()
    assert steps.until("end")["outcome"] == "stopped"
    assert not (steps.home / "called").exists()


def test_the_runner_keeps_to_the_syntax_of_python_3_8():
    ast.parse(Path(RUNNER).read_text(), feature_version=(3, 8))
