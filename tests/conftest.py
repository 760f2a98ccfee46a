import os

import pytest

from storage.db import database as storage
from storage.migrations import open_database
from tests.openclaw.gateway import Gateway
from tests.postgres import Cluster
from tests.scheduler.engine import Engine
from tests.world import Service, World


def pytest_collection_modifyitems(items):
    """Skip the slow tests outside CI, and put the long tests of the whole program first.

    In that order, no worker is left alone with a long test at the end.
    """
    if not os.environ.get("CRONBEAT_TEST_ALL"):
        for item in items:
            if _is_slow(item):
                item.add_marker(pytest.mark.skip(reason="slow: set CRONBEAT_TEST_ALL=1 to run it"))
    items.sort(key=lambda item: item.path.parent.name != "tests")


def _is_slow(item):
    """Marked so, or on a PostgreSQL server, or on the real program, which takes seconds to start."""
    is_marked = item.get_closest_marker("slow") or item.get_closest_marker("alone")
    return is_marked or not {"cluster", "service"}.isdisjoint(item.fixturenames)


@pytest.fixture(autouse=True)
def _no_settings_of_this_machine(monkeypatch, tmp_path):
    for key in list(os.environ):
        if key.startswith(("CRONBEAT_", "FEISHU_", "WECOM_", "OPENCLAW_")) and key != "CRONBEAT_TEST_ALL":
            monkeypatch.delenv(key)
    monkeypatch.setenv("CRONBEAT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture(scope="session")
def gateway():
    """The real OpenClaw with a scripted model. It is slow to start, so all tests share one."""
    with Gateway() as running:
        yield running


@pytest.fixture
def openclaw(gateway, monkeypatch):
    """The shared Gateway, with its model's script cleared and its `openclaw` first on the PATH."""
    gateway.model.reset()
    monkeypatch.setenv("PATH", gateway.path)
    yield gateway
    gateway.model.reset()


@pytest.fixture
def database(tmp_path):
    """An empty SQLite database, open in this process."""
    open_database(str(tmp_path / "cronbeat.db"), backups=tmp_path / "backups")
    yield
    storage.disconnect()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database_url(request):
    """Empty for SQLite in the home."""
    return "" if request.param == "sqlite" else request.getfixturevalue("cluster").new_database()


@pytest.fixture
def any_database(database_url, tmp_path):
    """An empty database of each kind in turn, open in this process."""
    open_database(database_url or str(tmp_path / "cronbeat.db"), backups=tmp_path / "backups")
    yield
    storage.disconnect()


@pytest.fixture
async def world(tmp_path):
    """The service inside the test's process, not yet started."""
    made = World(tmp_path / "home")
    yield made
    await made.stop()


@pytest.fixture
def service(tmp_path):
    """The real `cronbeat` program in a scratch home, not yet started."""
    made = Service(tmp_path / "home")
    yield made
    made.close()


@pytest.fixture
def engine(any_database, tmp_path):
    """The scheduler without the bot, on each kind of database in turn."""
    made = Engine(tmp_path / "home")
    yield made
    made.close()
