"""Phrases are generated from meanings, in both languages, and each has to run when its meaning says.

A meaning is a test on dates and a list of times. It shares no code with the parser.
"""

import random
from calendar import monthrange
from collections.abc import Callable
from datetime import date, datetime, timedelta
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

import holidays
import pytest

from scheduler.reasons import Refusal
from tests.scheduler.schedules.test_phrases import NOW, TZ, read

TODAY = datetime.fromtimestamp(NOW, ZoneInfo(TZ)).date()
HORIZON = [TODAY + timedelta(n) for n in range(400)]
CHINA = holidays.country_holidays("CN", years=[2027, 2028])
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = [date(2000, n, 1).strftime("%B") for n in range(1, 13)]
ORDINALS = ["first", "second", "third", "fourth"]


class Part(NamedTuple):
    """Ways to say something in English and in Chinese, and what it means."""

    en: list[str]
    zh: list[str]
    means: Callable | list[int]


def numeral(n):
    tens, ones = divmod(n, 10)
    return ["", "十", "二十", "三十", "四十", "五十"][tens] + ("", *"一二三四五六七八九")[ones]


def nth(n):
    return f"{n}{'th' if 10 < n < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"


def listed(words, link=" and ", comma=", "):
    words = list(words)
    return words[0] if len(words) == 1 else comma.join(words[:-1]) + link + words[-1]


def zh_weekday(n):
    return "周" + "一二三四五六日"[n]


def is_last(day):
    return day.day == monthrange(day.year, day.month)[1]


def some_days(rng):
    """Days that repeat by a test of each date alone."""
    weekdays = sorted(rng.sample(range(7), rng.randint(1, 3)))
    dates = sorted(rng.sample(range(1, 29), rng.randint(1, 3)))
    weeks = sorted(rng.sample(range(1, 5), rng.randint(1, 2)))
    a, b = sorted(rng.sample(range(7), 2))
    month, names = rng.randint(1, 12), [WEEKDAYS[n] for n in weekdays]
    return [
        Part(["daily", "every day", "each day"], ["每天", "每日"], lambda d: True),
        Part(
            [f"every {listed(names)}", f"on {listed(name + 's' for name in names)}"],
            [
                "每" + listed(map(zh_weekday, weekdays), "和", "、"),
                "每周" + "".join(zh_weekday(n)[1] for n in weekdays),
            ],
            lambda d: d.weekday() in weekdays,
        ),
        Part(
            [f"every {WEEKDAYS[a]} to {WEEKDAYS[b]}", f"{WEEKDAYS[a]}s through {WEEKDAYS[b]}s"],
            [f"每{zh_weekday(a)}到{zh_weekday(b)}", f"{zh_weekday(a)}至{zh_weekday(b)}每天"],
            lambda d: a <= d.weekday() <= b,
        ),
        Part(["workdays", "every business day"], ["工作日", "每个工作日"], CHINA.is_working_day),
        Part(
            ["every trading day", "on trading days"],
            ["交易日", "每个交易日"],
            lambda d: d.weekday() < 5 and d not in CHINA,
        ),
        Part(
            [
                f"monthly on the {listed(map(nth, dates))}",
                f"on {listed(map(str, dates))} of every month",
                f"every month on day {listed(map(str, dates))}",
            ],
            [f"每月{'、'.join(map(str, dates))}号", "每个月的" + "和".join(numeral(n) + "日" for n in dates)],
            lambda d: d.day in dates,
        ),
        Part(["on the last day of every month"], ["每月最后一日", "每月月底"], is_last),
        Part(
            [
                f"{listed(ORDINALS[n - 1] for n in weeks)} {WEEKDAYS[a]}s",
                f"the {listed(map(nth, weeks))} {WEEKDAYS[a]} of each month",
            ],
            [f"每月第{'、'.join(map(str, weeks))}个{zh_weekday(a)}"],
            lambda d: d.weekday() == a and (d.day + 6) // 7 in weeks,
        ),
        Part(
            [
                f"every year on {MONTHS[month - 1]} {listed(map(str, dates))}",
                f"every year on {listed(map(str, dates))} {MONTHS[month - 1]}",
            ],
            [f"每年{month}月{'、'.join(map(str, dates))}日"],
            lambda d: d.month == month and d.day in dates,
        ),
        Part([f"every day in {MONTHS[month - 1]}"], [f"{month}月每天"], lambda d: d.month == month),
    ]


def some_times(rng):
    hours = sorted(rng.sample(range(1, 24), rng.randint(1, 3)))
    minute = rng.choice([0, 0, 15, 30, 45])
    past = f":{minute:02}" if minute else ""
    clocks = [f"{hour:02}:{minute:02}" for hour in hours]
    suffixed = [f"{hour % 12 or 12}{past}{'am' if hour < 12 else 'pm'}" for hour in hours]
    parts = ["凌晨"] * 6 + ["上午"] * 6 + ["中午"] + ["下午"] * 5 + ["晚上"] * 6
    said = {0: "", 15: "一刻", 30: "半", 45: "45分"}[minute]
    return Part(
        [
            f"at {listed(clocks)}",
            f"at {listed(suffixed)}",
            f"at {listed(each[:-1] for each in suffixed)}",
            f"at {listed(f'{hour}{past}' for hour in hours)}",
        ],
        [
            "和".join(clocks),
            "、".join(f"{hour}点{said}" for hour in hours),
            "和".join(f"{parts[hour]}{numeral(hour % 12 or 12)}点{said}" for hour in hours),
        ],
        [hour * 60 + minute for hour in hours],
    )


def some_window(rng):
    start, end, step = rng.randint(6, 11), rng.randint(13, 23), rng.choice([20, 30, 45, 120])
    return Part(
        [
            f"every {step} minutes from {start}am to {end - 12}pm",
            f"between {start}:00 and {end}:00 every {step}m",
        ],
        [f"{start}点到{end}点每{step}分钟", f"{start}点和{end}点之间，{step}分钟一次"],
        list(range(start * 60, end * 60 + 1, step)),
    )


def some_exception(rng):
    weekday, day, month = rng.randrange(7), rng.randint(1, 28), rng.randint(1, 12)
    en, zh, excepts = rng.choice(
        [
            (f"{WEEKDAYS[weekday]}s", zh_weekday(weekday), lambda d: d.weekday() == weekday),
            ("sat and sun", "周六、周日", lambda d: d.weekday() > 4),
            (f"the {nth(day)}", f"{day}号", lambda d: d.day == day),
            (f"in {MONTHS[month - 1]}", f"{month}月", lambda d: d.month == month),
            (f"{MONTHS[month - 1]} {day}", f"{month}月{day}日", lambda d: (d.month, d.day) == (month, day)),
            ("tomorrow", "明天", lambda d: d == TODAY + timedelta(1)),
        ]
    )
    return Part([f"except {en}"], [f"除了{zh}", f"{zh}除外", f"除{zh}以外"], lambda d: not excepts(d))


def some_bound(rng):
    day, month = TODAY + timedelta(rng.randint(1, 200)), rng.randint(4, 12)
    en, zh = f"{MONTHS[day.month - 1]} {day.day}", f"{day.month}月{day.day}日"
    return rng.choice(
        [
            Part([f"starting {en}", f"from {day}"], [f"从{zh}起", f"{zh}开始"], lambda d: d >= day),
            Part([f"until {en}", f"until {day}"], [f"直到{zh}", f"到{zh}为止"], lambda d: d <= day),
            Part(
                [f"starting {MONTHS[month - 1]}"], [f"从{month}月开始"], lambda d: d >= date(2027, month, 1)
            ),
            Part(["starting next month"], ["下个月开始"], lambda d: d >= date(2027, 4, 1)),
        ]
    )


def runs(days, minutes):
    for day in days:
        midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(TZ)).timestamp()
        yield from (midnight + minute * 60 for minute in minutes if midnight + minute * 60 > NOW)


def spoken(rng, parts, language, comma=False):
    words = [rng.choice(getattr(part, language)) for part in parts]
    if language == "en":
        return (", " if comma else " ").join(words)
    return ("，" if comma else " ").join(words)


def generate(rng, language, shuffle):
    """Return a phrase, and the runs that it means within the horizon (at most 60)."""
    days = rng.choice(some_days(rng))
    times = some_times(rng) if rng.random() < 0.75 else some_window(rng)
    more = [make(rng) for make in (some_bound, some_exception) if rng.random() < 0.3]
    parts = [days, times, *more]
    if shuffle:
        rng.shuffle(parts)
    wanted = (day for day in HORIZON if all(part.means(day) for part in (days, *more)))
    return spoken(rng, parts, language, comma=rng.random() < 0.5), list(islice(runs(wanted, times.means), 60))


def found_runs(text, count):
    end = datetime.combine(HORIZON[-1] + timedelta(1), datetime.min.time(), ZoneInfo(TZ)).timestamp()
    return [due for due in read(text).upcoming(NOW, count) if due < end]


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(("shuffle", "least_read"), [(False, 0.97), (True, 0.85)])
def test_a_phrase_runs_when_it_means_or_is_refused(language, shuffle, least_read):
    rng, misread, refused, tried = random.Random(f"{language}{shuffle}"), [], [], 0
    while tried < 400:
        text, meant = generate(rng, language, shuffle)
        if not meant:
            continue
        tried += 1
        try:
            if found_runs(text, 60) != meant:
                misread.append(text)
        except Refusal as refusal:
            refused.append((text, refusal.code))
    assert misread == []
    assert len(refused) <= tried * (1 - least_read), refused


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_count_of_days_is_never_an_hour_or_a_date(language):
    rng = random.Random(language)
    for _ in range(100):
        n, weekday, day = rng.randint(2, 9), rng.randrange(7), rng.randint(1, 28)
        name, zh_name = WEEKDAYS[weekday], zh_weekday(weekday)
        days = rng.choice(
            [
                Part([f"every {n} days", f"every {nth(n)} day"], [f"每{numeral(n)}天"], lambda d: True),
                Part([f"every {n} business days"], [f"每{n}个工作日"], CHINA.is_working_day),
                Part(
                    [f"every {n} {name}s", f"every {nth(n)} week on {name}"],
                    [f"每{n}周的{zh_name}", f"每{n}个{zh_name}"],
                    lambda d, weekday=weekday: d.weekday() == weekday,
                ),
                Part(
                    [f"every {nth(n)} month on the {nth(day)}", f"the {nth(day)} of every {n} months"],
                    [f"每{n}个月的{day}号"],
                    lambda d, day=day: d.day == day,
                ),
            ]
        )
        times = some_times(rng)
        due_days = [each for each in HORIZON if days.means(each) and any(runs([each], times.means))]
        text = spoken(rng, [days, times], language)
        assert found_runs(text, 20) == list(islice(runs(due_days[::n], times.means), 20)), text


@pytest.mark.slow
def test_a_stray_number_never_becomes_another_run():
    rng = random.Random(3)
    for _ in range(300):
        words = generate(rng, rng.choice(["en", "zh"]), shuffle=False)[0].split()
        words.insert(rng.randint(0, len(words)), "7")
        text = " ".join(words)
        without_it = " ".join(word for word in words if word != "7")
        try:
            schedule, clean = read(text), read(without_it)
        except Refusal:
            continue
        gained = set(schedule.rule.times.minutes) - set(clean.rule.times.minutes)
        assert 7 * 60 not in gained or any(lead in text for lead in ("at 7", ", 7", "and 7", "between 7")), (
            text
        )
