"""The tutorial, the recipes and SKILL.md, followed to the letter."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.channels.base import Incoming
from bot.commands import commands
from bot.conversation import respond
from tests.needs import need
from tests.world import PROGRAM

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]


def blocks(page, kind):
    found = re.findall(r"(?s)```(\w*)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    return "".join(block for its, block in found if its == kind)


def sh(service, script, cwd):
    """What it printed, with a line for each command that did not exit with 0."""
    script = f'cronbeat() {{ {shlex.join(PROGRAM)} "$@" || echo "exit $?: $*"; }}\n{script}'
    env = service.environ(HOME=str(cwd))
    printed = subprocess.check_output(
        ["sh", "-ec", script], env=env, cwd=cwd, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    return printed, re.findall(r"(?m)^exit .*", printed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "failing", "alert"),
    [
        (
            "tutorial.md",
            "run nightly",
            r"nightly T3: 4 anomalies.*\n.*Batch 1 · last heartbeat \d.*\n.*Reason: ",
        ),
        (
            "zh/tutorial.md",
            "运行 夜间剪辑",
            r"夜间剪辑 T3：已出现 4 次异常.*\n.*批次 1 · 最后心跳 \d.*\n.*原因：",
        ),
    ],
    ids=["en", "zh"],
)
def test_the_tutorial_ends_with_cut_videos_and_an_alert(service, tmp_path, page, failing, alert):
    need("ffmpeg")
    example = shutil.copytree(ROOT / "examples/video_auto_editor", tmp_path / "examples/video_auto_editor")
    skills = example / "cronbeat.toml"
    skills.write_text(skills.read_text().replace('dir = "inbox"', 'dir = "inbox", settle = "0"'))
    printed, failures = sh(service, blocks(f"docs/{page}", "sh"), tmp_path)
    assert failures == [f"exit 1: {failing} backoff=1s --wait"], printed
    assert len(list(tmp_path.glob("videos/edited/talk-?.mp4"))) == 3
    assert re.search(alert, printed), printed


@pytest.mark.slow
async def test_the_everyday_commands_in_chinese_do_what_their_page_says(world):
    await world.start('[skills.fails]\nsteps = [{ run = "false" }]')
    await world.data("add 备份 0 4 * * * fails backoff=0s")
    await world.data("add 剪辑 0 2 * * * fails")
    await world.ended((await world.data("run 备份"))["id"])
    page = (ROOT / "docs/zh/commands.md").read_text(encoding="utf-8")

    async def verbs_in(text):
        answer = await respond(world.runtime, Incoming(text, "terminal:owner", trusted=True), dry_run=True)
        return [commands()[each.verb].name("zh") for each in answer.understood]

    sentences = re.findall(r"(?m)^\| ([^`|]+) \| `(\w+)` \|$", page)
    assert sentences
    for sentence, verb in sentences:
        assert await verbs_in(sentence) == [verb], sentence

    for line in blocks("docs/zh/commands.md", "").splitlines():
        await world.data(line)

    # These need a state of their own to act on. One with an @ needs a real mention, and is left out.
    for line in re.findall(r"(?m)^\| `([^@`]+)` \|", page):
        assert await verbs_in(line) == line.split()[:1], line


async def test_the_check_in_the_chinese_chat_guide_passes(world):
    await world.start()
    replies = [await world.reply(line) for line in blocks("docs/zh/chat.md", "").splitlines()]
    assert not any(reply.refused for reply in replies)
    assert "管理员" in replies[0].text and "*/5 2 * * *" in replies[1].text


async def test_the_recipes_are_accepted(world):
    await world.start(
        blocks("docs/recipes.md", "toml").replace("https://shop.example.com", "http://127.0.0.1:9")
    )
    await world.data("add first manual digest")
    for line in blocks("docs/recipes.md", "").splitlines():
        await world.data(line.replace("https://shop.example.com", "http://127.0.0.1:9"))
    assert len(await world.data("list")) == 13


def test_the_commands_that_openclaw_is_taught_work(service, tmp_path):
    printed, failures = sh(service, blocks("SKILL.md", "sh"), tmp_path)
    assert not failures and '"status": "succeeded"' in printed, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http|`)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
