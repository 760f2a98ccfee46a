import re
import time

from bot import links
from bot.channels.base import Incoming
from storage import people
from storage.db.errors import Unavailable
from storage.queries import job_lists
from tests.bot.web.helpers import (
    BROWSER,
    PUBLIC_URL,
    READ_TOKEN,
    Page,
    alerted,
    bearer,
    csrf_of,
    log_in,
    page,
)
from tests.world import TOKEN, until

HOSTILE = "\"'><img/src=x><script>alert(1)</script>{{7*7}}"


async def is_in(client, **headers):
    return (await client.get("/system", headers=headers)).status == 200


def later(world, seconds):
    world.runtime.now = lambda: time.time() + seconds


async def test_logging_in_leads_back_to_the_page_and_out_ends_the_session(world, start_web):
    client = await start_web()
    response = await client.get("/jobs/deploy", headers=BROWSER)
    assert response.url.path_qs == "/login?to=jobs/deploy"
    assert (await client.post("/login", data={"token": "wrong"})).status == 401
    assert not await is_in(client)
    response = await client.post("/login", data={"token": f" {TOKEN}\n", "to": "jobs/deploy"})
    assert (response.status, response.url.path) == (200, "/jobs/deploy")
    cookie = response.history[0].cookies["cronbeat_session"]
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "Lax", "")
    assert cookie.value.encode() not in b"".join(
        each.read_bytes() for each in world.home.glob("cronbeat.db*")
    )
    await client.post("/logout", data={"csrf": csrf_of(await response.text())})
    assert not await is_in(client, Cookie=f"cronbeat_session={cookie.value}")
    proxied = {"X-Forwarded-Proto": "https"}
    for to in ("//example.com", "https://example.com", "\\\\example.com", "\r\nSet-Cookie: a=b"):
        form = {"token": TOKEN, "to": to}
        response = await client.post("/login", data=form, headers=proxied, allow_redirects=False)
        assert response.headers["Location"].startswith("./")
        assert list(response.cookies) == ["cronbeat_session"]
        assert response.cookies["cronbeat_session"]["secure"]


async def test_a_session_ends_with_time_and_with_its_token(world, start_web):
    client = await start_web()
    await log_in(client)
    later(world, 7 * 86400 + 1)
    assert not await is_in(client)
    later(world, 0)
    assert await is_in(client)
    cookie = {"Cookie": f"cronbeat_session={next(iter(client.cookie_jar)).value}"}
    for token, status in [(TOKEN, 200), ("another-token-0123456789", 401)]:
        await world.stop()
        await world.start(CRONBEAT_API_TOKEN=token)
        assert (await client.get(f"{world.url}/system", headers=cookie)).status == status


async def test_a_login_link_works_once_for_ten_minutes_while_its_owner_is_an_admin(world, start_web):
    client, ann = await start_web(), "feishu:ou_ann"
    await world.runtime.store.write(lambda: people.grant(ann, "admin", ann, 0))

    async def code():
        return (await world.runtime.handle(Incoming("login", ann, ann))).data["url"].rpartition("=")[2]

    async def use(code):
        client.cookie_jar.clear()
        return await client.post("/login", data={"code": code})

    stale = await code()
    later(world, 601)
    assert (await use(stale)).status == 401
    fresh = await code()
    await page(client, f"/login?code={fresh}")  # as a chat's preview does
    assert not await is_in(client)
    assert [(await use(fresh)).status for _ in range(2)] == [200, 401]
    csrf = csrf_of(await (await use(await code())).text())
    second = await (await client.post("/do", data={"command": "login", "csrf": csrf})).text()
    await world.runtime.store.write(lambda: people.grant(ann, "member", ann, 0))
    assert not await is_in(client)
    assert (await use(re.search(r"code=(\w+)", second)[1])).status == 401


async def test_only_our_own_pages_can_send_a_command(world, start_web):
    client = await start_web()
    old, csrf = await log_in(client), await log_in(client)
    form = {"command": "pause deploy", "name": "new", "schedule": "manual", "skill": "keep"}
    for path in ("/do", "/say", "/add", "/explain", "/logout"):
        for proof, site in [
            ("", "same-origin"),
            (old, "same-origin"),
            (csrf, "cross-site"),
            (csrf, "same-site"),
        ]:
            response = await client.post(path, data=form | {"csrf": proof}, headers={"Sec-Fetch-Site": site})
            assert response.status == 403
    assert [job["paused"] for job in await world.data("list")] == [False]
    await client.post("/do", data=form | {"csrf": csrf})
    assert [job["paused"] for job in await world.data("list")] == [True]


async def test_the_form_adds_a_job_as_typed_or_says_why_not(world, start_web):
    client = await start_web()
    form = {"csrf": await log_in(client), "schedule": "每天凌晨2点", "skill": "keep", "tz": "Asia/Tokyo"}
    for name, why in [("two words", "two words"), ("deploy", "deploy")]:
        text = await (await client.post("/add", data=form | {"name": name})).text()
        assert 'data-go=""' in text
        assert why in Page(text).text
    form |= {"name": "夜间", "param.branch": "a b=c", "param.force": "", "options": "window=3h notify=always"}
    assert 'data-go="jobs/%E5%A4%9C%E9%97%B4"' in await (await client.post("/add", data=form)).text()
    job = await world.data("show 夜间")
    assert (job["params"], job["tz"], job["next"][10:]) == (
        {"branch": "a b=c"},
        "Asia/Tokyo",
        "T02:00:00+09:00",
    )
    assert "window=3h" in (await page(client, "/jobs/夜间")).text


async def test_an_alerts_link_shows_its_task_and_nothing_else_for_a_week(world, start_web):
    client = await start_web(CRONBEAT_PUBLIC_URL=PUBLIC_URL)
    await world.data("add nightly manual broken")
    await world.ended((await world.data("run nightly"))["id"])
    await world.data("run deploy")
    link = links.task_url(world.settings, 1, time.time()).removeprefix(PUBLIC_URL)
    shown = await page(client, link)
    assert "nightly" in shown.text
    assert "alert(1)" in shown.text
    assert "private" not in shown.text
    assert not shown.commands
    assert "private" in (await page(world.http, "/tasks/T1")).text
    key = link.partition("?")[2]
    others = [f"{path}?{key}&task=T1" for path in ("/tasks/T2", "/", "/jobs/nightly")] + ["/api/tasks/T1"]
    for path in (*others, link.replace("key=", "key=9"), link[:-1], "/tasks/T1?key=-", "/tasks/T1?key=密"):
        assert (await client.get(path)).status == 401, path
    later(world, links.TASK_LINK_LIFE + 1)
    response = await client.get(link, headers=BROWSER)
    assert response.url.path == "/login"
    assert "expired" in await response.text()


async def test_a_password_in_a_url_reaches_no_page_and_no_reader(world, start_web):
    client = await start_web()
    await log_in(client)
    await world.data("add site manual check_site url=http://me:first-secret@127.0.0.1/")
    await world.data("edit site url=http://me:second-secret@127.0.0.1/")
    shown = (await page(client, "/jobs/site")).text
    assert shown.count("me:***@") == 4 and "-secret" not in shown
    for token, password in ((READ_TOKEN, "***"), (TOKEN, "second-secret")):
        listed = await (await client.get("/api/jobs", headers=bearer(token))).json()
        [job] = [each for each in listed if each["name"] == "site"]
        assert job["params"]["url"] == f"http://me:{password}@127.0.0.1/"


async def test_every_page_in_both_languages_keeps_hostile_text_as_text(world, start_web, database_url):
    client = await start_web(CRONBEAT_DATABASE_URL=database_url)
    csrf = await log_in(client)
    (world.home / "inbox").mkdir()
    for n, name in enumerate([HOSTILE.replace("/", " "), "caf\udce9", "slow<b>"]):
        (world.home / "inbox" / name).write_text(str(n))
    await world.data(f"add 文件 0 2 * * * files batch_size=2 window=1h note=「{HOSTILE}」")
    await world.data("run 文件")
    await alerted(world)
    key = (await world.data("watch backup 0 2 1 1 *"))["ping_url"].rpartition("/")[2]
    await client.post(f"/ping/{key}/fail", data=HOSTILE)

    async def is_live():
        return "slow<b>" in (text := (await page(client, "/tasks/T1")).text) and f"live {HOSTILE}" in text

    await until(is_live)
    for lang, word in [("en-GB", "Overview"), ("fr, zh-CN;q=0.9", "总览")]:
        for path in (
            "/",
            "/alerts",
            "/jobs/文件",
            "/jobs/backup",
            "/tasks/T1",
            "/tasks/T2",
            "/add",
            "/jobs/文件/edit",
            "/system",
        ):
            text = (await page(client, path, **{"Accept-Language": lang})).text
            assert word in text and (HOSTILE in text or path in ("/system", "/jobs/backup")), path
    for path, status in [
        ("/?q=", 200),
        ("/login?to=", 200),
        ("/login?code=", 200),
        ("/jobs/", 404),
        ("/tasks/", 404),
    ]:
        await page(client, path + HOSTILE.replace("/", "%2F").replace("{{7*7}}", ""), status)
    for command in ("logs T2", "show 文件"):
        assert (
            HOSTILE
            in Page(await (await client.post("/do", data={"command": command, "csrf": csrf})).text()).text
        )
    assert "cancel T1" in (await page(client, "/tasks/T1")).commands
    await log_in(client, READ_TOKEN)
    assert not any(
        [(await page(client, path)).commands for path in ("/", "/tasks/T1", "/jobs/文件", "/alerts")]
    )


async def test_a_browser_gets_a_failure_as_a_page(world, start_web, monkeypatch):
    await start_web()

    def refuse():
        raise Unavailable("no route to db.internal")

    assert "nothing at this address" in (await page(world.http, "/no/such/page", 404)).text
    assert (await world.http.get("/api/nothing", headers=BROWSER)).content_type == "application/json"
    with monkeypatch.context() as patch:
        patch.setattr(job_lists, "job_states", refuse)
        text = (await page(world.http, "/", 503)).text
    assert "database is not available" in text
    assert "db.internal" not in text


async def test_jobs_are_paged_and_searched_and_trouble_comes_first(world, start_web, monkeypatch):
    monkeypatch.setattr("bot.web.dashboard.pages.overview.JOBS_A_PAGE", 2)
    await start_web()
    for command in ("add extra manual gate", "add zebra manual broken", "run zebra"):
        await world.data(command)
    await alerted(world)

    async def names(query):
        html = await (await world.http.get(f"/?{query}")).text()
        return re.findall(r'href="jobs/(\w+)', html.partition('id="jobs"')[2].partition("</section>")[0])

    assert [await names(query) for query in ("", "page=2", "page=99", "q=GATE", "q=nothing")] == [
        ["zebra", "deploy"],
        ["extra"],
        ["extra"],
        ["extra"],
        [],
    ]


async def test_waits_removed_jobs_and_the_services_own_troubles_are_shown(world, start_web, robots):
    robots.answers["phone"] = [(404, {})] * 9
    await start_web(OPENCLAW_CRON_LOOSE="0 2 1 1 *", CRONBEAT_ALERT_URLS=robots.url("phone"))

    async def shows(path, words):
        async def is_there():
            return words in (await page(world.http, path)).text

        await until(is_there)

    for command in ("add again manual broken retries=1", "run again", "add once manual broken", "run once"):
        await world.data(command)
    await shows("/tasks/T1", world.runtime.tr()("task.waits_backoff"))
    await shows("/alerts", "Not delivered")
    await shows("/", "Messages do not reach")
    await shows("/system", "not reached")
    await shows("/", "skill loose")
    await world.data("remove once")
    await shows("/tasks/T2", "status 3")
    world.declare("[skills.oops]\nstep = 1")
    await shows("/", "skills.oops")
