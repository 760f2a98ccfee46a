"""Every page of the dashboard and every route that reads, on a small and a large installation."""

import asyncio
from typing import NamedTuple

from aiohttp.test_utils import TestClient, TestServer

from bench.growth.meter import Meter, wants_more
from bot.runtime import Runtime
from bot.web import api
from bot.web.app import make_app
from bot.web.dashboard import routes as dashboard
from storage.db import database
from storage.db.store import Store
from tests.world import TOKEN


class Page(NamedTuple):
    route: str
    address: str  # with names from `installation.fill` in braces
    unit: str = "request"
    needs_channel: bool = False  # without one it would offer no chats


PAGES = [
    Page("/", "/", "job"),
    Page("/jobs/{job}", "/jobs/busy"),
    Page("/jobs/{job}/edit", "/jobs/busy/edit", needs_channel=True),
    Page("/jobs/{job}/forms/{verb}", "/jobs/busy/forms/rename"),
    Page("/add", "/add", needs_channel=True),
    Page("/tasks/{task}", "/tasks/{failed}"),
    Page("/tasks/{task}", "/tasks/{batch}", "item"),
    Page("/tasks/{task}", "/tasks/{review}", "question"),
    Page("/tasks/{task}/items/{item}", "/tasks/{batch}/items/{item}", "item"),
    Page("/tasks/{task}/logs", "/tasks/{failed}/logs"),
    Page("/approvals", "/approvals", "question"),
    Page("/alerts", "/alerts", "job"),
    Page("/system", "/system", "job"),
    Page("/login", "/login"),
    Page("/healthz", "/healthz"),
    Page("/metrics", "/metrics", "job"),
    Page("/api/jobs", "/api/jobs", "job"),
    Page("/api/tasks", "/api/tasks?limit=100"),
    Page("/api/tasks", "/api/tasks?limit=100&job=busy"),
    Page("/api/tasks/{task}", "/api/tasks/{failed}"),
    Page("/api/tasks/{task}", "/api/tasks/{batch}", "item"),
    Page("/api/explain", "/api/explain?schedule=@daily"),
    Page("/api/openapi.json", "/api/openapi.json"),
]


def without_a_case():
    routes = {route.path for route in (*dashboard.routes, *api.routes) if route.method == "GET"}
    return sorted(path for path in routes - {page.route for page in PAGES} if not path.startswith("/static/"))


def measure(page, installation):
    """Return the least cost of a request, with the client's own share in it."""
    site, address = installation.site, page.address.format(**installation.names)

    async def request_repeatedly():
        runtime, costs = Runtime(site.settings, Store(), site.declarations, lambda: site.now), []
        headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "text/html"}
        async with TestClient(TestServer(make_app(runtime)), headers=headers) as client:
            if page.needs_channel:
                runtime.channels["feishu"] = None  # the form only asks which channels are turned on
            while wants_more(costs):
                with Meter(installation.count(page.unit)) as meter:
                    response = await client.get(address)
                    await response.read()
                assert response.status == 200, f"{address}: {response.status}"
                costs.append(meter.cost)
        await runtime.store.close()
        return min(costs)

    site.open()
    cost = asyncio.run(request_repeatedly())
    database.disconnect()
    return cost
