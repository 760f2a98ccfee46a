import re
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import pytest

from bot.locales import Translator
from scheduler.reasons import Refusal
from scheduler.schedules import Calendar, interval_text, parse

ROOT = Path(__file__).parents[3]


def at(iso):
    return datetime.fromisoformat(iso).timestamp()


NOW = at("2027-03-10T14:20+08:00")


def read(text, tz="Asia/Shanghai", anchor=NOW, **more):
    return parse(text, tz=tz, anchor=anchor, **more)


def days(schedule, count, after=NOW):
    return " ".join(
        Translator("en", schedule.tz, NOW).time(due)[5:10] for due in schedule.upcoming(after, count)
    )


def refusal(text, **more):
    with pytest.raises(Refusal) as caught:
        read(text, **more)
    return Translator("en", "UTC", NOW).of(caught.value.reason)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 6 L * *", "03-31 04-30 05-31"),
        ("0 6 L-3 * *", "03-28 04-27 05-28"),
        ("0 6 LW 7,10 *", "07-30 10-29"),
        ("0 6 1W 5,8 *", "05-03 08-02"),
        ("0 6 31W * *", "03-31 05-31 07-30 08-31 10-29"),
        ("0 6 * * tue#2,friL", "03-26 04-13 04-30"),
        ("0 6 20 * monday", "03-15 03-20 03-22"),
        ("0 6 */5 * mon", "04-26 05-31"),
        ("0 6 13 * +fri", "08-13 10-13"),
        ("0 6 * * 6-0", "03-13 03-14 03-20"),
        ("0 0 6 ? * 5 *", "03-11 03-18"),
        ("0 0 6 ? * L", "03-13 03-20"),
        ("0 0 6 * * 0", "03-14 03-21"),
        ("0 0 6 1 NOV-FEB/2 ?", "11-01 01-01 11-01"),
        ("cron(0 6 ? * 3#1 *)", "04-06 05-04"),
    ],
)
def test_days_of_a_cron_line(line, expected):
    assert days(read(line), len(expected.split())) == expected


@pytest.mark.parametrize(
    "text",
    [
        "`5 4 * * 1-3`",
        "“5 4 * * 1–3”",
        "５　４ ＊ ＊ １、２、３",
        "\ufeff5 4\u200b \\* \\* 1, 2, 3\r\n",
        "周一到周三4:05",
    ],
)
def test_a_pasted_line_equals_a_clean_one(text):
    assert {read(text, anchor=NOW + 999)} == {read("5 4 * * 1-3")}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("75 4 * * *", ["minute", "“75”", "0 to 59", "30 9 * * *"]),
        ("0 4 * smarch *", ["month", "“smarch”", "1 to 12"]),
        ("每天26点", ["hour", "“26”", "0 to 23", "18:30"]),
        ("0 22-2 * * *", ["22-23,0-2"]),
        ("0 22-6/2 * * *", ["22,0-6/2"]),
        ("0 21-6/2 * * *", ["21-23/2,1-5/2"]),
        ("0 0 6 ? * 2-4", ["0 0 6 ? * TUE-THU", "0 0 6 ? * MON-WED"]),
        ("0 0 6 ? * 6#3", ["SAT#3", "FRI#3"]),
        ("0 6 * * ? *", ["cron(0 6 * * ? *)"]),
        ("0 6 * * * /bin/backup", ["leave it out: 0 6 * * *"]),
        ("@reboot", ["cronbeat run"]),
        ("@dayly", ["Did you mean @daily?"]),
        ("0 6 31 2 *", ["never"]),
        ("2027-02-30T09:00", ["not a real date"]),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(text, parts):
    message = refusal(text)
    assert [part for part in parts if part not in message] == []


@pytest.mark.parametrize("tz", ["Mars/Olympus", "", "../etc", "Asia"])
def test_an_unknown_zone_is_refused(tz):
    assert "no time zone" in refusal("@daily", tz=tz)


@pytest.mark.parametrize(
    ("weekday", "expected"),
    [("1-2", "03-15 03-16"), ("5-7", "03-12 03-13 03-14"), ("1/3", "03-11 03-14 03-15")],
)
def test_an_importer_can_say_how_weekdays_are_numbered(weekday, expected):
    schedule = read(f"0 0 6 * * {weekday}", dialect="unix")
    assert days(schedule, len(expected.split())) == expected
    assert read(schedule.portable()) == schedule


@pytest.mark.parametrize(
    ("text", "job"),
    [
        ("After Sync.v2", "Sync.v2"),
        ("Sync之后", "Sync"),
        ("在 备份 完成后", "备份"),
        ("手动", None),
        ("Manual", None),
    ],
)
def test_schedules_with_no_times(text, job):
    schedule = read(text)
    assert schedule.follows == ((job,) if job else ())
    assert (schedule.next(NOW), schedule.between(0, NOW)) == (None, (0, None))
    assert read(schedule.portable()) == schedule


def test_an_imported_line_takes_either_day_even_beside_a_star():
    assert days(read(read("0 6 */10 * 1", dialect="unix").portable()), 3) == "03-11 03-15 03-21"


def test_a_one_off_runs_once():
    schedule = read("in 45 minutes")
    assert schedule.once
    assert schedule.upcoming(NOW, 2) == [NOW + 2700]
    assert schedule.between(NOW, NOW + 2700) == (1, NOW + 2700)
    assert schedule.shortest_gap(NOW) is None


def test_an_interval_keeps_its_start_and_its_fractions():
    schedule = read(interval_text(1.1, NOW + 100.25))
    runs = schedule.upcoming(NOW, 1000)
    assert runs == pytest.approx([NOW + 100.25 + 1.1 * n for n in range(1000)], abs=1e-4, rel=0)
    assert schedule.between(runs[3], runs[500]) == (497, runs[500])


def test_intervals_are_equal_only_in_step():
    assert read("every 7m") == read("rate(7 minutes)", anchor=NOW + 420) != read("every 7m", anchor=NOW + 60)


def test_a_year_of_seconds_is_counted():
    end = NOW + 365 * 86400
    assert read("every second", "Europe/Rome").between(NOW, end) == (365 * 86400, end)


@pytest.mark.parametrize(
    ("text", "gap"),
    [("0,59 0,23 * * *", 60), ("*/45 * * * * *", 15), ("0 9 * * 1,4", 3 * 86400), ("0 0 1,31 * *", 86400)],
)
def test_shortest_gap(text, gap):
    assert read(text).shortest_gap(NOW) == gap


@pytest.mark.parametrize(
    ("text", "own", "other", "line"),
    [
        ("0 9 * * *", "Asia/Kolkata", "UTC", "30 3 * * *"),
        ("0 2 * * 1-5", "Asia/Shanghai", "UTC", "0 18 * * 0-4"),
        ("0 2 1 * *", "Asia/Shanghai", "UTC", "0 18 L * *"),
        ("0 9 * * *", "Europe/Paris", "Europe/London", "0 8 * * *"),
        ("*/5 * * * *", "America/Denver", "UTC", "*/5 * * * *"),
        ("0 9 * * *", "America/Denver", "UTC", None),
        ("0 2,12 * * 1", "Asia/Shanghai", "UTC", None),
        ("工作日9点", "Asia/Shanghai", None, None),
        ("every 7m", "UTC", None, None),
    ],
)
def test_cron_line_in_another_zone(text, own, other, line):
    assert read(text, own).cron_line(other, NOW) == line


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("0 9 * * 1-5", []),
        ("*/15 * * * *", []),
        ("0 9 1 * 1", ["either_day"]),
        ("0 9 */2 * 1", ["uneven_days", "both_days"]),
        ("*/25 * * * *", ["uneven"]),
        ("* */6 * * 3", ["every_minute"]),
        ("0 9 30 * *", ["short_months"]),
        ("0 9 30 4 *", []),
        ("0 9 29 2 *", ["leap_day"]),
        ("0 9 * * 1#5", ["fifth"]),
        ("10 2 * * *", ["skipped_time"]),
        ("10 1 * * *", ["repeated_time"]),
        ("10 2 * * 1", []),
        ("*/10 1-2 * * *", ["lost_time", "doubled_time"]),
        ("cron(0 9 * * ? *)", ["aws_zone"]),
        ("每年腊月三十9点", ["short_lunar_months"]),
        ("friday 9am", ["only_once"]),
        ("every friday", ["no_time"]),
    ],
)
def test_warnings(text, codes):
    warnings = read(text, "America/Toronto").warnings(NOW)
    assert [warning["code"].removeprefix("schedule.") for warning in warnings] == codes
    assert all(Translator(lang, "UTC", NOW).of(warning) for warning in warnings for lang in ("en", "zh"))


def test_a_year_with_no_calendar_runs_on_a_guess_until_the_owner_gives_dates():
    december, new_year = at("2059-12-10T00:00+08:00"), at("2060-01-01T00:00+08:00")
    guessed = read("工作日9点", anchor=december)
    assert guessed.uses_workdays
    assert {"code": "schedule.no_calendar", "year": 2060} in guessed.warnings(december)
    assert days(guessed, 2, new_year) == "01-02 01-05"

    calendar = Calendar(workdays=frozenset([date(2060, 1, 4)]), holidays=frozenset([date(2060, 1, 2)]))
    told = read("工作日9点", anchor=december, calendar=calendar)
    assert (days(told, 2, new_year), told.warnings(new_year)) == ("01-04 01-05", [])
    assert told != guessed
    assert read("@daily", calendar=calendar) == read("@daily")


def test_the_calendar_libraries_are_not_imported_for_other_schedules():
    code = (
        "import sys; from scheduler.schedules import parse;"
        "parse('weekdays at 9', tz='UTC', anchor=0).warnings(0); "
        "sys.exit('holidays' in sys.modules or 'tyme4py' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_the_table_in_the_docs_is_true():
    page = (ROOT / "docs/schedules.md").read_text(encoding="utf-8")
    table = page.split("## Common schedules")[1].split("\n## ")[0]
    rows = re.findall(
        r"^\| `(.+?)` \| `(.+?)` \| (?:`(.+?)`|none) \| (.+?) \| (.+?) \|$", table, re.MULTILINE
    )
    assert len(rows) == table.count("\n| `") > 15
    for english, chinese, line, *sentences in rows:
        schedule = read(english)
        assert read(chinese) == schedule
        assert schedule.cron_line() == (line or None)
        assert [schedule.describe("en"), schedule.describe("zh")] == sentences


@pytest.mark.parametrize(
    "text",
    [
        *(
            "on new files",
            "On new file",
            "when new files arrive",
            "whenever a file lands",
            "on each new file",
        ),
        *(
            "有新文件时",
            "有新文件的时候",
            "每当有新文件时运行",
            "一有新文件就执行",
            "新文件到达时",
            "有新文件",
        ),
    ],
)
def test_on_new_files_has_no_times(text):
    schedule = parse(text, tz="UTC", anchor=NOW)
    assert (schedule.on_new_files, schedule.next(NOW), schedule.portable()) == (True, None, "on new files")
    assert schedule != parse("manual", tz="UTC", anchor=NOW)
    assert "新文件" in schedule.describe("zh") and "new files" in schedule.describe("en")
