import json
import os
import sys
from pathlib import Path

import pytest

from scheduler.config.model import Step
from tests.scheduler.executor.driver import eventually, reason_text

PATH = f"{Path(__file__).parents[2] / 'fakes'}:{os.path.dirname(sys.executable)}"
BUILT_IN = Step("openclaw", "{skill}", extra={"message": "{message}", "agent": "{agent}"})


def calls(steps):
    log = steps.home / "openclaw-calls.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def built_in(steps, options=None, **params):
    return steps.spec(BUILT_IN, params={"skill": "", "agent": ""} | params, options=options, path=PATH)


def test_a_turn_is_told_the_item_the_folder_and_the_time_limit(steps):
    out = steps.home / "actions/.staging"
    step = Step("openclaw", "meeting_notes", extra={"message": "Write {stem}.md", "expect": r"\d+ action"})
    spec = steps.spec(step, output=str(out.parent), path=PATH)
    for _ in range(2):
        end = steps.finish(spec, item="/in/周会.txt", out=str(out))
    assert (end["stdout"], end["files"]) == ("DONE\n2 action items\n", ["周会.md"])
    assert [call["command"] for call in calls(steps)] == ["skills", "agent", "agent"]
    turn = calls(steps)[-1]
    assert turn["message"] == (
        "/meeting_notes Write 周会.md\n\nItem: /in/周会.txt\n"
        f"Write the files that you produce into this folder: {out}\nFinish within {turn['timeout']} seconds."
    )
    assert (turn["agent"], turn["session_key"]) == ("main", "cronbeat-k1")
    assert 3500 < turn["timeout"] <= 3600


def test_the_built_in_skills_message_is_sent_as_typed(steps):
    end = steps.finish(built_in(steps, {"timeout": 0}, message="fake:flat {job} {{x}}", agent="ops"))
    assert end["stdout"] == "DONE at the top level\n"
    [turn] = calls(steps)
    assert (turn["message"], turn["agent"], turn["timeout"]) == ("fake:flat {job} {{x}}", "ops", 0)


def test_a_skill_that_is_unknown_or_not_ready_starts_no_turn(steps):
    end = steps.finish(built_in(steps, skill="meting-notes", message=""))
    assert end["final"]
    assert "meeting-notes" in reason_text(end)
    assert "lacks something" in reason_text(steps.finish(built_in(steps, skill="needs-a-key", message="")))
    assert {call["command"] for call in calls(steps)} == {"skills"}
    assert "openclaw was not found" in reason_text(steps.run(Step("openclaw", "x"), path=str(steps.home)))


@pytest.mark.parametrize(
    ("answer", "text", "final"),
    [
        ("empty", "an empty reply", False),
        ("excuse", "pattern DONE. I could not open the file.", False),
        ("error", "turn failed. The model is overloaded", False),
        ("down", "status 1. the gateway is not running", False),
        ("unreachable", "status 1. Gateway not reachable", False),
        ("garbage", "up to date. Welcome to OpenClaw", False),
        ("timeout", "may still finish", True),
        ("lost", "may still finish", True),
        ("silent-gateway", "may still finish", True),
    ],
)
def test_a_turn_that_ended_has_not_always_succeeded(steps, answer, text, final):
    end = steps.run(Step("openclaw", "", extra={"message": f"fake:{answer}", "expect": "DONE"}), path=PATH)
    assert text in reason_text(end)
    assert end.get("final", False) == final


def test_a_stopped_turn_is_aborted_and_one_past_our_timeout_is_not_repeated(steps):
    steps.start(built_in(steps, message="fake:hang"))
    eventually(lambda: calls(steps))
    steps.supervisor.stop()
    assert steps.until("end")["outcome"] == "stopped"
    assert calls(steps)[-1] == {"command": "aborted"}
    end = steps.finish(built_in(steps, {"timeout": 0.2, "overtime": 0}, message="fake:hang"))
    assert (end["reason"]["code"], end["final"]) == ("step.timeout", True)


@pytest.mark.parametrize(
    "word", ["no-reply", "heartbeat", "bold-no-reply", "text-then-no-reply", "tool-then-no-reply"]
)
def test_an_agent_with_nothing_to_say_succeeds_with_no_output(steps, word):
    end = steps.finish(built_in(steps, message=f"fake:{word}"))
    assert end["outcome"] == "done"
    assert "stdout" not in end


def test_any_other_incomplete_turn_fails(steps):
    assert "couldn't generate" in reason_text(steps.finish(built_in(steps, message="fake:incomplete")))


@pytest.mark.slow
def test_an_expect_pattern_that_backtracks_is_stopped(steps):
    step = Step("openclaw", "", extra={"message": "fake:flat", "expect": r"(.*.*.*.*)*!"})
    assert "was stopped after 2" in reason_text(steps.run(step, path=PATH))


def test_the_reason_is_the_cause_alone_and_the_log_keeps_the_hints(steps):
    end = steps.finish(built_in(steps, message="fake:rejected"))
    assert (
        end["reason"]["tail"] == "LLM request failed: provider rejected the request schema or tool payload."
    )
    assert "Try: openclaw doctor" in end["output"]


def test_a_silent_reply_is_logged_and_must_still_meet_expect(steps):
    def run(answer, expect):
        return steps.run(Step("openclaw", "", extra={"message": answer, "expect": expect}), path=PATH)

    end = run("fake:text-then-no-reply", "is well")
    assert (end["outcome"], end.get("stdout")) == ("done", None)
    assert "All is well" in end["output"]
    assert "pattern DONE" in reason_text(run("fake:no-reply", "DONE"))


def test_a_turn_has_its_model_thinking_level_and_session(steps):
    extra = {"message": "Drink water", "model": "{model}", "thinking": "low", "session": "agent:ops:standup"}
    steps.run(Step("openclaw", "meeting-notes", extra=extra), params={"model": "a/b"}, path=PATH)
    listing, turn = calls(steps)
    assert (turn["model"], turn["thinking"], turn["session_key"]) == ("a/b", "low", "agent:ops:standup")
    assert listing["agent"] == turn["agent"] == "ops"
    assert turn["message"].startswith("/skill meeting-notes Drink water\n")
    assert "The scheduled job nightly sent this." in turn["message"]


def test_a_thinking_level_that_the_model_lacks_is_left_out_with_a_note(steps):
    extra = {"message": "fake:hello", "model": "scripted/plain", "thinking": "high"}
    end = steps.run(Step("openclaw", "", extra=extra), path=PATH)
    assert end["stdout"] == "hello\n"
    assert "no thinking level high" in end["output"]
    assert [call["thinking"] for call in calls(steps)] == ["high", None]
