import socket
import subprocess
import sys

import pytest

from tests.openclaw.network import Network

pytestmark = pytest.mark.slow


def test_the_namespace_has_only_loopback_and_the_ports_that_were_exposed():
    def inside(code):
        program = [*network.enter, sys.executable, "-c", f"import socket; print({code})"]
        return subprocess.run(program, capture_output=True, text=True, timeout=30)

    with Network() as network, socket.create_server(("127.0.0.1", 0)) as server:
        assert inside("socket.if_nameindex()").stdout == "[(1, 'lo')]\n"
        port = server.getsockname()[1]
        greet = f"socket.create_connection(('127.0.0.1', {port})).send(b'hello')"
        assert "ConnectionRefusedError" in inside(greet).stderr
        network.expose(port)
        inside(greet)
        with server.accept()[0] as connection:
            assert connection.recv(5) == b"hello"
