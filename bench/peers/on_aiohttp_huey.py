"""An aiohttp server that checks a webhook's signature, enqueues its body to huey on SQLite, and answers 202.

It is as durable as ours: WAL, `synchronous=FULL`, and the commit before the answer. It does less, since it
neither parses the body, nor looks for a repeated delivery, nor logs. No consumer competes for its database.
"""

import hashlib
import hmac
import sys

from aiohttp import web
from huey import SqliteHuey

PORT, SECRET = int(sys.argv[1]), sys.argv[2].encode()
huey = SqliteHuey(filename="huey.db", fsync=True)  # synchronous=FULL, with WAL


@huey.task()
def handle(payload):
    pass


async def receive(request):
    body = await request.read()
    expected = "sha256=" + hmac.new(SECRET, body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(request.headers.get("X-Hub-Signature-256", ""), expected):
        raise web.HTTPUnauthorized
    return web.json_response({"id": handle(body).id}, status=202)


app = web.Application()
app.router.add_post("/hooks/{job}", receive)
web.run_app(app, host="127.0.0.1", port=PORT, access_log=None, print=None)
