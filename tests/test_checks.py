"""The built-in checks and the guards, from the typed command to the alert, with real servers and disks."""

import asyncio
import gzip
import shutil
import ssl
import subprocess
import sys

import pytest
from aiohttp import web

from bot.channels.base import Incoming
from scheduler.config import read_catalog
from tests.needs import need
from tests.world import until

PASSWORD = "s3cret-pw"


class Site:
    """A web server on the loopback address, which a test can take down."""

    def __init__(self):
        self.down, self.logins, self.runners = False, [], []

    async def start(self, tls=None):
        app = web.Application()
        app.router.add_get("/{page:.*}", self.answer)
        self.runners.append(runner := web.AppRunner(app, shutdown_timeout=0.01))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return f"127.0.0.1:{runner.addresses[0][1]}"

    async def answer(self, request):
        page = request.match_info["page"]
        self.logins.append((page, "Authorization" in request.headers))
        if self.down:
            raise web.HTTPBadGateway
        if page in ("go", "loop"):
            raise web.HTTPFound(request.query.get("to", "/loop"))
        if page == "slow":
            await asyncio.sleep(5)
        if page == "packed":
            return web.Response(body=gzip.compress("欢迎".encode()), headers={"Content-Encoding": "gzip"})
        if page == "big5":
            return web.Response(body="<meta charset=big5>歡迎".encode("big5"))
        if page == "entities":
            return web.Response(text="&#27426;&#36814;")
        return web.Response(body="<h1>欢迎 光临</h1>".encode("gbk"), content_type="text/html")


@pytest.fixture
async def site():
    made = Site()
    yield made
    for runner in made.runners:
        await runner.cleanup()


def certificate(folder, days):
    """Return a server's TLS context, and the file of its self-signed certificate."""
    need("openssl")
    key, cert = folder / "key.pem", folder / "cert.pem"
    options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-days", str(days), "-keyout", key, "-out", cert]
    subprocess.run(["openssl", *options.split(), *more], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    return context, str(cert)


async def run(world, job, pairs=""):
    return await world.ended((await world.data(f"run {job} {pairs}"))["id"])


async def told(world, count):
    """Wait for this many messages to be routed, and return (kind, text) for all that went out."""

    def read():
        from bot.alerts.render import Renderer
        from bot.locales import Translator
        from storage.outbox import Message

        renderer = Renderer(world.settings, world.runtime.declarations.catalog, Translator("en", "UTC", 0))
        rows = list(Message.select().order_by(Message.id))
        if len(rows) < count or not all(row.routed for row in rows):
            return None
        return [(row.kind, renderer.render(row).reply.text) for row in rows if not row.withheld]

    async def routed():
        return await world.runtime.store.read(read)

    return await until(routed)


@pytest.mark.slow
async def test_a_site_check_as_typed_in_chinese_alerts_once_and_recovers_once(world, site):
    host = await site.start()
    await world.start("")
    added = await world.say(f"添加 官网 每分钟 网站检查 url=http://{host}/ 包含=欢迎")
    assert "contains=欢迎" in added
    site.down = True
    await world.data("edit 官网 every second retries=0")
    [(kind, text)] = await told(world, 2)
    assert kind == "failed" and f"{host} failed its check: it answered with HTTP 502" in text
    assert "HTTP 502" in await world.say("why 官网")
    assert "HTTP 502" in await world.say("digest")
    site.down = False

    async def recovered():
        return [kind for kind, _ in await told(world, 3)] == ["failed", "recovered"]

    await until(recovered)


@pytest.mark.slow
async def test_what_a_site_check_accepts_and_what_it_names(world, site):
    host = await site.start()
    await world.start("")
    await world.data(f'add c manual 网站检查 网址="http://{host}/首页" 包含="欢迎 光临" 证书天数=3 retries=0')
    for pairs in ("", "packed 包含=欢迎", "big5 包含=歡迎", "entities 包含=欢迎", "go?to=/home"):
        assert (await run(world, "c", pairs and f"url=http://{host}/{pairs}"))["status"] == "succeeded", pairs
    for pairs, words in {
        "包含=再见": "does not contain “再见”",
        f"url=http://{host}/loop": "lead to no page",
        f"url=http://{host}/slow timeout=1s": "did not answer in full within 0.75 s",
    }.items():
        assert words in (await run(world, "c", pairs))["reason"]
    await site.runners[0].cleanup()
    assert "could not be reached" in (await run(world, "c"))["reason"]
    assert (await world.reply("add d manual check_site url=example")).refused


async def test_a_password_goes_to_its_own_site_alone(world, site):
    host, other = await site.start(), await site.start()
    await world.start("")
    url = f"http://me:{PASSWORD}@{host}/go?to=/go%3Fto=http://{other}/home"

    async def in_a_group(text):
        reply = await world.runtime.handle(Incoming(text, "terminal:owner", chat="terminal:g", trusted=True))
        return reply.text + repr(reply.sections)

    said = [await in_a_group(f"add c manual check_site url={url} retries=0")]
    assert (await run(world, "c"))["status"] == "succeeded"
    assert site.logins == [("go", True), ("go", True), ("home", False)]
    site.down = True
    task = (await run(world, "c"))["id"]
    commands = ["show c", "list", "why c", f"logs {task}", f"task {task}", f"edit c url={url}2", "undo"]
    said += [await in_a_group(command) for command in commands]
    assert "me:***@" in said[0]
    assert PASSWORD not in repr([said, await told(world, 1), world.log_lines()])


async def test_a_certificate_near_its_end_gives_one_clear_alert(world, site, tmp_path):
    tls, trusted = certificate(tmp_path, days=5)
    secure, plain = await site.start(tls), await site.start()
    await world.start("", SSL_CERT_FILE=trusted)
    await world.data(f"add c manual check_site url=http://{plain}/go?to=https://{secure}/")
    assert (await run(world, "c"))["status"] == "failed"
    [(_, text)] = await told(world, 1)
    assert "The certificate of 127.0.0.1 ends in 4 days" in text
    assert (await run(world, "c", "cert_days=3"))["status"] == "succeeded"
    stranger = await site.start(certificate(tmp_path / "home", days=90)[0])
    failed = await run(world, "c", f"url=https://{stranger}/ retries=0")
    assert "certificate is not accepted" in failed["reason"]


@pytest.mark.slow
async def test_a_memory_hog_gives_one_clear_alert(world):
    code = "import time; held = b'x' * (100 << 20); time.sleep(60)"
    await world.start(f"""[skills.hog]\nsteps = [{{ run = ["{sys.executable}", "-c", "{code}"] }}]""")
    await world.data("add h manual hog memory=50MB")
    task = (await world.data("run h"))["id"]
    [(_, text)] = await told(world, 1)
    assert "of memory, over its limit of 50 MB" in text
    assert (await world.data(f"task {task}"))["anomalies"] == 1  # it did not wait for the retries


async def test_a_nearly_full_disk_gives_one_clear_alert_from_the_check(world):
    await world.start("")
    await world.data(f"添加 盘 手动 磁盘检查 路径={world.home} 最少剩余=100%")
    await run(world, "盘")
    [(_, text)] = await told(world, 1)
    assert f"The disk of {world.home} has only" in text
    assert (await run(world, "盘", "min_free=1KB"))["status"] == "succeeded"
    assert "No such file" in (await run(world, "盘", "path=missing retries=0"))["reason"]


@pytest.mark.slow
async def test_work_waits_for_room_with_one_alert_and_goes_on_by_itself(world):
    need("fallocate")
    ballast = world.home / "ballast"
    await world.start(
        """[skills.s]
        source = { command = "seq 3" }
        output = "out"
        steps = [{ run = 'echo > "$CRONBEAT_OUT/$CRONBEAT_ITEM"' }]"""
    )
    size = 400 << 20  # far more than other tests write meanwhile
    await asyncio.to_thread(subprocess.run, ["fallocate", "-l", str(size), ballast], check=True)
    try:
        wanted = shutil.disk_usage(world.home).free + size // 2
        await world.data(f"add j manual s min_free={wanted >> 20}MB")
        task = (await world.data("run j"))["id"]
        [(_, text)] = await told(world, 1)
        assert "No item starts until there is room" in text

        async def why_says_so():
            return "min_free asks for" in await world.say("why j")

        await until(why_says_so)
        assert not list((world.home / "out").iterdir())
    finally:
        ballast.unlink()
    assert (await world.ended(task))["status"] == "succeeded"
    assert [kind for kind, _ in await told(world, 2)] == ["silent", "recovered"]


def test_an_own_skill_of_the_same_name_wins(tmp_path):
    catalog = read_catalog("[skills.check_site]\nsteps = [{ run = 'mine' }]", home=tmp_path, tz="UTC")
    snapshot = catalog.snapshot("网站检查", {})
    assert (snapshot.skill.steps[0].value, snapshot.options.retries) == ("mine", 3)
