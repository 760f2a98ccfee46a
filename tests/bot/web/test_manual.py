"""The command lines of docs/webhooks.md and docs/http.md, run by a shell against the real program."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from tests.bot.web.helpers import github
from tests.needs import need
from tests.world import PROGRAM, TOKEN

ROOT = Path(__file__).parents[3]
SKILL = """
[skills.my_skill]
params = { crf = 23 }
source = { dir = "inbox", settle = "0s" }
steps = [{ run = ["true"] }]
"""


def blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return [block for kind, block in re.findall(r"(?s)```(\w*)\n(.*?)```", text) if not kind]


def test_the_recipes_work(service):
    need("curl")
    need("openssl")
    (service.home / "inbox").mkdir()
    (service.home / "inbox/a.mp4").write_text("a")
    service.start(SKILL)

    def sh(script, **env):
        script = re.sub(r"https://cron\.example\.com|http://127\.0\.0\.1:8750", service.url, script)
        script = f'set -e; cronbeat() {{ {shlex.join(PROGRAM)} "$@"; }}\n{script}'
        env = service.environ(TOKEN=TOKEN, **env)
        return subprocess.check_output(["sh", "-c", script], env=env, encoding="utf-8")

    def secret_of(job):
        return re.search(r"whsec_\S+", service.get("/chat", {"text": f"hook {job}"})["text"])[0]

    def starts(job, payload, headers):
        options = [f"-H{name}: {value}" for name, value in headers.items()]
        line = shlex.join(["curl", "-sSf", *options, "-d", json.dumps(payload), f"{service.url}/hooks/{job}"])
        return bool(json.loads(sh(line))["id"])

    add, start, signed, for_github, for_gitlab, for_alertmanager, watch, crontab = blocks("webhooks.md")
    sh(add)
    secret = secret_of("deploy")
    assert service.ended(json.loads(sh(start, SECRET=secret))["id"])["items"]["done"] == 1
    assert json.loads(sh(signed, SECRET=secret))["id"]

    sh(for_github)
    for ref, wanted in [("refs/heads/main", True), ("refs/heads/other", False)]:
        assert starts("deploy", {"ref": ref}, github(secret, json.dumps({"ref": ref}).encode())) is wanted

    sh(for_gitlab)
    for action, wanted in [("merge", True), ("open", False)]:
        headers = {"X-Gitlab-Token": secret, "X-Gitlab-Event": "Merge Request Hook"}
        assert starts("deploy", {"object_attributes": {"action": action}}, headers) is wanted

    sh(for_alertmanager)
    for status, wanted in [("firing", True), ("resolved", False)]:
        payload = {"status": status, "alerts": [{"labels": {"severity": "critical"}}]}
        assert starts("restart", payload, {"Authorization": f"Bearer {secret_of('restart')}"}) is wanted

    key = re.search(r"/ping/([\w-]+)", sh(watch))[1]
    sh("set +e; " + crontab.replace("0 2 * * * /usr/local/bin/backup.sh", "(exit 4)").replace("KEY", key))
    assert "status 4" in service.get("/api/tasks?job=backup")[0]["reason"]

    [lines] = blocks("http.md")
    chat, tasks, explained = (json.loads(sh(line)) for line in lines.splitlines())
    assert "restart" in chat["text"]
    assert len(tasks) == 5
    assert "02:00" in explained["description"]
