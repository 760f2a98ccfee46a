"""Seeded searches: against a matcher that shares no code with the real one, and over junk."""

import cProfile
import random
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from bot.locales import Translator
from scheduler.reasons import Refusal
from scheduler.schedules import parse, reading_changed, with_time
from scheduler.schedules.parsing import MAX_LENGTH
from scheduler.schedules.vocabulary import WORDS
from tests.scheduler.schedules.test_phrases import CASES, NOW

# A zone, and a day on which its clocks change (or, for the last two, do not).
CHANGES = [
    ("America/Chicago", "2028-03-12"),
    ("America/Chicago", "2028-11-05"),
    ("Europe/Berlin", "2027-10-31"),
    ("Europe/Dublin", "2028-03-26"),
    ("America/Havana", "2027-03-14"),
    ("America/Havana", "2027-11-07"),
    ("America/Santiago", "2027-04-04"),
    ("Australia/Lord_Howe", "2027-10-03"),
    ("Australia/Lord_Howe", "2028-04-02"),
    ("Antarctica/Troll", "2027-03-28"),
    ("Pacific/Chatham", "2027-09-26"),
    ("Pacific/Apia", "2011-12-30"),
    ("Asia/Kathmandu", "2028-02-29"),
    ("Asia/Shanghai", "2027-12-31"),
]


@cache
def every_minute(tz, day):
    start = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()) - 2 * 86400
    minutes = range(start, start + 4 * 86400, 60)
    return [(at, datetime.fromtimestamp(at, ZoneInfo(tz)).replace(tzinfo=None)) for at in minutes]


def random_field(rng, low, high, stars, favourites):
    """A field's text, and the numbers that it stands for."""
    everything, step = range(low, high + 1), rng.randint(2, high // 2 + 1)
    if rng.random() < stars:
        return rng.choice([("*", set(everything)), (f"*/{step}", set(everything[::step]))])
    a, b = sorted(rng.choice([*favourites, rng.choice(everything)]) for _ in range(2))
    stepped = (f"{a}-{b}/{step}", set(range(a, b + 1, step)))
    return rng.choice([(str(a), {a}), (f"{a},{b}", {a, b}), (f"{a}-{b}", set(range(a, b + 1))), stepped])


def brute_force(fields, minutes):
    """Wake each minute and look at the clock, as cron does."""
    texts, (minute, hour, date, month, weekday) = zip(*fields, strict=True)
    star = [text.startswith("*") for text in texts]

    def matches(wall):
        if wall.minute not in minute or wall.hour not in hour or wall.month not in month:
            return False
        days = (wall.day in date, bool({wall.isoweekday(), wall.isoweekday() % 7} & weekday))
        return all(days) if star[2] or star[4] else any(days)

    due, latest, one = [], minutes[0][1], timedelta(minutes=1)
    for at, wall in minutes[1:]:
        hit = (star[0] or star[1]) and matches(wall)
        while not (star[0] or star[1]) and latest < wall:
            latest += one
            hit = hit or matches(latest)
        if hit:
            due.append(at)
    return due


@pytest.mark.slow
@pytest.mark.parametrize(("tz", "day"), CHANGES)
def test_cron_agrees_with_brute_force(tz, day):
    rng, minutes, compared = random.Random(tz + day), every_minute(tz, day), 0
    start, end = minutes[0][0], minutes[-1][0]
    for _ in range(40):
        fields = [
            random_field(rng, 0, 59, 0.3, [0, 30, 45]),
            random_field(rng, 0, 23, 0.3, [0, 1, 2, 3, 23]),
            random_field(rng, 1, 31, 0.7, [int(day[8:])]),
            ("*", set(range(1, 13)))
            if rng.random() < 0.8
            else random_field(rng, 1, 12, 0.3, [int(day[5:7])]),
            random_field(rng, 0, 7, 0.7, [0, 6, 7]),
        ]
        line, due = " ".join(text for text, _ in fields), brute_force(fields, minutes)
        try:
            schedule = parse(line, tz=tz, anchor=start)
        except Refusal as refusal:  # such as 31 February
            assert (refusal.code, due) == ("schedule.never", []), line
            continue
        compared += len(due)
        assert [at for at in schedule.upcoming(start, len(due) + 1) if at <= end] == due, line
        for _ in range(15):
            a, b = sorted(rng.choice(minutes)[0] + rng.choice([0, 0.5]) for _ in range(2))
            inside = [at for at in due if a < at <= b]
            assert schedule.between(a, b) == (len(inside), inside[-1] if inside else None), line
            assert not inside or schedule.next(a) == inside[0], line
    assert compared > 500


def test_plain_cron_lines_agree_with_cronsim():
    """In a zone whose clocks do not change, where cronsim follows Debian's cron exactly."""
    rng, start = random.Random(7), datetime.fromtimestamp(NOW, ZoneInfo("Asia/Shanghai"))
    limits = [(0, 59, 0.3, [0]), (0, 23, 0.3, [0]), (1, 28, 0.5, [1]), (1, 12, 0.6, [2]), (0, 7, 0.5, [0, 7])]
    for _ in range(300):
        # cronsim reads a step on a range of one number, 5-5/2, as running on to the end of the field.
        line = re.sub(r"\b(\d+)-\1/\d+", r"\1", " ".join(random_field(rng, *limit)[0] for limit in limits))
        expected = [due.timestamp() for due in islice(CronSim(line, start), 8)]
        assert parse(line, tz="Asia/Shanghai", anchor=NOW).upcoming(NOW, 8) == expected, line


def test_a_cron_line_for_another_zone_fires_at_the_same_instants():
    rng, found = random.Random(5), 0
    zones = ["UTC", "Asia/Kolkata", "Asia/Shanghai", "Europe/London", "Europe/Paris", "America/Denver"]
    for _ in range(400):
        fields = [
            random_field(rng, 0, 59, 0.3, [0, 30])[0],
            random_field(rng, 0, 23, 0.3, [0, 1, 2, 23])[0],
            rng.choice(["*", "*", "*", "1", "L", "2,15", "28", "29", "*/2", "LW"]),
            rng.choice(["*", "*", "*", "3", "1-6"]),
            rng.choice(["*", "*", "1-5", "0", "5L", "*/2"]),
        ]
        own, other = rng.choice(zones), rng.choice(zones)
        schedule = parse(" ".join(fields), tz=own, anchor=NOW)
        if line := schedule.cron_line(other, NOW):
            found += own != other
            twin = parse(line, tz=other, anchor=NOW)
            for start, end in pairwise(range(int(NOW), int(NOW) + 366 * 86400, 45 * 86400)):
                assert twin.between(start, end) == schedule.between(start, end), (fields, own, other, line)
    assert found > 30


def junk(rng):
    pieces = [
        *WORDS,
        *"0123456789*/,-?#LW@():.+ \0\ud800²٣",
        "99999999",
        "0",
        "12",
        "24",
        "2199",
        "31",
        "9:00",
    ]
    kind = rng.randrange(3)
    if kind == 0:
        return rng.choice(["", " "]).join(rng.choices(pieces, k=rng.randint(1, 6)))
    if kind == 1:
        fields = [
            "*",
            "*",
            "*",
            "?",
            "0",
            "1",
            "7",
            "31",
            "L",
            "LW",
            "5L",
            "2#5",
            "*/9",
            "9-2",
            "+1",
            "2199",
            "1,",
        ]
        return rng.choice(["{}", "{}", "cron({})"]).format(" ".join(rng.choices(fields, k=rng.randint(5, 7))))
    text, cut = rng.choice(CASES)[0], rng.randrange(30)
    extra = rng.choice([rng.choice(pieces), rng.choice(CASES)[0], "", "9999999"])
    return f"{text[:cut]} {extra} {text[cut + rng.randrange(3) :]}"


def survives(text):
    try:
        schedule = parse(text, tz="America/New_York", anchor=NOW)
    except Refusal as refusal:
        said, schedule = [refusal.reason], None
    else:
        said = schedule.warnings(NOW)
        reading_changed(text, schedule, None)
        with suppress(Refusal):
            with_time(schedule, "3am")
        assert schedule.describe("en") != schedule.describe("zh")
        schedule.cron_line("UTC"), schedule.shortest_gap(NOW)
        again = parse(schedule.portable(), tz="America/New_York", anchor=NOW - 1234567)
        assert again.upcoming(NOW, 5) == schedule.upcoming(NOW, 5), (text, schedule.portable())
    assert all(Translator(lang, "UTC", NOW).of(each) for each in said for lang in ("en", "zh"))
    return schedule is not None


@pytest.mark.slow
def test_any_text_is_read_or_refused():
    rng = random.Random(11)
    assert 300 < sum(survives(junk(rng)) for _ in range(4000)) < 3700


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "piece", ["1", "1,", "一", "周一", "每", "a", "1-", "*/", " ", "after ", "1h", "(", "9点到"]
)
def test_long_texts_do_not_hang_the_parser(piece):
    for text in (piece * (499 // len(piece)) + "x", piece * 100_000):
        assert not survives(text)


def calls_to_read(text):
    """Count the calls that reading a text makes, which unlike its time does not depend on the load."""
    profile = cProfile.Profile()
    with profile, suppress(Refusal):
        parse(text, tz="UTC", anchor=NOW)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_work_grows_no_faster_than_the_text():
    rng = random.Random(13)
    pieces = [
        "1,",
        "1st,",
        "mon,",
        "周一、",
        "1号,",
        "9点,",
        "9am,",
        "june 1,",
        "1h",
        "初一",
        "except mon ",
        "9-10,",
    ]
    pieces += [f"{rng.choice(list(WORDS))} {rng.choice(['', '1', ','])}" for _ in range(60)]
    for piece in pieces:
        for start, end in (
            ("", ""),
            ("every hour at ", " march"),
            ("每天9点,", "x"),
            ("", "除外"),
            ("", "9点 周一除外"),
        ):
            repeats = (MAX_LENGTH - len(start + end)) // len(piece)
            calls_to_read(start + piece + end)  # imports what it needs
            quarter, whole = (calls_to_read(start + piece * n + end) for n in (repeats // 4, repeats))
            assert whole < 6 * quarter + 5000, (start, piece, end)
