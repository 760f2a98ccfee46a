"""Files, tables and download links on each channel."""

import asyncio
import io
import random
import sys

import pytest

from bot.channels import terminal
from bot.channels.base import Undelivered
from bot.channels.uploads import MB
from bot.locales import Translator
from bot.reply import Button, File, Reply, Section
from tests.bot.channels.helpers import running_channel
from tests.fakes.feishu import FakeFeishu
from tests.fakes.media import mp4, png
from tests.fakes.wecom import FakeWeCom

in_words = Translator("en", "UTC", 0).of
on_feishu = pytest.mark.parametrize("chat", ["feishu"], indirect=True)
on_wecom = pytest.mark.parametrize("chat", ["wecom"], indirect=True)


@pytest.fixture(params=["feishu", "wecom"])
async def chat(request):
    fake = FakeFeishu(http=True) if request.param == "feishu" else FakeWeCom()
    async with fake, running_channel(fake) as (channel, handler):
        await handler.reaches("up")
        fake.active = {fake.group, fake.other_group}
        yield fake, channel


@pytest.fixture
def file(tmp_path):
    def make(name, content):
        (tmp_path / name).write_bytes(content)
        return File(str(tmp_path / name), name, len(content))

    return make


async def test_pictures_are_inline_videos_playable_and_the_rest_are_files(chat, file):
    fake, channel = chat
    noise = random.Random(1).randbytes(MB + 7)
    files = [file("成片 1.MP4", mp4()), file('a "b".zip', noise), file("chart.png", png())]
    await channel.send(fake.group, Reply("Done", [Section(buttons=[Button("OK", "ok")])], files=files), "k")
    shown = [(each.kind, each.content) for each in fake.files()]
    assert shown == [("video", mp4()), ("file", noise), ("picture", png())]
    assert [each.name for each in fake.files()[:2]] == ["成片 1.MP4", 'a "b".zip']
    assert (fake.posted[-1].text, fake.posted[-1].buttons, fake.refusals) == ("Done", [("OK", "ok")], [])


async def test_a_file_is_uploaded_once_for_all_chats(chat, file):
    fake, channel = chat
    reply = Reply("Done", files=[file("a.mp4", mp4())])
    await asyncio.gather(*(channel.send(each, reply, "k") for each in (fake.group, fake.other_group)))
    assert (len(fake.uploads), len(fake.files(fake.group)), len(fake.files(fake.other_group))) == (1, 1, 1)


@pytest.mark.parametrize("content", [b"not a picture", png(size=10 * MB + 1)], ids=["broken", "large"])
async def test_a_picture_that_the_service_would_not_show_goes_as_a_file(chat, file, content):
    fake, channel = chat
    await channel.send(fake.group, Reply("Done", files=[file("a.png", content)]), "k")
    assert [(each.kind, each.name, len(each.content)) for each in fake.files()] == [
        ("file", "a.png", len(content))
    ]


@pytest.mark.parametrize(("size", "cause"), [(0, "empty"), (30 * MB + 1, "limit of"), (9, "No such file")])
async def test_a_file_that_cannot_be_uploaded_is_refused_with_the_cause_and_no_call(chat, size, cause):
    fake, channel = chat
    with pytest.raises(Undelivered) as refusal:
        await channel.upload(File("/nonexistent/a.mp4", "a.mp4", size))
    assert cause in in_words(refusal.value.why)
    assert (refusal.value.remedy, fake.refusals) == ("give_up", [])


async def test_an_upload_that_fails_in_passing_is_made_again(chat, file):
    fake, channel = chat
    clip = file("a.mp4", mp4())
    fake.fail_next = [232096 if fake.name == "feishu" else -1]
    with pytest.raises(Undelivered) as refusal:
        await channel.upload(clip)
    assert refusal.value.remedy == "retry"
    await channel.upload(clip)
    assert len(fake.uploads) == 1


async def test_a_retry_posts_only_what_is_missing(chat, file):
    fake, channel = chat
    reply = Reply("Done", files=[file("a.txt", b"first"), file("b.txt", b"second")])
    too_fast = iter([False, True])
    fake._too_fast = lambda where: where == fake.group and next(too_fast, False)
    with pytest.raises(Undelivered):
        await channel.send(fake.group, reply, "k")
    await channel.send(fake.group, reply, "k")
    assert ([each.name for each in fake.files()], len(fake.posted)) == (["a.txt", "b.txt"], 3)


async def test_an_upload_that_the_service_has_forgotten_is_made_again(chat, file):
    fake, channel = chat
    clip = file("a.mp4", mp4())
    await channel.upload(clip)
    fake.uploads.clear()
    await channel.send(fake.group, Reply("Done", files=[clip]), "k")
    assert ([each.kind for each in fake.files()], len(fake.refusals)) == (["video"], 1)


@on_wecom
async def test_media_that_keeps_being_refused_does_not_take_the_text_with_it(chat, file):
    fake, channel = chat
    fake.media_life = 0
    with pytest.raises(Undelivered) as refusal:
        await channel.send(fake.group, Reply("Done", files=[file("a.mp4", mp4())]), "k")
    assert (refusal.value.remedy, fake.refusals) == ("shorten", [40007, 40007])


async def test_an_upload_fails_at_once_when_wecoms_connection_is_lost(file, monkeypatch):
    async with FakeWeCom() as fake, running_channel(fake) as (channel, handler):
        await handler.reaches("up")
        monkeypatch.setattr(fake, "_upload", lambda *_: fake.drop())
        with pytest.raises(Undelivered) as refusal:
            await asyncio.wait_for(channel.upload(file("a.mp4", mp4())), 10)
        assert refusal.value.remedy == "retry"


@on_feishu
async def test_a_stale_token_is_replaced_in_the_middle_of_an_upload(chat, file):
    fake, channel = chat
    fake.token = "t-second"
    await channel.upload(file("a.pdf", b"%PDF-1.7"))
    assert [each.content for each in fake.uploads.values()] == [b"%PDF-1.7"]


@on_feishu
async def test_pictures_share_one_card_and_still_come_where_cards_do_not(chat, file):
    fake, channel = chat
    reply = Reply(
        "Charts", files=[file("a.png", png()), file("b.png", png(2)), file("wide.png", png(12_001))]
    )
    await channel.send(fake.group, reply, "first")
    assert [[each.kind for each in posted.files] for posted in fake.posted] == [
        ["file"],
        ["picture", "picture"],
    ]
    fake.takes_cards = False
    await channel.send(fake.other_group, reply, "second")
    assert [each.kind for each in fake.files(fake.other_group)] == ["file", "picture", "picture"]


@on_feishu
async def test_a_missing_scope_is_named(chat, file):
    fake, channel = chat
    fake.scopes.remove("im:resource")
    with pytest.raises(Undelivered) as refusal:
        await channel.upload(file("a.png", png()))
    assert refusal.value.remedy == "give_up"
    assert "im:resource" in in_words(refusal.value.why)


async def test_a_table_keeps_its_cells_as_text(chat):
    fake, channel = chat
    rows = [["店", "**sum**"], ["<at id=all>", "-1"], ["", "a_b *c*"]]
    await channel.send(fake.group, Reply("Sales", [Section("the same as text", rows=rows)]), "k")
    [posted] = fake.posted
    assert [[cell.replace("＜", "<") for cell in row] for row in posted.tables[0]] == rows
    assert not fake.is_markup(posted)
    assert "the same" not in posted.text


async def test_a_download_is_a_link_whatever_the_files_name(chat):
    fake, channel = chat
    link = Button("a] [b.mp4", "https://cron.example/files/token")
    await channel.send(fake.group, Reply("Done", [Section("as text", link=link)]), "k")
    if fake.name == "feishu":
        assert fake.posted[0].buttons == [(link.label, link.command)]
    else:
        assert f"[a］ ［b.mp4]({link.command})" in fake.posted[0].raw["markdown"]["content"]


def test_the_terminal_prints_the_path():
    reply = Reply("Done", [Section("a | b", rows=[["a", "b"]])], files=[File("/out/a.mp4", "a.mp4", 9)])
    assert terminal.draw(reply, io.StringIO()) == "Done\na | b\n/out/a.mp4"


UPLOADER = """
import asyncio, sys, tracemalloc
from bot.reply import File
from tests.bot.channels.helpers import running_channel

class Remote:
    name, env = sys.argv[1], dict(pair.split("=") for pair in sys.argv[4:])

async def main():
    async with running_channel(Remote()) as (channel, handler):
        await handler.reaches("up")
        tracemalloc.start()
        await channel.upload(File(sys.argv[2], "a.bin", int(sys.argv[3])))
        print(tracemalloc.get_traced_memory()[1])

asyncio.run(main())
"""


@pytest.mark.slow
@pytest.mark.parametrize("make_fake", [lambda: FakeFeishu(http=True), FakeWeCom], ids=["feishu", "wecom"])
async def test_an_upload_holds_only_a_piece_of_the_file_in_memory(make_fake, file):
    """It runs in another process, since the fake does hold all of it."""
    large = file("a.bin", bytes(20 * MB))
    async with make_fake() as fake:
        arguments = [fake.name, large.path, str(large.size), *map("=".join, fake.env.items())]
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", UPLOADER, *arguments, stdout=asyncio.subprocess.PIPE
        )
        printed, _ = await process.communicate()
        assert [len(each.content) for each in fake.uploads.values()] == [large.size]
        assert int(printed.split()[-1]) < 4 * MB
