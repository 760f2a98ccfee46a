import pytest

from scheduler import fields as f
from tests.refusals import refusal


@pytest.mark.parametrize(
    ("reader", "written", "value"),
    [
        (f.duration, "500ms", 0.5),
        (f.duration, "1h30m", 5400),
        (f.duration, "1.5 Hours", 5400),
        (f.duration, "３０分钟", 1800),
        (f.duration, 0, 0),
        (f.size, "10 MB", 10 << 20),
        (f.flag, "是", True),
        (f.flag, False, False),
        (f.whole(1), "５０", 50),
        (f.zone, "asia/shanghai", "Asia/Shanghai"),
        (f.several(f.duration), "1m，5m 15m", (60, 300, 900)),
        (f.several(f.whole(1)), "none", ()),
        (f.urls, "bark://a/k,ntfy://b/t  json://c", ("bark://a/k", "ntfy://b/t", "json://c")),
        (f.urls, "mailto://h?to=a@x.cn,b@x.cn, ${HOOK}，", ("mailto://h?to=a@x.cn,b@x.cn", "${HOOK}")),
    ],
)
def test_values_as_people_write_them(reader, written, value):
    assert reader(written) == value


@pytest.mark.parametrize(
    ("reader", "written", "says"),
    [
        (f.duration, 30, "with a unit"),
        (f.duration, "-5m", "with a unit"),
        (f.duration, "99999d", "with a unit"),
        (f.positive_duration, "0s", "with a unit"),
        (f.whole(1, 9), True, "from 1 to 9"),
        (f.zone, "Asia/Shangai", "Did you mean Asia/Shanghai?"),
        (f.zone, "../../etc/passwd", "not a time zone"),
        (f.zone, "Asia", "not a time zone"),
        (f.zone, "Asia/Beijing", "Did you mean Asia/Shanghai?"),
        (f.zone, "UTC+8", "Did you mean Asia/Shanghai?"),
        (f.pattern, "(", "not a regular expression"),
        (f.urls, "bark://a/k example.com/x", "Entry 2"),
    ],
)
def test_a_bad_value_is_told_what_is_wanted(reader, written, says):
    assert says in refusal(reader, written)


def test_durations_in_chinese_numerals():
    typed = ["两小时", "半小时", "半个小时", "一个半小时", "一小时二十分钟", "十五秒"]
    assert [f.duration(each) for each in typed] == [7200, 1800, 1800, 5400, 4800, 15]
