import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from bot.locales import Translator
from scheduler.reasons import Refusal
from scheduler.schedules import parse

TZ = "Asia/Shanghai"
NOW = datetime(2027, 3, 10, 14, 20, tzinfo=ZoneInfo(TZ)).timestamp()
LINES = (Path(__file__).parent / "phrases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.split(" => ") for line in LINES if line and not line.startswith("#")]
REFUSED = [case for case in CASES if case[1].startswith("schedule.")]
DATED = [case for case in CASES if re.match(r"[0-9-]+ [0-9]+:", case[1])]
CRON = [case for case in CASES if case not in REFUSED + DATED]


def read(text, anchor=NOW):
    return parse(text, tz=TZ, anchor=anchor)


@pytest.mark.parametrize(("text", "line"), CRON)
def test_a_phrase_runs_when_its_cron_line_does(text, line):
    assert read(text).upcoming(NOW, 30) == read(line).upcoming(NOW, 30)


@pytest.mark.parametrize(("text", "runs"), DATED)
def test_a_phrase_runs_at_these_times(text, runs):
    expected = [run if run[4] == "-" else f"2027-{run}" for run in runs.rstrip(".").split(", ")]
    found = read(text).upcoming(NOW, len(expected) + runs.endswith("."))
    assert [Translator("en", TZ, NOW).time(due).removesuffix(f" {TZ}") for due in found] == expected


@pytest.mark.parametrize(("text", "code"), REFUSED)
def test_an_unclear_phrase_is_refused_in_both_languages(text, code):
    with pytest.raises(Refusal) as refusal:
        read(text)
    assert refusal.value.code == code
    assert Translator("en", TZ, NOW).of(refusal.value.reason) != Translator("zh", TZ, NOW).of(
        refusal.value.reason
    )


@pytest.mark.parametrize("text", [text for text, _ in CRON + DATED])
def test_the_portable_text_and_the_cron_line_mean_the_same(text):
    schedule = read(text)
    runs = schedule.upcoming(NOW, 12)
    for anchor in (NOW - 40 * 86400 - 4321, runs[0] - 1):
        assert read(schedule.portable(), anchor).upcoming(NOW, 12) == runs
    if line := schedule.cron_line(TZ):
        assert read(line).upcoming(NOW, 12) == runs
