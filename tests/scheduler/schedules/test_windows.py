from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.locales import Translator
from scheduler.reasons import Refusal
from scheduler.schedules import parse
from scheduler.schedules.windows import parse_windows


def at(text, tz="UTC"):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=ZoneInfo(tz)).timestamp()


WEDNESDAY = at("03-10 00:00")


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("每周日3点到4点", "03-14 03:00", "03-14 04:00"),
        ("周日凌晨３点～４点", "03-14 03:00", "03-14 04:00"),
        ("Sundays 3am to 4am", "03-14 03:00", "03-14 04:00"),
        ("03:00-04:00", "03-10 03:00", "03-10 04:00"),
        ("每天晚上10点到早上6点", "03-10 22:00", "03-11 06:00"),
        ("周五晚上11点到1点", "03-12 23:00", "03-13 01:00"),
        ("周五18点到周一9点", "03-12 18:00", "03-15 09:00"),
        ("every friday 6pm to monday 9am", "03-12 18:00", "03-15 09:00"),
        ("weekends", "03-13 00:00", "03-15 00:00"),
        ("工作日9点到18点", "03-10 09:00", "03-10 18:00"),
        ("每月1号", "04-01 00:00", "04-02 00:00"),
        ("in june", "06-01 00:00", "07-01 00:00"),
        ("北京时间3点到4点", "03-10 19:00", "03-10 20:00"),
        ("12:00:05到12:00:20", "03-10 12:00:05", "03-10 12:00:20"),
    ],
)
def test_a_window_holds_its_start_and_not_its_end(text, start, end):
    windows, start, end = parse_windows((text,), "UTC"), at(start), at(end)
    assert windows.next_start(WEDNESDAY) == start
    found = [windows.end_of(moment) for moment in (start - 0.5, start, end - 0.5, end)]
    assert found == [None, end, end, None]


def test_windows_that_touch_are_one():
    windows = parse_windows(("周日3点到4点", "4点到5点", "4:30 to 6:00"), "UTC")
    assert windows.end_of(at("03-14 03:10")) == at("03-14 06:00")


@pytest.mark.parametrize(("day", "hours"), [("03-14", 3), ("11-07", 5), ("06-01", 4)])
def test_a_window_ends_by_the_wall_clock_when_the_clocks_change(day, hours):
    tz = "America/New_York"
    windows, start = parse_windows(("0:00 to 4:00",), tz), at(f"{day} 00:00", tz)
    assert windows.end_of(start) == windows.end_of(start + hours * 3600 - 1) == start + hours * 3600


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("3点", "window_hours"),
        ("晚上", "window_hours"),
        ("every 5 minutes", "window_hours"),
        ("明天3点到4点", "window_repeats"),
        ("every 2 weeks on sunday 3am to 4am", "window_repeats"),
        ("每天", "window_always"),
        ("0点到24点", "window_always"),
        ("lunchtime", "word"),
    ],
)
def test_what_is_no_repeating_window_is_refused(text, code):
    with pytest.raises(Refusal, match=f"schedule.{code}"):
        parse_windows((text,), "UTC")


@pytest.mark.parametrize("text", ["每分钟 除了周日3点到4点", "every minute except sundays 3am to 4am"])
def test_a_schedule_that_leaves_out_hours_points_to_avoid(text):
    with pytest.raises(Refusal) as refusal:
        parse(text, tz="UTC", anchor=WEDNESDAY)
    assert all("avoid=" in Translator(lang, "UTC", 0).of(refusal.value.reason) for lang in ("en", "zh"))
