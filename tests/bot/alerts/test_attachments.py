"""Messages with files, from the outbox to the chat, on a clock that the test moves."""

import asyncio
import io
import itertools
import os
import re
import shutil
import threading

import pytest
from aiohttp.test_utils import TestClient, TestServer

from bot.alerts import files
from bot.channels.base import Channel
from bot.channels.terminal import Terminal
from bot.channels.uploads import MB
from bot.concurrency import cancel_all
from bot.web.app import make_app
from storage import outbox
from storage.messages import Files, MoreFiles, Said
from storage.models import Job
from storage.outbox import attachments, messages
from storage.outbox.attachments import Copy, Showing
from tests.bot.alerts.harness import DAY, MINUTE
from tests.fakes.media import mp4, png
from tests.world import until

URL = "https://cron.example"
CHAT = "feishu:oc_ops"
numbers = itertools.count()


def keep(home, name, content, published=False):
    """A copy as a `send` step leaves it. A number stands for so many zeros."""
    path = home / "out" / f".kept-{next(numbers)}" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(b"" if isinstance(content, int) else content)
    if isinstance(content, int):
        os.truncate(path, content)
    if published:
        os.link(path, home / "out" / name)
    return Copy(str(path), str(home / "out" / name), path.stat().st_size, path.stat().st_mtime_ns)


async def post(service, *copies, body=None, showing=Showing.UPLOAD, chats=(CHAT,), more=0):
    task = await service.task(await service.job(f"job{next(numbers)}", chats=chats), "succeeded")

    def store():
        message = outbox.post(body or Files("It is out"), service.now, task.job_id, task.id)
        attachments.attach(message, task.id, copies, more, showing)

    await service.runtime.store.write(store)
    return task


async def copies_left(service, seconds=0):
    await service.passes(seconds)
    await service.sender.flush(5)
    return sorted(path.name for path in service.home.glob("out/.kept-*/*"))


def link_in(posted):
    [(_, url)] = posted.buttons
    assert re.fullmatch(URL + "/files/[0-9a-f]{32}", url)
    return url.removeprefix(URL)


@pytest.fixture
async def service(alerts, feishu):
    return await alerts.start(CRONBEAT_PUBLIC_URL=URL, **feishu.env)


@pytest.fixture
async def http(service):
    async with TestClient(TestServer(make_app(service.runtime))) as client:
        yield client


async def test_one_upload_serves_two_chats_and_the_copy_goes_once_both_have_it(any_alerts, feishu):
    service = await any_alerts.start(**feishu.env)
    await post(service, keep(service.home, "a.mp4", mp4()), chats=[CHAT, "feishu:oc_other"])
    feishu._too_fast = lambda chat: chat == "oc_other"
    assert await copies_left(service) == ["a.mp4"]
    del feishu._too_fast
    assert await copies_left(service, MINUTE) == []
    assert [len(feishu.files(chat)) for chat in ("oc_ops", "oc_other")] == [1, 1]
    assert (len(feishu.uploads), feishu.posted[-1].text) == (1, "It is out")
    assert await service.runtime.store.read(attachments.Attachment.select().count) == 0


async def test_any_message_can_carry_a_file(service, feishu):
    await post(service, keep(service.home, "a.png", png()), body=Said("Look"))
    await service.passes()
    assert [(each.text, len(each.files)) for each in feishu.posted] == [("Look", 1)]


async def test_a_channel_that_takes_no_files_gets_the_text_and_a_link(service):
    received = []

    class TextOnly(Channel):
        listen = None

        async def send(self, chat, reply, key):
            received.append(reply)

    service.runtime.channels["wecom"] = TextOnly()
    await post(service, keep(service.home, "a.png", png()), chats=["wecom:wrOps"])
    assert await copies_left(service) == ["a.png"]
    [reply] = received
    assert not reply.files
    assert re.fullmatch(rf"It is out\n.*cannot take files.\na.png \(100 B\) {URL}/files/\w+", reply.text)


async def test_a_held_list_waits_for_its_time_and_a_muted_job_leaves_no_copy(service, feishu):
    task = await post(service, keep(service.home, "a.png", png()), body=MoreFiles(), showing=Showing.LINK)
    store = service.runtime.store
    await store.write(lambda: messages.hold(outbox.unrouted(1)[0], service.now + 30))
    assert await service.passes() == service.now + 30
    assert (await copies_left(service), feishu.posted) == (["a.png"], [])
    await service.passes(30)
    assert link_in(feishu.posted[0])

    await store.write(lambda: attachments.withdraw_of_task(task.id, service.now))
    muted = await post(service, keep(service.home, "b.png", png()))
    await store.write(
        lambda: Job.update(muted_until=service.now + DAY).where(Job.id == muted.job_id).execute()
    )
    assert (await copies_left(service), len(feishu.posted)) == ([], 1)


async def test_a_restart_sends_what_was_left(service, feishu):
    await post(service, keep(service.home, "a.pdf", b"%PDF-1.7"))
    feishu.fail_next = [502] * 9
    assert await copies_left(service) == ["a.pdf"]
    feishu.fail_next = []
    await service.start()
    assert await copies_left(service, MINUTE) == []
    assert [each.content for each in feishu.files()] == [b"%PDF-1.7"]


async def test_the_copy_goes_when_its_delivery_is_given_up(service, feishu):
    await post(service, keep(service.home, "a.pdf", b"%PDF-1.7"))
    feishu.fail_next = [502] * 99
    assert await copies_left(service) == ["a.pdf"]
    assert await copies_left(service, DAY + 1) == []


async def test_a_file_that_is_too_large_gets_a_link_that_plays_and_expires(service, feishu, http):
    await post(service, keep(service.home, "成片.mp4", 31 * MB))
    assert await copies_left(service) == ["成片.mp4"]
    [posted] = feishu.posted
    assert "limit of 30 MB" in posted.text
    assert posted.buttons[0][0] == "成片.mp4 (31 MB)"
    response = await http.get(link_in(posted), headers={"Range": "bytes=10-19"})
    assert (response.status, response.content_type, await response.read()) == (206, "video/mp4", bytes(10))
    assert response.content_disposition.filename == "成片.mp4"
    assert (await http.get("/files/" + "0" * 32)).status == 404

    service.now += 7 * DAY
    assert (await http.get(link_in(posted))).status == 404
    assert await copies_left(service) == []


async def test_a_link_to_a_disk_that_hangs_is_answered_with_the_cause(service, feishu, http, monkeypatch):
    await post(service, keep(service.home, "a.pdf", b"%PDF-1.7"), showing=Showing.LINK)
    await service.passes()
    disk_answers = threading.Event()
    monkeypatch.setattr("bot.web.files.holds_the_file", lambda *_: disk_answers.wait(5))
    monkeypatch.setattr("bot.web.files.DISK_TIMEOUT", 0.05)
    response = await http.get(link_in(feishu.posted[0]))
    disk_answers.set()
    assert response.status == 503
    assert await response.json() == {"error": service.runtime.tr()("files.disk_silent")}


@pytest.mark.parametrize("name", ["page.html", "drawing.svg", "paper.pdf", 'a"\r\nX: 1.txt'])
async def test_a_link_never_serves_active_content(service, feishu, http, name):
    await post(service, keep(service.home, name, b"<script>alert(1)</script>"), showing=Showing.LINK)
    await service.passes()
    response = await http.get(link_in(feishu.posted[0]))
    assert (response.content_type, response.content_disposition.type) == (
        "application/octet-stream",
        "attachment",
    )
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in response.headers["Content-Security-Policy"]


async def test_a_link_does_not_follow_what_was_put_in_its_files_place(service, feishu, http):
    copy = keep(service.home, "a.txt", b"public")
    await post(service, copy, showing=Showing.LINK)
    await service.passes()
    (service.home / "private").write_text("secret")
    os.unlink(copy.path)
    os.symlink(service.home / "private", copy.path)
    assert (await http.get(link_in(feishu.posted[0]))).status == 404


async def test_without_a_public_url_the_path_is_given_and_holds(alerts, feishu):
    service = await alerts.start(**feishu.env)
    published, private = (
        keep(service.home, "a.mp4", 31 * MB, published=True),
        keep(service.home, "b.mp4", 31 * MB),
    )
    await post(service, published, private)
    assert await copies_left(service) == ["b.mp4"]
    assert {published.origin, private.path} <= set(feishu.posted[0].text.splitlines())


async def test_an_app_without_the_scope_gives_a_link_and_names_the_scope(service, feishu):
    feishu.scopes.remove("im:resource")
    await post(service, keep(service.home, "a.png", png()))
    await service.passes()
    assert "im:resource" in feishu.posted[0].text
    assert link_in(feishu.posted[0])


async def test_a_share_that_is_mounted_late_is_waited_for_and_one_that_never_is_gets_named(service, feishu):
    late, lost = keep(service.home, "late.pdf", b"%PDF-1.7"), keep(service.home, "lost.pdf", b"%PDF-1.7")
    os.rename(service.home / "out", service.home / "unmounted")
    await post(service, late)
    await service.passes()
    os.rename(service.home / "unmounted", service.home / "out")
    await service.passes(MINUTE)
    assert [each.name for each in feishu.files()] == ["late.pdf"]

    shutil.rmtree(os.path.dirname(lost.path))
    await post(service, lost)
    for _ in range(files.TRIES_UNREADABLE + 1):
        await service.passes(2 * MINUTE)
    assert "lost.pdf was not uploaded. The service cannot read it" in feishu.posted[-1].text


async def test_an_alert_does_not_wait_for_a_slow_upload(service, feishu, monkeypatch):
    monkeypatch.setattr(files, "UPLOAD_WAIT", 0.05)
    channel, may_upload = service.runtime.channels["feishu"], asyncio.Event()
    upload = channel._api.upload

    async def slow_upload(*arguments):
        await may_upload.wait()
        return await upload(*arguments)

    monkeypatch.setattr(channel._api, "upload", slow_upload)
    await post(service, keep(service.home, "a.mp4", mp4()))
    passing = asyncio.create_task(service.passes())
    await service.fails(await service.job(chats=[CHAT]))
    await feishu.wait_for("ffmpeg")
    may_upload.set()
    await passing
    assert (len(feishu.uploads), len(feishu.files()), feishu.posted[-1].text) == (1, 1, "It is out")


async def test_many_files_are_a_few_uploads_some_links_and_a_count(service, feishu):
    await post(service, *(keep(service.home, f"{'图' * 70}{n}.png", png()) for n in range(25)), more=75)
    await service.passes()
    [posted] = feishu.posted
    assert (len(posted.files), len(posted.buttons)) == (10, 15)
    assert "And 75 more files" in posted.text


async def test_withdrawing_drops_what_is_unsent_and_ends_the_links(any_alerts, feishu):
    service = await any_alerts.start(CRONBEAT_PUBLIC_URL=URL, **feishu.env)
    linked = await post(service, keep(service.home, "a.mp4", 31 * MB))
    await service.passes()
    unsent = await post(service, keep(service.home, "b.mp4", mp4()))
    feishu.fail_next = [502]
    await service.passes()
    unrouted = await post(service, keep(service.home, "c.mp4", mp4()))
    await service.runtime.store.write(lambda: attachments.withdraw_of_job(linked.job_id, service.now))
    for task in (unsent, unrouted):
        await service.runtime.store.write(
            lambda task=task: attachments.withdraw_of_task(task.id, service.now)
        )
    assert await copies_left(service, MINUTE) == []
    assert len(feishu.posted) == 1


@pytest.fixture
def may_remove(monkeypatch):
    """Copies are removed only once this event is set."""
    remove, event = files._remove_copies, threading.Event()
    monkeypatch.setattr(files, "_remove_copies", lambda rows: event.wait(30) and remove(rows))
    return event


async def test_a_copy_that_is_withdrawn_during_a_removal_goes_right_after_it(service, may_remove):
    tasks = [await post(service, keep(service.home, name, 31 * MB)) for name in ("a.mp4", "b.mp4")]
    assert await copies_left(service) == ["a.mp4", "b.mp4"]
    for task in tasks:
        await service.runtime.store.write(
            lambda task=task: attachments.withdraw_of_task(task.id, service.now)
        )
        await service.sender.do_round()
    last_round, running = service.sender._round, asyncio.create_task(service.sender.run())
    await until(lambda: service.sender._round is not last_round and service.sender._round.done())

    may_remove.set()

    await until(lambda: not list(service.home.glob("out/.kept-*")))  # sooner than the sender's longest sleep
    await cancel_all([running])


async def test_a_removal_spares_the_copy_that_the_terminal_is_about_to_name(alerts, may_remove, monkeypatch):
    service, screen = await alerts.start(), io.StringIO()
    service.runtime.channels["terminal"] = Terminal(screen)
    await post(service, keep(service.home, "a.mp4", mp4(), published=True), chats=())
    await service.passes()
    attacher = service.sender._attacher
    for_terminal = attacher.for_terminal

    async def after_the_removal(*arguments):
        may_remove.set()
        await attacher.finish_removing()
        return await for_terminal(*arguments)

    monkeypatch.setattr(attacher, "for_terminal", after_the_removal)
    await post(service, private := keep(service.home, "b.mp4", mp4()), chats=())

    assert await copies_left(service) == ["b.mp4"]
    assert private.path in screen.getvalue()


async def test_pruning_a_message_removes_its_files(any_alerts, feishu):
    service = await any_alerts.start(CRONBEAT_PUBLIC_URL=URL, **feishu.env)
    await post(service, keep(service.home, "a.mp4", 31 * MB))
    assert await copies_left(service) == ["a.mp4"]
    await service.runtime.store.write(lambda: outbox.prune(service.now + 1))
    assert await copies_left(service) == []


async def test_the_terminal_alone_prints_a_path_that_exists(alerts):
    service, screen = await alerts.start(), io.StringIO()
    service.runtime.channels["terminal"] = Terminal(screen)
    published, private = (
        keep(service.home, "a.mp4", mp4(), published=True),
        keep(service.home, "b.mp4", mp4()),
    )
    await post(service, published, private, chats=())
    assert await copies_left(service) == ["b.mp4"]
    assert screen.getvalue().split("\n")[1:4] == ["It is out", published.origin, private.path]


SALES = [["门店", "金额"], ["北京, 朝阳", "1200"], ["上海", ""]]


@pytest.mark.parametrize(
    "content",
    [
        '门店,金额\n"北京, 朝阳",1200\n上海,\n'.encode(),
        '门店,金额\r\n"北京,\r\n朝阳",1200\r\n\r\n上海\r\n,\r\n'.encode("utf-8-sig"),
        '门店,金额\r\n"北京, 朝阳",1200\r\n上海,\r\n'.encode("gbk"),
        "门店\t金额\r\n北京, 朝阳\t1200\r\n上海\t\r\n".encode("utf-16"),
        "门店;金额\r北京, 朝阳;1200\r上海;".encode(),
    ],
    ids=["plain", "excel", "gbk", "utf-16 tabs", "semicolons"],
)
async def test_a_csv_is_a_table_however_it_was_saved(service, feishu, content):
    await post(service, keep(service.home, "sales.CSV", content), showing=Showing.TABLE)
    assert await copies_left(service) == []
    assert ([each.tables for each in feishu.posted], feishu.uploads) == ([[SALES]], {})


@pytest.mark.parametrize("row", ["1,2", ",".join(["宽" * 9] * 60)], ids=["long", "wide"])
async def test_a_table_that_does_not_fit_says_so_and_comes_with_its_file(service, feishu, row):
    await post(service, keep(service.home, "all.csv", f"{row}\n".encode() * 201), showing=Showing.TABLE)
    await service.passes()
    [table] = feishu.posted[-1].tables
    assert f"{len(table) - 1} of its 200 rows" in feishu.posted[-1].text
    assert ([each.name for each in feishu.files()], feishu.refusals) == (["all.csv"], [])


@pytest.mark.parametrize(
    "content", [b"PK\3\4\0\0\xff\xfe\0", b'a,b\n"never closed,1\n'], ids=["workbook", "quote"]
)
async def test_what_is_no_table_goes_as_a_file_and_says_so(service, feishu, content):
    await post(service, keep(service.home, "a.csv", content), showing=Showing.TABLE)
    await service.passes()
    assert [each.content for each in feishu.files()] == [content]
    assert "a.csv is not shown as a table" in feishu.posted[-1].text
