"""A rule as a Chinese sentence."""

from collections.abc import Iterable, Sequence
from datetime import date

from scheduler.schedules.days import DateRange, Days, Pick
from scheduler.schedules.describe import KINDS, English, clock, length
from scheduler.schedules.lunar import LunarDate
from scheduler.schedules.rules import Pattern

_UNITS = {
    "day": "天",
    "week": "周",
    "month": "个月",
    "year": "年",
    "hour": "小时",
    "minute": "分钟",
    "second": "秒",
}
_ZH_WEEKDAYS = [f"周{numeral}" for numeral in "一二三四五六日"]
_LUNAR_MONTHS = ["每月", *(f"{name}月" for name in "正二三四五六七八九十冬腊")]
_LUNAR_DAYS = {
    -1: "最后一天",
    10: "初十",
    20: "二十",
    30: "三十",
    **{
        tens + ones: prefix + numeral
        for tens, prefix in ((0, "初"), (10, "十"), (20, "廿"))
        for ones, numeral in enumerate("一二三四五六七八九", 1)
    },
}


class Chinese(English):
    to = "至"
    on_new_files = "来源文件夹有新文件时执行"

    def join(self, words: Sequence[str]) -> str:
        if len(words) < 2:
            return "".join(words)
        return f"{'、'.join(words[:-1])}和{words[-1]}"

    def triggered(self, follows: Sequence[str]) -> str:
        if len(follows) > 1:
            return f"每次 {'、'.join(follows)} 都结束后执行"
        return f"每次 {follows[0]} 结束后执行" if follows else "不定时，只在手动运行或 webhook 触发时执行"

    def once(self, moment: str, weekday: int) -> str:
        return f"{moment.replace(' ', f'（{_ZH_WEEKDAYS[weekday]}）')} 执行一次"

    def interval(self, seconds: float, start: str) -> str:
        return f"从 {start} 起，按实际经过的时间{self.every(seconds)}一次"

    def every(self, seconds: float) -> str:
        n, unit = length(seconds)
        return f"每{'' if n == '1' else n}{_UNITS[unit]}"

    def past(self, every: str, minutes: list[int]) -> str:
        return f"{every}的第{self.join([str(m) for m in minutes])}分"

    def windows(self, every: str, windows: list[tuple[int, int]]) -> str:
        return f" {'、'.join(f'{clock(a)} 至 {clock(b)}' for a, b in windows)} {every}"

    def at(self, clocks: list[str]) -> str:
        return " " + self.join(clocks).replace("和", " 和 ")

    def fields(self, hours: list[int], minutes: list[int], seconds: Sequence[int]) -> str:
        parts = ["每小时" if len(hours) == 24 else f"{self.join(self.spans(hours))}点"]
        parts.append("每分钟" if len(minutes) == 60 else f"第{self.join(self.spans(minutes))}分")
        if seconds != (0,):
            parts.append("每一秒" if len(seconds) == 60 else f"第{self.join(self.spans(seconds))}秒")
        return "的".join(parts).removeprefix("每小时的" if len(minutes) == 60 else "")

    def pattern(self, pattern: Pattern) -> str:
        days, (times, is_step) = pattern.days, self.times(pattern)
        first, last = self.start(pattern), days.last
        which = self.days(days)
        if exceptions := self.exceptions(days):
            which += f"（{exceptions}除外）"
        if first and first == last and which == "每天":
            which, first, last = f"{first} ", None, None
        elif times.startswith("每"):
            which = "" if which == "每天" else f"{which}，"
        text = f"{which}{times}".replace("  ", " ").replace("） ", "）")
        if is_step and not times.endswith("分") and "第" not in times:
            text += "一次"
        text = f"{self.years(days)}年，{text.removeprefix('每年')}" if days.years else text
        return (f"从 {first} 起，" if first else "") + text + (f"，到 {last} 为止" if last else "")

    def exceptions(self, days: Days) -> str:
        words = []
        if uncounted := self.uncounted(days.without):
            words.append(uncounted.lstrip("个"))
        if counted := self.counted(days.without):
            words.append(f"每月{counted}")
        return self.join(words + [self.date_range(skipped) for skipped in sorted(days.skipped)])

    def date_range(self, dates: DateRange) -> str:
        if dates.is_whole_month:
            return f"{dates.first[1]}月"
        first, last = (
            str(date(year, month, day)) if year else f"{month}月{day}日" for year, month, day in dates
        )
        return first if first == last else f"{first}至{last}"

    def lunar(self, dates: frozenset[LunarDate]) -> str:
        every_year = "每年" if all(month for month, _ in dates) else ""
        return f"{every_year}农历" + self.join(
            [_LUNAR_MONTHS[month] + _LUNAR_DAYS[day] for month, day in sorted(dates)]
        )

    def days(self, days: Days) -> str:
        cycle = days.cycle
        months = self.join(self.spans(days.months, [f"{n}月" for n in range(13)]))
        counted, uncounted = self.counted(days.dates | days.weekdays), self.uncounted(days.weekdays)
        condition = f"（须是{uncounted.lstrip('个')}）" if uncounted else ""
        if days.stride > 1:
            return f"每{days.stride}{KINDS['weekday'][1] if len(days.weekdays) > 1 else uncounted}"
        if days.lunar:
            return self.lunar(days.lunar) + condition
        if days.dates and any(pick.nth for pick in days.weekdays) and not days.either:
            counted = f"{self.counted(days.dates)}（须是{self.counted(days.weekdays)}）"
        each = f"每{uncounted}" if uncounted else "每天"
        if not counted:
            text = uncounted.lstrip("个") if cycle else each
            if months:
                text = f"每年{months}的{text}"
        elif months:
            text = f"每年{months}的{counted}" if len(days.months) > 1 else f"每年{months}{counted}"
        else:
            text = counted if cycle else f"每月{counted}"
        if counted and uncounted:
            also = f"，以及当月{each}" if months else f"，以及{each}"
            text += also if days.either or not days.dates else condition
        if not cycle:
            return text
        period = f"每{cycle.every}{_UNITS[cycle.unit]}"
        return f"{period}的{text.removeprefix('每年')}" if text else period

    def uncounted(self, picks: Iterable[Pick]) -> str:
        return self.join(self.named(picks, _ZH_WEEKDAYS, 1)).replace("和个", "和")

    def counted(self, picks: frozenset[Pick]) -> str:
        dates = self.spans(
            (p.nth for p in picks if p.kind == "day" and p.nth > 0), [f"{n}日" for n in range(32)]
        )
        for kind, n in sorted(picks, key=lambda pick: (pick.nth < 0, pick.nth, pick.kind)):
            if kind == "near":
                dates.append(f"离{n}日最近的那{KINDS['weekday'][1]}")
            elif n < 0 or (n and kind != "day"):
                nth = "一二三四五"[abs(n) - 1] if abs(n) <= 5 else abs(n)
                prefix = "倒数第" if n < 0 else "第"
                dates.append(f"{'最后' if n == -1 else prefix}{nth}{KINDS[kind][1]}")
        return self.join(dates)
