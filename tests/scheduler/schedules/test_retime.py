import pytest

from scheduler.reasons import Refusal
from scheduler.schedules import with_time
from tests.scheduler.schedules.test_phrases import NOW, read


@pytest.mark.parametrize(
    ("old", "time", "meant"),
    [
        ("每天凌晨4点", "三点", "0 3 * * *"),
        ("0 18 * * 1-5", "15:30", "30 15 * * 1-5"),
        ("monthly on the 1st at 9am", "3am", "0 3 1 * *"),
        ("0 9 13 * 5", "at 10 and 16:00", "0 10,16 13 * 5"),
        ("工作日9点", "八点半", "工作日8:30"),
        ("每晚10点", "3am", "0 3 * * *"),
        ("nightly at 11", "9am", "0 9 * * *"),
        ("every morning on weekdays at 7", "8pm", "0 20 * * 1-5"),
        ("每周一9点", "十点", "0 10 * * 1"),
        ("每周五晚上12点", "晚上11点", "0 23 * * 5"),
        ("每周五22点", "晚上12点", "0 0 * * 6"),
        ("every 3 days at 9am", "6pm", "every 3 days at 6pm starting tomorrow"),
        ("每3个工作日18点", "早上9点", "每3个工作日9点，从今天起"),
        ("每年农历八月十五20点", "21:00", "每年中秋节21点"),
        ("daily at 9 except the 1st", "10", "每天10点，1号除外"),
        ("every friday", "5pm", "0 17 * * 5"),
        ("weekly", "5pm", "0 17 * * 0"),
        ("daily at 3am UTC", "4am", "0 12 * * *"),
        ("明天下午3点", "晚上8点", "2027-03-11 20:00"),
    ],
)
def test_a_time_alone_keeps_the_days(old, time, meant):
    assert read(with_time(read(old), time)).upcoming(NOW, 20) == read(meant).upcoming(NOW, 20)


@pytest.mark.parametrize(
    "text", ["每天3点", "tomorrow 3am", "0 3 * * *", "in 3 hours", "manual", "", "9点到10点"]
)
def test_anything_but_a_time_is_left_to_the_parser(text):
    assert with_time(read("@daily"), text) is None


@pytest.mark.parametrize(
    ("old", "time", "code"),
    [
        ("每天18点", "七点", "which_half"),
        ("每天9点", "三点", "which_half"),
        ("每天15点", "3:30", "which_half"),
        ("every 5 minutes", "3am", "no_days_to_keep"),
        ("every 7 minutes", "3am", "no_days_to_keep"),
        ("manual", "3am", "no_days_to_keep"),
    ],
)
def test_a_time_that_cannot_be_placed_is_refused(old, time, code):
    with pytest.raises(Refusal) as refusal:
        with_time(read(old), time)
    assert refusal.value.code == f"schedule.{code}"


def test_the_owners_words_are_kept():
    assert with_time(read("每个工作日早上9点，除了周五"), "下午3点") == "每个工作日下午3点,除了周五"
