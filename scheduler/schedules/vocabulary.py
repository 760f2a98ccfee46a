"""The words of both languages, by the tokens that they stand for. To teach a new word, add it to a row.

A key is a run of tokens, each `kind` or `kind:value`. Words are separated by `|`.
"""

from scheduler.schedules.days import MONTH_NAMES, WEEKDAY_NAMES, WEEKDAYS

_ROWS = {
    "": "at|on|the|of|run|runs|sharp|的|个|在|于|整|准时|各|都|执行|运行|触发|跑|之间|期间|为止|定时",
    "every": "every|each|per|@every|每|每隔|每逢|每过|间隔|逢|隔",
    "every n:2": "every other|alternate",
    "and": "and|&|,|/|和|与|及|以及|跟|还有",
    "to": "to|through|thru|-|~|到|至",
    "from": "from|starting|starting from|beginning|从|自",
    "between": "between",
    "onward": "起|开始",
    "until": "until|till|ending|直到|截至|截止|截止到",
    "except": "except|except for|excluding|but not|除|除了|跳过|不含|不包括",
    "excepted": "除外|以外|之外|外",
    "in": "in|after|过|再过",
    "later": "later|from now|后|之后|以后",
    "times": "times|time|次|遍",
    "n:1 times": "once",
    "n:2 times": "twice",
    "n:1": "a|an",
    "half": "half|half a|half an|and a half|半",
    # Units
    "unit:millisecond": "ms|millisecond|milliseconds|毫秒",
    "unit:second": "s|sec|secs|second|seconds|秒|秒钟",
    "unit:minute": "m|min|mins|minute|minutes|分|分钟",
    "unit:quarter_hour": "quarter hour|quarter of an hour|刻|刻钟",
    "unit:hour": "h|hr|hrs|hour|hours|小时|钟头",
    "unit:day": "d|day|days|天|日",
    "unit:week": "w|wk|week|weeks|周|星期|礼拜",
    "unit:month": "month|months|月",
    "unit:quarter": "quarter|quarters|季|季度",
    "unit:year": "year|years|年",
    "every unit:hour": "hourly",
    "every unit:day": "daily|everyday|天天",
    "every unit:week": "weekly",
    "every unit:month": "monthly",
    "every unit:quarter": "quarterly",
    "every unit:year": "yearly|annually",
    "every n:2 unit:day": "隔天|隔日",
    "every n:2 unit:week": "fortnightly|every fortnight|隔周|每隔周|双周|每双周",
    # Times of day
    "oclock": "o'clock|o’clock|oclock|点|点钟|时",
    "past": "past|after the hour|past the hour|past every hour",
    "n:30 past": "half past",
    "n:15 past": "quarter past|a quarter past",
    "short n:15": "quarter to|a quarter to",
    "short": "差",
    "minute:0": "on the hour|整点",
    "minute:30": "半点",
    "suffix:am": "am|a.m.|a.m",
    "suffix:pm": "pm|p.m.|p.m|in the afternoon",
    "suffix:morning": "in the morning",
    "suffix:night": "in the evening|at night",
    "part:am": "凌晨",
    "part:morning": "morning|早|早上|早晨|清晨|上午|一早",
    "part:noon": "noon|midday|中午|正午",
    "part:pm": "afternoon|下午|午后|傍晚",
    "part:night": "evening|night|晚|晚上|晚间|夜|夜里|夜间|夜晚|深夜|半夜",
    "part:midnight": "midnight|午夜",
    "part:both": "早晚",
    "every unit:day part:night": "nightly",
    # Days
    "ahead:0": "today|今天|今日|今",
    "ahead:0 part:night": "tonight|this evening",
    "ahead:0 part:pm": "this afternoon",
    "ahead:0 part:morning": "this morning",
    "ahead:1": "tomorrow|tmr|明天|明日|明",
    "ahead:2": "day after tomorrow|后天",
    "ahead:3": "大后天",
    "shift:0": "this|coming|this coming|这|本",
    "shift:1": "next|下|下一个",
    "shift:2": "下下",
    "shift:0 unit:year": "今年",
    "shift:1 unit:year": "明年",
    "shift:1 unit:week days:weekend": "下周末|下个周末",
    "days:weekend": "weekend|周末|双休日",
    "days:weekday": "weekday|week day",
    "days:workday": "workday|work day|working day|business day|工作日|法定工作日|上班日",
    "days:holiday": "holiday|public holiday|day off|non-working day|节假日|法定节假日|休息日|非工作日|假日",
    "every days:weekend": "weekends",
    "every days:weekday": "weekdays|week days",
    "every days:workday": "workdays|work days|working days|business days",
    "every days:holiday": "holidays|public holidays|days off|non-working days",
    "days:tue": "tues",
    "days:wed": "weds",
    "days:thu": "thur|thurs",
    "month:9": "sept",
    "datemark": "号",
    "monthmark": "月份",
    "ordinal": "第",
    "backward": "倒数第",
    "nth:-1": "last|最后|最后一|最后1",
    "nth:-2": "second to last|second-to-last|second last|penultimate",
    "tolast": "to last|-to-last",
    "nth:1 unit:day": "start of|beginning of|初|首日",
    "nth:-1 unit:day": "end|底|末",
    # Known, so that the refusal can say why
    "which_gap": "每隔一天|每隔1天|隔一天|每隔一周|每隔1周|biweekly|bi-weekly|bimonthly|bi-monthly",
    "lunar": "lunar|农历|阴历|正月|腊月",
    "zone_inside": "utc|gmt|est|edt|cst|cdt|mst|pst|pdt|cet|cest|bst|ist|jst|beijing|北京时间|东八区",
}
_CARDINALS = (
    "one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_ORDINALS = (
    "first 2nd third fourth fifth sixth seventh eighth ninth tenth "
    "eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"
)


def _rows() -> list[tuple[str, str]]:
    rows = list(_ROWS.items())
    for short, name in zip(WEEKDAYS, WEEKDAY_NAMES, strict=True):
        rows += [(f"days:{short}", f"{short}|{name}"), (f"every days:{short}", f"{name}s")]
    rows += [(f"month:{n}", f"{name}|{name[:3]}") for n, name in enumerate(MONTH_NAMES, 1)]
    rows += [("nth:20", "twentieth"), ("nth:30", "thirtieth"), ("nth:22", "twenty-second|twenty second")]
    tens = {20: "twenty", 30: "thirty", 40: "forty", 50: "fifty", 60: "sixty", 90: "ninety"}
    rows += [(f"n:{n}", word) for n, word in tens.items()]
    for kind, words in (("n", _CARDINALS), ("nth", _ORDINALS)):
        for n, word in enumerate(words.split(), 1):
            rows.append((f"{kind}:{n}", word))
            rows += [(f"{kind}:{m + n}", f"{ten}-{word}|{ten} {word}") for m, ten in tens.items() if n < 10]
    return rows


WORDS = {word.lower(): tokens for tokens, words in _rows() for word in words.split("|")}
