from datetime import date

import pytest

from scheduler.schedules import Calendar, fingerprint, parse, reading_changed
from tests.scheduler.schedules.test_phrases import NOW, TZ, read


@pytest.mark.parametrize(
    "text",
    [
        "second and fourth thursdays at 8am",
        "every 4 business days at 10am",
        "每4个工作日10点",
        "every 3rd month on the 12th at 7am",
        "every 10th minute",
        "daily at 8a",
        "每年九月初九早上7点",
        "every day in july at 8",
        "daily at 2045",
        "周一到周五，节假日除外，8点",
        "除了节假日每周二8点",
        "从7月开始每天8点",
        "between tuesday and friday at 8am",
        "每天晚上11点到7点每小时",
        "every hour from 2pm to 6",
        "every morning and evening at 7",
    ],
)
def test_a_wording_that_the_first_release_misread_is_reported(text):
    assert reading_changed(text, read(text), None)
    assert not reading_changed(text, read(text), fingerprint(read(text)))


@pytest.mark.parametrize(
    "text",
    [
        "0 9 * * 1-5",
        "@daily",
        "manual",
        "after sync",
        "rate(5 minutes)",
        "2030-01-01T09:00Z",
        "at 9 weekdays",
        "every 2 weeks on friday at 5pm",
        "first monday of every month at 10am",
        "every 30 minutes from 9am to 6pm",
        "每天下午2点到5点每小时",
        "每天晚上10点到早上6点每2小时",
        "每月1号和15号9点",
        "每天9点，周末除外",
        "从5月1日起每个工作日9点",
    ],
)
def test_a_wording_that_is_read_as_before_is_not(text):
    assert not reading_changed(text, read(text), None)


def test_a_fingerprint_follows_the_reading_and_not_the_words_or_the_calendar():
    stored = fingerprint(read("工作日9点"))
    calendar = Calendar(holidays=frozenset([date(2027, 3, 11)]))
    assert fingerprint(parse("workdays at 9am", tz=TZ, anchor=NOW, calendar=calendar)) == stored
    assert reading_changed("工作日9点", read("weekdays at 9am"), stored)
    assert not reading_changed("工作日9点", parse("工作日9点", tz="UTC", anchor=NOW), stored)


def test_fingerprints_that_are_already_stored_stay_valid():
    texts = ["0 9 1,15 * 1-5", "every 7 minutes", "tomorrow at 8am", "每两周的周五9点", "after sync"]
    assert [fingerprint(read(text)).split()[1] for text in texts] == [
        "d9bca226c482fcb8",
        "91b45b199716539d",
        "be1d41227792b12a",
        "d9c987f01c2c503a",
        "c00701f843c56f86",
    ]
