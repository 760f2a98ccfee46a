import pytest

from tests.bot.commands.client import Client


@pytest.fixture
def client(database, tmp_path):
    made = Client(tmp_path / "home")
    yield made
    made.close()


@pytest.fixture
def any_client(any_database, tmp_path):
    """On each kind of database in turn."""
    made = Client(tmp_path / "home")
    yield made
    made.close()
