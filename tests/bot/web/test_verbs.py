"""`hook`, `watch` and `login`."""

import asyncio
import json

from bot.channels.base import Incoming
from storage import people
from tests.bot.web.helpers import bearer, post
from tests.needs import need

ADMIN, MEMBER, GROUP = "feishu:ou_admin", "feishu:ou_member", "feishu:oc_ops"


async def shell(line):
    process = await asyncio.create_subprocess_shell(line, stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode()


async def test_the_lines_that_hook_and_watch_give_work_when_pasted(world, start_web):
    need("curl")
    await start_web()
    await world.data("add 部署 manual keep")

    async def line_of(command):
        [line] = [section.text for section in (await world.reply(command)).sections if section.output]
        return line.replace("http://127.0.0.1:0", world.url)

    assert json.loads(await shell(await line_of("钩子 部署"))) == {"id": "T1"}
    line = await line_of("watch backup 0 2 1 1 * grace=1h")
    for work, status in [("true", "succeeded"), ("sh -c 'exit 7'", "failed")]:
        await shell(work + line)
        assert (await world.data("tasks backup"))[0]["status"] == status


async def test_a_secret_stays_until_it_is_rotated_and_is_in_no_other_answer(world, start_web):
    client = await start_web(CRONBEAT_PUBLIC_URL="https://cron.example.com/x/")
    url = "https://cron.example.com/x/hooks/deploy"
    assert await world.data("hook deploy") == {
        "name": "deploy",
        "url": url,
        "secret": world.secret,
        "ping_url": None,
    }
    assert (await world.reply("hook deploy rotor")).refused
    new = (await world.data("hook deploy rotate"))["secret"]
    assert [(await post(client, bearer(each)))[0] for each in (world.secret, new)] == [401, 202]
    key = (await world.data("watch backup 0 2 1 1 *"))["ping_url"].rpartition("/")[2]
    replies = [await world.reply(command) for command in ("list", "show deploy", "show backup", "status")]
    pages = [await (await world.http.get(path)).text() for path in ("/", "/jobs/deploy", "/jobs/backup")]
    seen = f"{replies} {pages} {world.log_lines()}"
    assert "backup" in seen
    assert not any(secret in seen for secret in (world.secret, new, key))


async def test_no_secret_is_given_in_a_group_or_to_a_member(world, start_web):
    await start_web(CRONBEAT_ADMINS=ADMIN)
    await world.runtime.store.write(lambda: people.grant(MEMBER, "member", ADMIN, 0))

    def say(text, sender, *, direct):
        return world.runtime.handle(Incoming(text, sender, sender if direct else GROUP, direct=direct))

    for command in ("hook deploy", "hook deploy rotate", "login"):
        assert "direct chat" in (await say(command, ADMIN, direct=False)).text
        assert (await say(command, MEMBER, direct=True)).refused
    assert (await say("hook deploy", ADMIN, direct=True)).data["secret"] == world.secret
    reply = await say("watch backup 0 2 1 1 *", MEMBER, direct=False)
    assert not reply.refused
    assert "/ping/" not in repr(reply)
    assert "hook backup" in reply.text
    assert "/ping/" in (await say("hook backup", ADMIN, direct=True)).text


async def test_watch_refuses_what_could_never_be_watched(world, start_web):
    await start_web()
    for command in (
        "backup",
        "backup 61 * * * *",
        "backup @daily grace=soon",
        "deploy @daily",
        "b @daily nope=1",
    ):
        assert (await world.reply(f"watch {command}")).refused, command
    assert [job["name"] for job in await world.data("list")] == ["deploy"]
