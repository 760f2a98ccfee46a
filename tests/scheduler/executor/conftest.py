import pytest

from tests.scheduler.executor.rig import Rig


@pytest.fixture
def steps(tmp_path, request):
    """One host. Parametrize it indirectly with True for the portable form."""
    rig = Rig(tmp_path, portable=getattr(request, "param", False))
    yield rig
    rig.host.close()
