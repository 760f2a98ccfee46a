"""WeChat through the real OpenClaw and Tencent's own plugin, on the fake of WeChat's server.

WEIXIN_PLUGIN names the unpacked npm package `@tencent-weixin/openclaw-weixin`, as `.ci/run` sets it.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.wechat import DOMAIN, TOKEN, FakeWeChat
from tests.needs import lacking
from tests.openclaw.gateway import TIMEOUT
from tests.world import until

pytestmark = [pytest.mark.alone, pytest.mark.timeout(900)]

CHANNEL, ACCOUNT = "openclaw-weixin", "f00d-im-bot"
SKILLS = '[skills.broken]\nsteps = [{ run = "exit 1" }]\nbackoff = ["10ms"]'


@pytest.fixture
async def wechat(bridged):
    """Adds Tencent's plugin to the running Gateway, with an account that is logged in to the fake."""
    package = os.environ.get("WEIXIN_PLUGIN") or lacking("Tencent's plugin in WEIXIN_PLUGIN")
    plugin, state = bridged.home / "weixin-plugin", bridged.home / ".openclaw"
    shutil.copytree(package, plugin, dirs_exist_ok=True)
    manifest = json.loads((plugin / "package.json").read_text())
    del manifest["dependencies"]["qrcode-terminal"]  # only a login needs it. OpenClaw has the other, zod
    (plugin / "package.json").write_text(json.dumps(manifest))
    zod = next(Path(shutil.which("openclaw")).resolve().parents[1].rglob("openclaw/node_modules/zod"))
    shutil.copytree(zod, plugin / "node_modules/zod", dirs_exist_ok=True)
    async with FakeWeChat() as fake:
        bridged.network.expose(int(fake.address.rpartition(":")[2]))
        account = {"token": TOKEN, "baseUrl": fake.url, "userId": fake.admin + DOMAIN}
        (state / CHANNEL / "accounts").mkdir(parents=True, exist_ok=True)
        (state / CHANNEL / "accounts.json").write_text(json.dumps([ACCOUNT]))
        (state / CHANNEL / f"accounts/{ACCOUNT}.json").write_text(json.dumps(account))
        config = json.loads((state / "openclaw.json").read_text())
        config["plugins"]["allow"].append(CHANNEL)
        config["plugins"]["load"] = {"paths": [str(plugin)]}
        config["plugins"]["entries"][CHANNEL] = {"enabled": True}
        config["channels"][CHANNEL] = {"accounts": {ACCOUNT: {"cdnBaseUrl": f"{fake.url}/c2c"}}}
        (state / "openclaw.json").write_text(json.dumps(config))
        await until(lambda: fake.calls("getupdates"), TIMEOUT)
        yield fake


async def test_a_command_in_wechat_needs_no_model_and_its_alert_comes_back(world, bridged, wechat):
    async def say(text, *words):
        seen = len(wechat.posted)
        await wechat.tell(text)
        return await wechat.wait_for(*words, after=seen)

    bridged.model.reset()
    await world.start(SKILLS, **bridged.chat.env)
    person = f"bridge:{CHANNEL}:{wechat.admin}{DOMAIN}"
    await say("定时 列表", person)
    await say(f"定时 配对 {(await world.data('pair'))['code']}", "管理员")
    await say("定时 添加 备份 每天2点 broken", "已添加")
    await say("定时 列表", "备份")

    await say("定时 运行 备份", "备份 T1", "→ /cb retry T1")
    await until(lambda: any(line["event"] == "delivered" for line in world.log_lines()))
    assert not bridged.model.calls and not wechat.refusals
    findings = (await world.data("doctor"))["findings"]
    assert [each for each in findings if each["level"] == "bad" and "WeChat" in each["text"]]
