import pytest

from tests.openclaw.bridged import BridgedGateway


@pytest.fixture(scope="session")
def bridged(tmp_path_factory):
    """The real Gateway with our plugin installed. It is slow to start, so all tests share one."""
    with BridgedGateway() as gateway:
        gateway.connect(tmp_path_factory.mktemp("bridged"))
        yield gateway
