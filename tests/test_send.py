"""`send` in the real program, from a step to the chats."""

import asyncio
import glob

from tests.fakes.chat import until
from tests.fakes.feishu import FakeFeishu
from tests.fakes.media import mp4, png
from tests.fakes.wecom import FakeWeCom

SKILL = """
[skills.publish]
source = { dir = "inbox", settle = "0" }
output = "published"
steps = [{ run = ["cp", "{item}", "{out}/{name}"] }, { send = "{out}/{name}", text = "{name} is out" }]
after = [
  { run = 'cp chart.png "$CRONBEAT_WORK"; printf "clips\\\\n1\\\\n" > "$CRONBEAT_WORK/totals.csv"' },
  { send = "{work}/*", table = true, text = "Totals" },
]

[jobs.studio]
schedule = "manual"
skill = "publish"
chat = ["feishu:oc_ops", "wecom:wrOps"]
"""


def prepare(service):
    (service.home / "inbox").mkdir()
    (service.home / "inbox/clip.mp4").write_bytes(mp4())
    (service.home / "chart.png").write_bytes(png())


async def test_files_reach_both_chats_after_a_crash_and_leave_nothing_behind(service):
    prepare(service)
    async with FakeFeishu(http=True) as feishu, FakeWeCom() as wecom:
        wecom.active.add(wecom.group)
        wecom.refuse_connections, feishu.fail_next = True, [502] * 99
        await asyncio.to_thread(service.start, SKILL, **feishu.env, **wecom.env)
        task = await asyncio.to_thread(service.json, "run", "studio", "--wait")
        assert task["status"] == "succeeded"
        await until(lambda: feishu.refusals)
        service.kill()
        (service.home / "published/clip.mp4").unlink()
        wecom.refuse_connections, feishu.fail_next = False, []
        await asyncio.to_thread(service.start)
        for chat in (feishu, wecom):
            await chat.wait_for("clip.mp4 is out")
            assert (await chat.wait_for("Totals")).tables == [[["clips"], ["1"]]]
            assert sorted((each.kind, each.content) for each in chat.files()) == [
                ("picture", png()),
                ("video", mp4()),
            ]
        await until(lambda: not glob.glob("**/.cronbeat-*", root_dir=service.home, recursive=True))


def test_with_no_service_and_no_chat_the_terminal_prints_the_published_path(service):
    prepare(service)
    service.declare(SKILL.partition("chat =")[0])
    done = service.cli("run", "studio", "--wait")
    lines = (done.stdout + done.stderr).splitlines()
    assert lines[lines.index("clip.mp4 is out") + 1] == str(service.home / "published/clip.mp4")
    [chart] = [line for line in lines if line.endswith("chart.png")]
    assert [str(path) for path in service.home.rglob(".cronbeat-*/*")] == [chart]
