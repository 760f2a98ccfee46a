"""Messages over a pair of pipes, never blocking: a length, then `marshal`, the fastest codec at hand."""

import marshal
import os
from typing import Any

VERSION = 4  # which every Python that the runner supports can read
CHUNK = 65536


def frame(message: Any) -> bytes:
    body = marshal.dumps(message, VERSION)
    return len(body).to_bytes(4, "big") + body


class Wire:
    def __init__(self, reads: int, writes: int) -> None:
        self.reads, self.writes = reads, writes
        self.unsent = bytearray()
        self.ended = False  # the other side is gone
        self.hungry = False  # the other side may hold more than the pipe took
        self._partial = bytearray()
        os.set_blocking(reads, False)
        os.set_blocking(writes, False)

    def send(self, message: Any) -> None:
        self.unsent += frame(message)
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[: os.write(self.writes, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # nobody listens, which `receive` will find out

    def receive(self) -> list[Any]:
        try:
            chunk = os.read(self.reads, CHUNK)
        except BlockingIOError:
            return []
        self.ended = not chunk
        data, messages = self._partial, []
        data += chunk
        while data and len(data) >= (end := 4 + int.from_bytes(data[:4], "big")):
            messages.append(marshal.loads(data[4:end]))
            del data[:end]
        self.hungry = bool(data) or len(chunk) >= 4096  # no pipe holds less
        return messages

    def close(self) -> None:
        if self.reads >= 0:
            os.close(self.reads)
            os.close(self.writes)
        self.reads = self.writes = -1
        self.ended = True
