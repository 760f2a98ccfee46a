from datetime import date

import pytest

from scheduler.reasons import Refusal
from scheduler.schedules.past_days import read_day, read_days

WEDNESDAY = date(2027, 3, 10)
CASES = {
    "2027-03-09": "昨天|Yesterday|2027-03-09|2027/3/9|20270309|3月9日|三月九号"
    "|March 9|9 march|03-09|周二|9号",
    "2027-03-07": "3 days ago|三天前|大前天|last sunday|上周日",
    "2027-02-15": "15号|上月15号|the 15th",
    "2026-12-25": "25/12|12月25日|dec 25 2026",
    "2027-03-12": "3月12日|后天",
    "2027-03-01 2027-03-05": "2027-03-01 2027-03-05|2027-03-01..2027-03-05|从3月1日到5日|3月1日-3月5日"
    "|March 1 March 5|from march 1 to 5|上周一到周五|上周一 上周五|１号至５号",
    "2027-03-01 2027-03-07": "上周|last week",
    "2027-03-08 2027-03-14": "这周|this week",
    "2027-03-08 2027-03-10": "since monday|周一以来|前天 今天",
    "2027-03-03 2027-03-09": "最近7天|the last 7 days|过去一周",
    "2027-02-01 2027-02-28": "上个月|last month|2月|february|2027-02|2027年2月",
    "2026-12-30 2027-01-02": "12月30日到1月2日|去年12月30日 1月2日|dec 30 2026 to jan 2",
    "2025-03-01 2025-03-05": "2025年3月1日到3月5日",
}


@pytest.mark.parametrize(
    ("text", "days"), [(text, days) for days, texts in CASES.items() for text in texts.split("|")]
)
def test_days_as_people_type_them(text, days):
    assert tuple(map(str, read_days(text, WEDNESDAY))) == (days[:10], days[-10:])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("3/1", "which_date"),
        ("Feb 30", "which_days"),
        ("2027-02-30", "which_days"),
        ("7", "which_days"),
        ("农历三月一号", "which_days"),
        ("99999999 days ago", "which_days"),
        ("yesterday 3pm", "which_days"),
        ("3月5日 3月1日", "days_reversed"),
        ("last week", "one_day"),
    ],
)
def test_unclear_days_are_refused(text, code):
    with pytest.raises(Refusal, match=f"schedule.{code}"):
        read_day(text, WEDNESDAY)
