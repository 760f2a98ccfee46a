"""Finds the words of time in a sentence. What they mean is left to the schedule grammar."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.sentences.model import Scene
from scheduler.reasons import Refusal
from scheduler.schedules import Schedule, parse
from scheduler.schedules.zones import local

_ZH = r"(?:[0-9]{1,4}(?:\.[0-9])?|[零〇一二两俩仨三四五六七八九十百]{1,5})"
_MINUTE = "(?:[0-5][0-9]|[二三四五]?十[一二三四五六七八九]?|零[一二三四五六七八九])"
_WEEK = "(?:周|星期|礼拜)"
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_HOUR = f"(?:[0-9]{{1,2}}|ten|eleven|twelve|{_ONES})"
_TENS = f"(?:(?:twenty|thirty|forty|fifty|sixty|ninety)(?:[- ](?:{_ONES}))?|fifteen)"
_TEENS = "ten|eleven|twelve|(?:thir|four|six|seven|eigh|nine)teen"
_EN = rf"(?:[0-9]{{1,4}}(?:\.[0-9]+)?|{_TENS}|{_TEENS}|{_ONES})"
_UNIT = "(?:seconds?|secs?|minutes?|mins?|hours?|hrs?|days?|weeks?|months?)"
_HALF = r" ?[ap]\.?m(?![a-z])"
_DAY_NAME = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_WEEKDAY = f"(?:{_DAY_NAME}|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember|t)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
)
_NTH = "[0-9]{1,2}(?:st|nd|rd|th)"
_FILES_ZH = "新的?(?:文件|素材|视频)"
_NEW_FILES_ZH = f"(?:有|来了?|出现|发现|收到){_FILES_ZH}|{_FILES_ZH}一?(?:到达|出现|进来|到了?|来了?)"
_NEW_FILES = (
    f"(?:每当|每次|当|一旦|只要|一)?(?:{_NEW_FILES_ZH})(?:进来)?了?(?:时就?|的时候就?|就)"
    f"|(?:每当|每次|一旦|只要|一)(?:{_NEW_FILES_ZH})"
    "|(?:on|upon) (?:(?:a|any|each|every) )?new files?"
    "|(?:whenever|when|as soon as|every time|each time) (?:there (?:is a|are|'s a) new files?|(?:(?:a|any) )?"
    "(?:new )?files? (?:arrives?|appears?|lands?|comes? in|shows? up|(?:is|are) (?:added|dropped)))"
)

# The forms of each kind of piece. To teach a new form, add it to its kind.
_FORMS = {
    "cron": [r"(?:[0-9*][0-9*/,-]* ){2}(?:[0-9*?l][0-9*/,-]* ){2}[0-9a-z*?][0-9a-z*/,#-]*"],
    "clock": [
        f"{_ZH} ?(?:点钟?|时(?![间候]))(?:半|整|[一三]刻|{_ZH}分|{_MINUTE}(?![个号次楼]))?",
        f"[0-9]{{1,2}}[:.][0-9]{{2}}{_HALF}",
        "[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?",
        f"(?:half past |(?:a )?quarter (?:past|to) ){_HOUR}(?:{_HALF})?",
        f"{_HOUR}(?: {_TENS})?(?:{_HALF}| o'?clock)",
        rf"(?:(?<=\bat )|(?<=\bto )|(?<=until )){_HOUR}(?: {_TENS})?\b(?![:.]?[0-9]| ?(?:{_UNIT}|times))",
        "noon|midnight",
    ],
    "length": [
        f"(?:{_ZH} ?个?半?|半个?)(?:小时|钟头|(?<=[个半])钟|分钟|秒钟?|天|周(?![一二三四五六日])|星期|礼拜)",
        f"{_ZH}个月|半个月|一刻钟|{_ZH}分(?=后)",
        "half an? (?:hour|day)|(?:a )?half hour",
        f"(?:{_EN}|an?|a couple(?: of)?)(?: and a half)? ?{_UNIT}(?: and a half)?",
        r"(?:[0-9]{1,4}(?:\.[0-9])?[smhdw]){1,4}",
    ],
    "every": [
        f"每隔?个?(?:半?小时|分钟|[天日月年]|季度|{_WEEK}(?![一二三四五六日天末1-7]))?|天天|隔天|隔周",
        "每个?整点",
        "everyday|daily|hourly|nightly|weekly|monthly|yearly",
        f"(?:every|each)(?: other)?(?: {_UNIT}| year| quarter)?",
        "(?:once|twice) (?:an?|per) (?:hour|day|week|month)",
        _NEW_FILES,
    ],
    "days": [
        "(?:法定)?(?:工作日|节假日)|上班日|休息日|周末",
        f"(?:week|work ?|working |business )days?|weekends?|{_DAY_NAME}s",
        f"{_WEEKDAY}-{_WEEKDAY}",
    ],
    "day": [
        "[今明后][天日]|大后天|[今明]儿个?|[今明](?=[早晚夜])",
        f"(?:下下|[下这本])?个?{_WEEK}(?:[一二三四五六日天](?!点)|[1-7])"
        "(?:[、和到至]?[一二三四五六日](?![点十次]))*",
        f"[下这本]个?(?:{_WEEK}末?|月)|月[底初末]|第{_ZH}[个天]|最后一[个天]",
        f"(?:{_ZH}年)?(?:{_ZH}月)?{_ZH}[号日](?!报)",
        "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}",
        "(?:the )?day after tomorrow|todays?|tomorrows|tmrw?|tomm?orr?ow",
        "(?:the )?rest of (?:the day|today|the week)",
        f"(?:(?:next|this) )?{_WEEKDAY}|(?:next|this) (?:weekend|week|month)|(?<=for )the day",
        f"{_MONTH} (?:{_NTH}|[0-9]{{1,2}})(?:,? 20[0-9]{{2}})?|(?:{_NTH}|[0-9]{{1,2}})(?: of)? {_MONTH}",
        f"(?:{_NTH}|first|second|third|fourth|last) (?:{_WEEKDAY}|(?:work|business )?day)(?: of the month)?",
        f"{_NTH}(?: of the month)?",
    ],
    "part": [
        "凌晨|早上|早晨|清晨|一早|上午|中午|下午|傍晚|晚上|夜里|夜间|半夜|深夜",
        "(?<=[今明每])[早晚夜]|[早晚](?=[0-9一二两三四五六七八九十]{1,3}[点:])",
        "tonights?|tonite|(?:this )?(?:morning|afternoon|evening)|night",
    ],
    "gone": [
        f"昨[天日晚夜儿]|前天|上个?(?:{_WEEK}[一二三四五六日天]?|月)|过去",
        "yesterdays?|last nights?|overnight|last (?:week|month)",
    ],
}
PIECES = [
    (kind, re.compile(f"(?:{form})(?!(?<=[a-z])[a-z])")) for kind, forms in _FORMS.items() for form in forms
]
# What may stand between two pieces of one time.
JOINT = re.compile(r"(?:[ ,、的和到至~&-]|'s|\b(?:at|on|the|of|in|and|to|from|through|thru|between)\b){0,8}")
_SLANG = {
    "个钟": "个钟头",
    "钟头头": "钟头",
    "每个整点": "每小时",
    "每整点": "每小时",
    "俩": "两个",
    "仨": "三个",
    "两个个": "两个",
    "儿个": "天",
    "儿": "天",
    **dict.fromkeys(("tmrw", "tommorow", "tommorrow", "tomorow", "tomorrows"), "tomorrow"),
    **dict.fromkeys(("tonite", "tonights"), "tonight"),
    "todays": "today",
    "a couple of": "2",
    "a couple": "2",
    "a half hour": "half an hour",
    "of the month": "of every month",
    "'s": "",
}
_PART_HOURS = (
    ("凌晨|半夜|深夜", 0, 7),
    ("早|上午|清晨|morning", 0, 12),
    ("中午", 11, 14),
    ("下午|afternoon", 12, 18),
    ("晚|夜|night|evening", 17, 32),  # a night's jobs run into the next morning
)


class Piece(NamedTuple):
    """One part of a time, such as its day or its hour."""

    kind: str  # of `PIECES`, or `joint`, or `delay` for the 后 or "in" of a length
    text: str


@dataclass(frozen=True)
class When:
    """The words of one time, such as 明天下午三点."""

    pieces: tuple[Piece, ...] = ()

    def __add__(self, other: "When") -> "When":
        return When((*self.pieces, Piece("joint", " "), *other.pieces))

    def has(self, *kinds: str) -> bool:
        return any(piece.kind in kinds for piece in self.pieces)

    def texts(self, *kinds: str) -> list[str]:
        return [piece.text for piece in self.pieces if piece.kind in kinds]

    @property
    def text(self) -> str:
        text = " ".join("".join(piece.text for piece in self.pieces).split())
        for slang, plain in _SLANG.items():
            text = text.replace(slang, plain)
        return re.sub(_NEW_FILES, "on new files" if text.isascii() else "有新文件时", text)

    @property
    def repeats(self) -> bool:
        several_days = len(self.texts("day")) > 1 or re.search(
            "[一二三四五六][、和到至]?[二三四五六日]", "".join(self.texts("day"))
        )
        return self.has("every", "days", "cron") or bool(several_days)

    @property
    def is_interval(self) -> bool:
        """Whether it repeats with no time of day, as `every 2h` and `on new files` do."""
        short = r"小时|钟|秒|新文件|hour|hr|min|sec|[0-9][smh]\b|new files"
        return self.has("every") and bool(re.search(short, self.text))

    @property
    def is_length(self) -> bool:
        return self.has("length") and not self.has("every", "clock", "day", "days", "part", "gone")

    def with_clock(self, minutes: int) -> "When":
        """Return the same days, at this many minutes after midnight."""
        days = [piece for piece in self.pieces if piece.kind != "clock"]
        text = re.sub(r"\b(at|to)\s*$|\bat\b", "", "".join(piece.text for piece in days)).strip()
        kinds = [Piece(piece.kind, "") for piece in days]
        return When((*kinds, Piece("joint", f"{text} "), Piece("clock", clock_text(minutes))))


def joined(times: Sequence[When]) -> When:
    return sum(times[1:], times[0]) if times else When()


def clock_text(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def schedule(text: str, scene: Scene) -> Schedule:
    return parse(text, tz=scene.tz, anchor=scene.now, calendar=scene.calendar)


def first_due(text: str, scene: Scene) -> float:
    due = schedule(text, scene).next(scene.now)
    if due is None:
        raise Refusal("schedule.never", value=text)
    return due


def minutes_of(text: str, scene: Scene) -> int:
    """Read a time of day, in minutes after midnight."""
    due = local(first_due(f"daily {text}", scene), scene.tz)
    return due.hour * 60 + due.minute


def ambiguous_hour(when: When, scene: Scene, *, twelve_too: bool = False) -> int | None:
    """Return the morning reading, in minutes, of a time such as 三点 that may as well be 12 hours later."""
    clocks = when.texts("clock")
    if len(clocks) != 1 or when.has("part") or re.search(f"^0|{_HALF}|noon|midnight|nightly", clocks[0]):
        return None
    minutes = minutes_of(clocks[0], scene)
    if twelve_too and minutes // 60 == 12:
        return minutes - 12 * 60
    return minutes if 60 <= minutes < 12 * 60 else None


def seconds(when: When, scene: Scene) -> int:
    """Return a length of time in seconds."""
    length = When(tuple(Piece("length", f"{text} ") for text in when.texts("length")))
    on_the_second = replace(scene, now=int(scene.now))  # a due time is rounded up to a whole second
    return round(first_due(f"in {length.text}", on_the_second) - on_the_second.now)


def length_text(length: int, lang: str) -> str:
    for size, en, zh in ((86400, "d", "天"), (3600, "h", "小时"), (60, "m", "分钟")):
        if length % size == 0:
            return f"{length // size}{zh if lang == 'zh' else en}"
    return f"{length}s"


def window(when: When, scene: Scene) -> tuple[float, float]:
    """Return when a stretch such as 今晚, `tomorrow` or `next week` starts and ends."""
    now = local(scene.now, scene.tz)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    days = when.texts("day", "days")
    first, last = _days(days[0], today, scene) if days else (today, today)
    if len(days) > 1:
        last = _days(days[-1], today, scene)[1]
    part = "".join(when.texts("part"))
    start, end = next(((start, end) for words, start, end in _PART_HOURS if re.search(words, part)), (0, 24))
    if end > 24 and last == today and now.hour < 5:  # the night has already begun
        start, end = 0, end - 24
    return (first + timedelta(hours=start)).timestamp(), (last + timedelta(hours=end)).timestamp()


def _days(text: str, today: datetime, scene: Scene) -> tuple[datetime, datetime]:
    """Return the first and the last day that one piece names."""
    monday = today - timedelta(days=today.weekday())
    if re.match("下|next", text):
        monday += timedelta(days=7)
    if re.search("末$|weekend", text) and "月" not in text:
        return monday + timedelta(days=5), monday + timedelta(days=6)
    if re.fullmatch(f"[下这本]个?{_WEEK}|(next|this|.*rest of the) week", text):
        return monday, monday + timedelta(days=6)
    if re.search("^今|rest of|^the day$", text):
        return today, today
    due = local(first_due(When((Piece("day", f"{text} 23:59:59"),)).text, scene), scene.tz)
    day = due.replace(hour=0, minute=0, second=0)
    return day, day
