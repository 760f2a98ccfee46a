"""How long a sentence takes to read."""

import time

from bench.harness import Line, interleaved
from bot.sentences import JobNames, Scene, read
from scheduler.schedules import parse

SENTENCES = [
    "把客户报表1234停一下",
    "把客护报表1234停一下",
    "嗯那个明天下午三点的时候提醒我一下就是给王总回个电话",
    "今天天气不错我们中午一起去楼下新开的那家店吃饭吧",
    "could you move client-reprot-77 to 4am, the database is being migrated tonight",
]
LONG = [
    "明天9点提醒我" + "写" * 19_990,
    "暂停客户报表1，" * 2500,
    "pause nothing much " * 1050,
    "1 " * 10_000,
]


def reading(runs):
    def scene(jobs):
        names = JobNames(f"{stem}{n}" for n in range(jobs // 2) for stem in ("客户报表", "client-report-"))
        daily = parse("0 3 * * *", tz="UTC", anchor=time.time())
        return Scene(names, time.time(), "UTC", schedule_of=lambda name: daily)

    def slowest(texts, scene):
        took = []
        for text in texts:
            start = time.perf_counter()
            read(text, scene)
            took.append((time.perf_counter() - start) * 1000)
        return max(took)

    few, many = scene(10), scene(5000)
    small, large, long = interleaved(
        runs, lambda: slowest(SENTENCES, few), lambda: slowest(SENTENCES, many), lambda: slowest(LONG, many)
    )
    text = f"the slowest sentence takes {large:.1f} ms with 5,000 jobs, {large / small:.1f}x that with 10"
    yield Line(f"{text} (goal 20 ms)", large <= 20)
    yield Line(f"20,000 characters take {long:.0f} ms (goal 200 ms)", long <= 200)
