import pytest

from tests.bot.commands.desk import Desk


@pytest.fixture
def desk(database, tmp_path):
    made = Desk(tmp_path / "home")
    yield made
    made.close()


@pytest.fixture
def any_desk(any_database, tmp_path):
    """On each kind of database in turn."""
    made = Desk(tmp_path / "home")
    yield made
    made.close()
