"""A network namespace with only loopback, for a program that would otherwise call out."""

import select
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from tests.needs import lacking, need

UNSHARE = ["--user", "--map-root-user", "--net"]
# Runs in the namespace. A socket stays in the namespace that made it, so this hands them out.
KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
parent = socket.socket(fileno=0)
parent.send(b"up")
while port := parent.recv(16):
    with socket.socket() if port == b"client" else socket.create_server(("127.0.0.1", int(port))) as made:
        socket.send_fds(parent, [b"made"], [made.fileno()])
"""


class Network:
    """Run a program inside with `[*network.enter, PROGRAM]`.

    Only `listen` and `expose` lead out, and only `publish` leads in.
    """

    def __enter__(self):
        unshare, nsenter = need("unshare"), need("nsenter")
        if subprocess.run([unshare, *UNSHARE, "true"], capture_output=True).returncode:
            lacking("the right to make a network namespace")
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen([unshare, *UNSHARE, sys.executable, "-c", KEEPER], stdin=theirs)
        assert self._channel.recv(16) == b"up"
        self.enter = [nsenter, f"--target={self._keeper.pid}", "--user", "--net", "--preserve-credentials"]
        self._exposed, self._published, self._lock = {}, [], threading.Lock()
        return self

    def __exit__(self, *_):
        for listener in (*self._exposed.values(), *self._published):
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        self._channel.close()
        self._keeper.wait()

    def listen(self, port=0):
        """A socket of this process that listens on the namespace's loopback."""
        return self._socket(str(port).encode())

    def expose(self, port):
        """Make a server of the test's, on 127.0.0.1, reachable inside at the same address."""
        if port not in self._exposed:
            self._exposed[port] = self.listen(port)
            _forward(self._exposed[port], port, socket.socket)

    def publish(self, listener):
        """Pass what connects to this listening socket of the test's on to the same port inside."""
        self._published.append(listener)
        _forward(listener, listener.getsockname()[1], lambda: self._socket(b"client"))

    def _socket(self, request):
        with self._lock:
            self._channel.send(request)
            _, [descriptor], _, _ = socket.recv_fds(self._channel, 16, 1)
        made = socket.socket(fileno=descriptor)
        made.set_inheritable(False)
        return made


def _forward(listener, port, make_socket):
    def accept():
        with suppress(OSError):
            while True:
                pair = (listener.accept()[0], make_socket())
                threading.Thread(target=_relay, args=(*pair, port), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _relay(caller, onward, port):
    with suppress(OSError), caller, onward:
        onward.connect(("127.0.0.1", port))
        other = {caller: onward, onward: caller}
        while True:
            for ready in select.select(list(other), [], [])[0]:
                if not (data := ready.recv(65536)):
                    return
                other[ready].sendall(data)
