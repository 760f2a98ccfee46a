"""What particular senders need: Gitee, Gitea's form, GitLab and Alertmanager."""

import json
from urllib.parse import urlencode

from storage import jobs
from tests.bot.web.helpers import bearer, gitee_signed, github, post

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


async def test_gitee_names_its_events_as_gitlab_does(world, start_web):
    client = await start_web()
    await world.data("edit deploy hook_events=push")
    signed = gitee_signed(world.secret)
    assert await post(client, signed | {"X-Gitee-Event": "Push Hook"}) == (202, {"id": "T1"})
    assert (await post(client, signed | {"X-Gitee-Event": "Note Hook"}))[1]["ignored"] == "event"
    assert (await post(client, signed | {"X-Gitee-Ping": "true"}))[1]["ignored"] == "ping"


async def test_a_signature_over_the_json_does_not_cover_other_fields_of_a_form(world, start_web):
    client = await start_web()
    signed = github(world.secret, b"{}") | FORM
    assert (await post(client, signed, urlencode({"payload": "{}", "ref": "main"})))[0] == 401
    assert (await post(client, signed, urlencode({"payload": "[]"})))[0] == 401
    assert (await post(client, signed, "payload="))[0] == 401
    assert (await post(client, signed, urlencode({"payload": "{}"})))[0] == 202


async def test_only_gitlab_gets_200_from_a_paused_job(world, start_web):
    client = await start_web()
    gitlab = {"X-Gitlab-Token": world.secret, "X-Gitlab-Event": "Push Hook"}
    assert await post(client, gitlab | {"Idempotency-Key": "before"}) == (202, {"id": "T1"})
    await world.data("pause deploy")

    assert await post(client, gitlab) == (200, {"id": None, "ignored": "paused"})
    assert await post(client, gitlab | {"Idempotency-Key": "before"}) == (202, {"id": "T1"})
    for other in (bearer(world.secret), github(world.secret, b""), gitee_signed(world.secret)):
        assert (await post(client, other))[0] == 409
    assert len(await world.data("tasks")) == 1


async def test_the_alertmanager_recipe_restarts_only_for_critical_alerts_that_fire(world, start_web):
    client = await start_web()
    await world.data("edit deploy hook_events=firing hook_filter=alerts.labels.severity=critical")

    async def notify(**status_by_severity):
        alerts = [
            {"status": status, "fingerprint": severity, "startsAt": "01:00", "labels": {"severity": severity}}
            for severity, status in status_by_severity.items()
        ]
        _, answer = await post(
            client, bearer(world.secret), json.dumps({"status": "firing", "alerts": alerts})
        )
        return answer["id"] or answer["ignored"]

    assert await notify(critical="firing") == "T1"
    assert await notify(critical="firing", warning="firing") == "T1"
    assert await notify(critical="firing", warning="resolved") == "T1"
    assert await notify(critical="resolved", warning="firing") == "filter"

    await world.data("edit deploy hook_filter=alerts.labels.severity=critical,alerts.status=firing")
    assert await notify(critical="resolved", warning="firing") == "filter"
    await world.data("edit deploy hook_filter=alerts.labels.severity=critical,alerts.status=resolved")
    assert await notify(critical="firing", warning="resolved") == "filter"
    assert await notify(critical="resolved", warning="firing") == "T2"


async def test_the_old_address_of_a_renamed_job_keeps_working(world, start_web):
    client = await start_web()
    assert await post(client, bearer(world.secret)) == (202, {"id": "T1"})
    await world.runtime.store.write(lambda: jobs.rename(jobs.by_name("deploy"), "release"))
    assert await post(client, bearer(world.secret)) == (202, {"id": "T2"})
    assert (await world.data("task T2"))["job"] == "release"
