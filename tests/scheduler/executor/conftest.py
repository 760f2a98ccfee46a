import pytest

from tests.scheduler.executor.driver import Driver


@pytest.fixture
def steps(tmp_path, request):
    """One supervisor. Parametrize it indirectly with True for the portable form."""
    driver = Driver(tmp_path, portable=getattr(request, "param", False))
    yield driver
    driver.supervisor.close()
