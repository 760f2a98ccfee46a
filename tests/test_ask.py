"""`ask` in the running service: previews and buttons in both chats, and answers as replies and sentences."""

import pytest

from bot import conversation
from bot.channels.base import Incoming, Quote
from tests.bot.web.helpers import page
from tests.fakes.feishu import FakeFeishu
from tests.fakes.media import png
from tests.fakes.wecom import FakeWeCom
from tests.world import until, wait_for

SKILL = """
[skills.publish]
source = { dir = "inbox", settle = "0" }
output = "published"
concurrency = 1
steps = [{ run = ["cp", "{item}", "{out}/{name}"] }, { ask = "Publish {name}?", show = "{out}/{name}" }]

[jobs.studio]
schedule = "manual"
skill = "publish"
chat = ["feishu:oc_ops", "wecom:wrOps"]
"""


@pytest.fixture
async def chats(world):
    async with FakeFeishu(http=True) as feishu, FakeWeCom() as wecom:
        wecom.active.add(wecom.group)
        feishu.rates = wecom.rates = ()
        (world.home / "inbox").mkdir()
        await world.start(
            SKILL, **feishu.env, **wecom.env, CRONBEAT_ADMINS=f"feishu:ou_admin,wecom:{wecom.admin}"
        )
        await wecom.connected()
        yield feishu, wecom
        await world.stop()


async def ask_about(world, chat, *names):
    for name in names:
        (world.home / "inbox" / f"{name}.png").write_bytes(png() + name.encode())
    await world.data("run studio")
    return await chat.wait_for(f"Publish {names[-1]}.png?")


async def states(world, task="T1"):
    return [each["state"] for each in (await world.data(f"task {task}"))["approvals"]]


async def says(world, text, quote=None):
    return await world.runtime.handle(
        Incoming(text, "feishu:ou_admin", "feishu:oc_ops", direct=False, quote=quote)
    )


@pytest.mark.slow
async def test_both_chats_get_previews_and_buttons_and_no_copy_is_left(world, chats):
    feishu, wecom = chats
    card = await ask_about(world, feishu, "a", "b", "c")
    buttons = await until(lambda: next((each for each in wecom.posted if each.buttons), None))
    for chat in chats:
        assert [file.content for file in chat.files()] == [png() + name for name in (b"a", b"b", b"c")]
    assert len(card.buttons) == 8
    assert [command for _, command in buttons.buttons][-2:] == ["approve T1 1-3", "reject T1 1-3"]
    await wecom.click(buttons, "reject T1 2")
    await wecom.click(buttons, "approve T1 1-3")
    await world.ended("T1")
    assert await states(world) == ["approved", "rejected", "approved"]
    await until(
        lambda: sorted(each.name for each in (world.home / "published").iterdir()) == ["a.png", "c.png"]
    )


async def test_the_link_to_a_preview_is_withdrawn_with_its_rejection(world, chats):
    feishu, _ = chats
    feishu.scopes.remove("im:resource")  # so the copy is kept, and its path is given
    card = await ask_about(world, feishu, "a")
    [copy] = (world.home / "published").glob(".cronbeat-*send*/a.png")
    assert str(copy) in card.text
    await world.data("reject T1")
    await until(lambda: not list((world.home / "published").iterdir()))


@pytest.mark.slow
async def test_a_reply_answers_only_the_card_that_it_quotes(world, chats):
    feishu, wecom = chats
    first = await ask_about(world, feishu, "a")
    second = await ask_about(world, feishu, "b", "c", "d")
    assert "4 项等待审批" in (await says(world, "通过")).text
    assert "驳回了 1 项" in (await says(world, "驳回 1", Quote(second.id))).text  # the question, and not T1
    assert "通过了 1 项" in (await says(world, "通过", Quote(first.id))).text
    assert (await says(world, "approve #2")).refused
    assert (await says(world, "通过 2", Quote("om_unknown"))).refused
    as_text = await wecom.wait_for("Publish d.png?")
    assert "通过 T2 2-3" in (await says(world, "通过", Quote(text=as_text.text))).text
    assert await states(world, "T2") == ["rejected", "waiting", "waiting"]
    await says(world, "好")
    assert await states(world) + await states(world, "T2") == ["approved", "rejected", "approved", "approved"]


@pytest.mark.slow
@pytest.mark.parametrize("quoted", [False, True])
async def test_sentences(world, chats, quoted):

    card = await ask_about(world, chats[0], "a", "b", "c")
    readings = {
        "把T1通过吧": ("通过 T1", False),
        "please approve studio": ("approve studio", False),
        "can you reject T1 please": ("reject T1", False),
        "都通过吧": ("通过 T1 1-3", not quoted),
        "驳回": ("驳回 T1 1-3", True),
        "第二个驳回": ("驳回 T1 2", True),
        "please reject T1 number 3": ("reject T1 3", True),
        "studio通过": ("通过 studio", True),
        **dict.fromkeys(
            ["别通过T1", "T1通过了吗", "测试通过了", "要不要驳回T1", "把T1前两个通过吧", "don't approve T1"]
        ),
    }
    for text, expected in readings.items():
        quote = Quote(card.id) if quoted else None
        incoming = Incoming(text, "feishu:ou_admin", "feishu:oc_ops", direct=False, quote=quote)
        answer = await conversation.respond(world.runtime, incoming, dry_run=True)
        found = [
            (each.command, answer.asks) for each in answer.understood if each.verb in ("approve", "reject")
        ]
        assert found == ([expected] if expected else []), text


async def test_a_plain_yes_or_no_leads_to_what_waits_and_decides_nothing(world, chats):
    feishu, _ = chats
    card = await ask_about(world, feishu, "a")

    async def lists_what_waits():  # once the card's delivery is stored
        return "1 项等待审批" in (await says(world, "同意")).text

    await until(lists_what_waits)
    assert "reject T1 1" in (await says(world, "no", Quote(card.id))).text
    await says(world, "never mind")
    assert "通过 T1 1" in (await says(world, "可以", Quote(card.id))).text
    assert await states(world) == ["waiting"]
    await says(world, "好")
    assert await states(world) == ["approved"]
    assert "Nothing is waiting" in (await says(world, "ok")).text


async def test_a_backfill_that_a_sentence_started_has_one_button_to_stop_it(world, chats):
    answer = await says(world, "把studio最近3天补跑一下")
    commands = [button.command for section in answer.sections for button in section.buttons]
    assert [each for each in commands if each.startswith("补跑")] == ["补跑 studio 停止"]


async def test_the_dashboard_shows_each_question_beside_its_buttons(world, chats):
    await ask_about(world, chats[0], "a", "b")
    shown = await page(world.http, "/tasks/T1")
    assert "#2 Publish b.png?" in shown.text
    assert shown.commands.count("reject T1 2") == 1


def test_run_with_wait_says_that_it_waits_and_goes_on_after_the_answer(service):
    (service.home / "inbox").mkdir()
    (service.home / "inbox/a.png").write_bytes(png())
    service.declare(SKILL.partition("chat =")[0])
    waiting = service.spawn("run", "studio", "--wait")
    wait_for(lambda: "It waits for approval · to answer: approve T1" in service.console)
    wait_for(lambda: "#1 Publish a.png?" in service.console)
    assert service.json("approve", "T1")["approvals"][0]["state"] == "approved"
    assert waiting.wait(30) == 0
    assert (service.home / "published/a.png").read_bytes() == png()


def test_the_setting_gives_the_worker_its_resource(service):
    service.declare(
        """skills.s = { steps = [{ run = 'echo "slot $CRONBEAT_SLOT" > slot', uses = "gpu" }] }"""
    )
    service.env["CRONBEAT_RESOURCES"] = "gpu=2"
    service.json("add", "render", "manual", "s")
    assert service.json("run", "render", "--wait")["status"] == "succeeded"
    assert (service.home / "slot").read_text() == "slot 0\n"


@pytest.mark.slow
async def test_an_expiry_is_told_and_leaves_no_preview(world, chats):
    feishu, _ = chats
    world.declare(SKILL.replace("show =", 'wait = "3s", show ='))
    await until(lambda: "wait" in world.runtime.catalog.skill("publish").steps[1].extra)
    (world.home / "inbox/a.png").write_bytes(png())
    await world.data("run studio")
    await feishu.wait_for("nobody answered in time, so 1 item was left for the next task")
    assert await states(world) == ["expired"]
    await until(lambda: not list((world.home / "published").iterdir()))
