"""Skills and credentials for the tests of the HTTP server."""

import base64
import hmac
import re
import time
from html.parser import HTMLParser

from storage import jobs, task_inputs
from storage.queries import dashboard
from tests.world import TOKEN, until

BROWSER = {"Accept": "text/html"}
PUBLIC_URL = "https://cron.example.com"
READ_TOKEN = "test-read-token-0123456789"
SKILLS = """
[skills.keep]
params = { branch = "main", force = false }
accept = '[a-z0-9.]+'
steps = [{ run = '''
echo "$CRONBEAT_ITEM $CRONBEAT_PARAM_BRANCH" >> "$CRONBEAT_TASK.items"
[ -z "$CRONBEAT_PAYLOAD" ] || cp "$CRONBEAT_PAYLOAD" "$CRONBEAT_TASK.payload"
''' }]

[skills.risky]
params.code = "1"
params.flag = { default = "-q", choices = ["-q", "-v"] }
params.slug = { default = "a", pattern = '(a|aa)+' }
steps = [{ run = ["python3", "-c", "print({code})", "{flag}", "{slug}"] }]

[skills.gate]
description = "Waits for the file `open`"
steps = [{ run = 'echo "at the gate"; until [ -e open ]; do sleep 0.05; done; echo "through"' }]

[skills.broken]
retries = 0
steps = [{ run = 'echo "private" >&1; echo "<script>alert(1)</script>" >&2; exit 3' }]

[skills.files]
description = "\\"'><img/src=x><script>alert(1)</script>{{7*7}}"
params = { note = "" }
source = { dir = "inbox", settle = "0s" }
retries = 0
alert_after = 1
heartbeat_interval = "100ms"
steps = [{ run = '''
case "$CRONBEAT_ITEM" in *slow*) echo "live $CRONBEAT_PARAM_NOTE"; sleep 60;; esac
echo "$CRONBEAT_PARAM_NOTE" >&2; exit 1
''' }]
"""


class Page(HTMLParser):
    """Refuses any markup that is not ours."""

    def __init__(self, html):
        super().__init__()
        self.text, self.commands = "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert not any(name == "style" or name.startswith("on") for name in attributes)
        if tag in ("script", "img", "link"):
            assert attributes.get("src", attributes.get("href", "")).startswith(("static/", "tasks/T"))
        self.commands += [attributes["data-command"]] if "data-command" in attributes else []

    def handle_data(self, data):
        self.text += data


async def page(client, path, status=200, **headers):
    response = await client.get(path, headers=BROWSER | headers)
    assert (response.status, response.history) == (status, ()), path
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "unsafe" not in response.headers["Content-Security-Policy"]
    return Page(await response.text())


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def github(secret, body, event="push", **more):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": event, **more}


def gitee_signed(secret, age=0):
    stamp = str(int((time.time() - age) * 1000))
    signature = hmac.digest(secret.encode(), f"{stamp}\n{secret}".encode(), "sha256")
    return {"X-Gitee-Token": base64.b64encode(signature).decode(), "X-Gitee-Timestamp": stamp}


async def post(client, headers, body=b"", path="/hooks/deploy"):
    async with client.post(path, data=body, headers=headers) as response:
        return response.status, await response.json()


async def set_secret(world, secret):
    await world.runtime.store.write(lambda: jobs.set_hook_secret(jobs.by_name("deploy"), secret))


async def stored(world, answer):
    """The items and payload that were stored with a task."""
    kept = await world.runtime.store.read(lambda: task_inputs.load(int(answer["id"][1:])))
    return kept.items, kept.payload and bytes(kept.payload)


async def log_in(client, token=TOKEN):
    """Returns the session's CSRF token."""
    return csrf_of(await (await client.post("/login", data={"token": token})).text())


def csrf_of(html):
    return re.search(r'data-csrf="(\w*)"', html)[1]


async def alerted(world):
    """The newest alert, once it has been routed and so waits for an answer."""
    return (await until(lambda: world.runtime.store.read(lambda: dashboard.unanswered(time.time()))))[0]
