"""An aiohttp server whose one handler does nothing."""

import sys

from aiohttp import web


async def empty(request):
    return web.Response(status=202)


app = web.Application()
app.router.add_post("/hooks/{job}", empty)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None)
