"""A network namespace with only loopback, for a program that would otherwise call out."""

import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

from tests.needs import lacking, need

UNSHARE = ["--user", "--map-root-user", "--net"]
# Runs in the namespace. A socket stays in the namespace that made it, so this hands out listening ones.
KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
parent = socket.socket(fileno=0)
parent.send(b"up")
while port := parent.recv(16):
    with socket.create_server(("127.0.0.1", int(port))) as listener:
        socket.send_fds(parent, [b"listening"], [listener.fileno()])
"""


class Network:
    """Run a program inside with `[*network.enter, PROGRAM]`. Only `listen` and `expose` lead out."""

    def __enter__(self):
        unshare, nsenter = need("unshare"), need("nsenter")
        if subprocess.run([unshare, *UNSHARE, "true"], capture_output=True).returncode:
            lacking("the right to make a network namespace")
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen([unshare, *UNSHARE, sys.executable, "-c", KEEPER], stdin=theirs)
        assert self._channel.recv(16) == b"up"
        self.enter = [nsenter, f"--target={self._keeper.pid}", "--user", "--net", "--preserve-credentials"]
        self._exposed = {}
        return self

    def __exit__(self, *_):
        for listener in self._exposed.values():
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        self._channel.close()
        self._keeper.wait()

    def listen(self, port=0):
        """A socket of this process that listens on the namespace's loopback."""
        self._channel.send(str(port).encode())
        _, [descriptor], _, _ = socket.recv_fds(self._channel, 16, 1)
        listener = socket.socket(fileno=descriptor)
        listener.set_inheritable(False)
        return listener

    def expose(self, port):
        """Make a server of the test's, on 127.0.0.1, reachable inside at the same address."""
        if port not in self._exposed:
            self._exposed[port] = self.listen(port)
            threading.Thread(target=_accept, args=(self._exposed[port], port), daemon=True).start()


def _accept(listener, port):
    with suppress(OSError):
        while True:
            threading.Thread(target=_relay, args=(listener.accept()[0], port), daemon=True).start()


def _relay(inside, port):
    with suppress(OSError), ExitStack() as stack:
        stack.enter_context(inside)
        outside = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        other = {inside: outside, outside: inside}
        while True:
            for ready in select.select(list(other), [], [])[0]:
                if not (data := ready.recv(65536)):
                    return
                other[ready].sendall(data)
