"""The tutorial, the recipes and SKILL.md, followed to the letter."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.needs import need
from tests.world import PROGRAM

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]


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


def test_the_tutorial_ends_with_cut_videos_and_an_alert(service, tmp_path):
    need("ffmpeg")
    example = shutil.copytree(ROOT / "examples/video_auto_editor", tmp_path / "examples/video_auto_editor")
    skills = example / "cronbeat.toml"
    skills.write_text(skills.read_text().replace('dir = "inbox"', 'dir = "inbox", settle = "0"'))
    printed, failures = sh(service, blocks("docs/tutorial.md", "sh"), tmp_path)
    assert failures == ["exit 1: run nightly backoff=1s --wait"], printed
    assert len(list(tmp_path.glob("videos/edited/talk-?.mp4"))) == 3
    assert re.search(r"nightly T3: 4 anomalies.*\n.*Batch 1 · last heartbeat \d.*\n.*Reason: ", printed), (
        printed
    )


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
