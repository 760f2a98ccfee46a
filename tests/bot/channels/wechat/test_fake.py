"""Tencent's own plugin against the fake, so that the fake is not only our reading of the protocol.

WEIXIN_PLUGIN names the unpacked npm package `@tencent-weixin/openclaw-weixin`, as `.ci/run` sets it.
"""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.channels.wechat import media
from bot.channels.wechat.api import Client
from bot.reply import File
from bot.settings import load
from tests.fakes.media import mp4, png
from tests.fakes.wechat import DOMAIN, TOKEN, WINDOW
from tests.needs import lacking, need

FILES = {"chart.png": png(), "clip.mp4": mp4(), "订单.csv": b"sixteen bytes..\n"}
# All that the plugin's protocol code takes from its host: a folder for its log, and a name's clean-up.
HOST = """
export const resolvePreferredOpenClawTmpDir = () => process.cwd();
export const normalizeAccountId = (id) => id;
export const withFileLock = (path, options, work) => work();
"""


@pytest.fixture
def run_plugin(tmp_path):
    node, package = (
        need("node"),
        os.environ.get("WEIXIN_PLUGIN") or lacking("Tencent's plugin in WEIXIN_PLUGIN"),
    )
    shutil.copytree(package, tmp_path / "plugin")
    shutil.copy(Path(__file__).with_name("plugin_driver.mjs"), tmp_path)
    (host := tmp_path / "node_modules/openclaw").mkdir(parents=True)
    (host / "package.json").write_text('{"type": "module", "exports": {"./plugin-sdk/*": "./host.js"}}')
    (host / "host.js").write_text(HOST)
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)

    def run(url, typed):
        command, env = [node, "plugin_driver.mjs", url, *FILES], {"HOME": str(tmp_path)}
        done = subprocess.run(
            command, input=typed, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8", timeout=60
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def shape(value):
    """A JSON value with each number and text replaced by its type."""
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return [shape(each) for each in value] if isinstance(value, list) else type(value)


@pytest.mark.parametrize("gives_full_url", [True, False])
async def test_the_plugin_logs_in_hears_sends_and_meets_the_limits(wechat, run_plugin, gives_full_url):
    wechat.gives_full_url, wechat.registration.digits = gives_full_url, "4821"
    wechat.registration.scan("code0")
    await wechat.tell("yesterday", user=wechat.stranger, ago=WINDOW)
    await wechat.tell("列表", voice=True)
    await wechat.tell("重试", quote={"svr_id": (1 << 63) + 77})

    seen = await asyncio.to_thread(run_plugin, wechat.url, "4821\n")

    assert (seen["account"]["botToken"], seen["account"]["userId"]) == (TOKEN, wechat.admin + DOMAIN)
    assert [each["Body"] for each in seen["heard"]] == ["yesterday", "列表", "重试"]
    assert seen["heard"][2]["ReplyToId"] == str((1 << 63) + 77)
    assert [(file.kind, file.content) for file in wechat.files()] == list(
        zip(("picture", "video", "file"), FILES.values(), strict=True)
    )
    assert seen["sent"][:7] == [each.id for each in wechat.posted[3:]]  # three files and seven texts make ten
    assert "ret=-2" in seen["sent"][7] and "ret=-2" in seen["afterTheWindow"]
    assert seen["withoutContext"] is None and seen["stale"]["errcode"] == -14


async def test_our_requests_have_the_plugin_s_fields_and_headers(wechat, run_plugin, tmp_path):
    def kinds_of_request():
        found = {}
        for path, headers, body in wechat.requests:
            own = {key.lower() for key in headers if key.lower().startswith(("ilink", "auth", "x-"))}
            item = body.get("msg", {}).get("item_list", [{}])[0].get("type")
            found[path, item] = shape(body), own, headers["iLink-App-ClientVersion"]
        wechat.requests.clear()
        return found

    wechat.registration.scan("code0")
    await wechat.tell("hello")
    await asyncio.to_thread(run_plugin, wechat.url, "")
    theirs = kinds_of_request()

    await wechat.tell("again")
    settings = load({"CRONBEAT_HOME": str(tmp_path / "home")} | wechat.env)
    client, user = Client.of_bot(settings), settings.wechat_user_id
    items = [{"type": 1, "text_item": {"text": "hi"}}]
    for kind, (name, content) in zip(media.KINDS, FILES.items(), strict=True):
        file = File(str(tmp_path / name), name, len(content))
        items.append(json.loads(await media.upload(client, settings, file, kind.name)))
    for item in items:
        await client.send(user, wechat.windows[user].context_token, item, "id")
    await client.close()

    ours = kinds_of_request()
    assert len(ours) == 5 and ours == {key: theirs[key] for key in ours}
