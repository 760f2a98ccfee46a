"""The words of both languages, by the tokens that they stand for. To teach a new word, add it to a row.

A key is a run of tokens, each `kind` or `kind:value`. Words are separated by `|`.
"""

from scheduler.schedules.days import MONTH_NAMES, WEEKDAY_NAMES, WEEKDAYS

# The small words, which become the `leads` of the next token.
LEAD_WORDS = frozenset(
    ["at", "on", "the", "of", "measure", "plural", "lunar", "no_further", "open", "close", "filler"]
)

_ROWS = {
    "at": "at|@|around|about|在|于|大约|大概",
    "on": "on",
    "the": "the",
    "of": "of|的",
    "measure": "个",
    "lunar": "lunar|农历|阴历|旧历",
    "no_further": "为止",
    "open": "(|[|【",
    "close": ")|]|】",
    "filler": "run|runs|sharp|exactly|整|准时|准点|各|都|执行|运行|触发|跑|期间|定时|左右|的时候|分别",
    # Links
    "every": "every|each|per|@every|每|每隔|每逢|每过|间隔|逢|隔",
    "every count:2": "every other|alternate",
    "and": "and|&|和|与|及|以及|跟|还有",
    "or": "or|或|或者",
    "comma": ",|/",
    "to": "to|through|thru|-|~|到|至",
    "from": "from|starting|starting from|beginning|从|自",
    "between": "between",
    "between_those": "之间",
    "onward": "起|开始",
    "until": "until|till|ending|直到|截至|截止|截止到",
    "except": "except|except for|excluding|but not|除|除了|除去|排除|跳过|不含|不包括",
    "excepted": "除外|以外|之外|外",
    "in": "in|过|再过",
    "after": "after",
    "for": "for|共|一共|总共|持续|连续",
    "later": "later|from now|后|之后|以后",
    "times": "times|time|次|遍",
    # A count is a number that can never be an hour or a date.
    "count:1 times": "once",
    "count:2 times": "twice",
    "count:1": "a|an",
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
    "every count:2 unit:day": "隔天|隔日",
    "every count:2 unit:week": "fortnightly|every fortnight|隔周|每隔周|双周|每双周",
    # Times of day
    "mark:hour": "o'clock|o’clock|oclock|点|点钟|时",
    "past": "past|after the hour|past the hour",
    "past every unit:hour": "past every hour",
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
    "part:night": "evening|night|晚|晚上|晚间|夜|夜间|夜晚",
    "part:late": "夜里|深夜|半夜",
    "part:midnight": "midnight|午夜",
    "part:both": "morning and evening|morning and night|早晚|早上和晚上",
    "every part:morning": "mornings",
    "every part:pm": "afternoons",
    "every part:night": "evenings|nights",
    "every unit:day part:night": "nightly",
    # Days
    "ahead:0": "today|今天|今日|今|当天",
    "ahead:0 part:night": "tonight|this evening|当晚",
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
    "days:trading": "trading day|交易日",
    "days:non_trading": "non-trading day|非交易日",
    "plural days:weekend": "weekends",
    "plural days:weekday": "weekdays|week days",
    "plural days:workday": "workdays|work days|working days|business days",
    "plural days:trading": "trading days",
    "plural days:non_trading": "non-trading days",
    "plural days:holiday": "holidays|public holidays|days off|non-working days",
    "days:tue": "tues",
    "days:wed": "weds",
    "days:thu": "thur|thurs",
    "month:9": "sept",
    "mark:date": "号",
    "mark:month": "月份",
    "ordinal:1": "第",
    "ordinal:-1": "倒数第",
    "nth:-1": "last|最后|最后一|最后1",
    "nth:-2": "second to last|second to the last|next to last|second-to-last|second last|penultimate",
    "to_last": "to last|to the last|-to-last",
    "edge:1": "start|start of|beginning of|the beginning|初|首日",
    "edge:-1": "end|底|末",
    # The lunar calendar
    "lunar month:1": "正月",
    "lunar month:11": "冬月",
    "lunar month:12": "腊月",
    "month:1 lunar_day:1": "春节|大年初一|chinese new year|lunar new year",
    "month:1 lunar_day:15": "元宵|元宵节|lantern festival",
    "month:5 lunar_day:5": "端午|端午节|dragon boat festival",
    "month:7 lunar_day:7": "七夕|七夕节",
    "month:8 lunar_day:15": "中秋|中秋节|mid-autumn festival",
    "month:9 lunar_day:9": "重阳|重阳节",
    "month:12 lunar_day:8": "腊八|腊八节",
    "month:12 lunar_day:-1": "除夕|大年三十",
    # Known, so that the refusal can say why
    "refused:which_gap": "每隔一天|每隔1天|隔一天|每隔一周|每隔1周|biweekly|bi-weekly|bimonthly|bi-monthly",
    "refused:leap_month": "闰",
    "refused:zone_inside": "utc|gmt|est|edt|cst|cdt|mst|pst|pdt|cet|cest|bst|ist|jst|beijing",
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
    """Return the rows above, and those for weekdays, months and English numbers."""
    rows = list(_ROWS.items())
    for short, name in zip(WEEKDAYS, WEEKDAY_NAMES, strict=True):
        rows += [(f"days:{short}", f"{short}|{name}"), (f"plural days:{short}", f"{name}s")]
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
