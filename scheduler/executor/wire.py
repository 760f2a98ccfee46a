"""Messages over a pair of pipes: each is its length and then `marshal`, the fastest standard codec."""

import marshal
import os
from typing import Any

VERSION = 4  # which every Python that the runner supports can read
CHUNK = 65536
_SMALLEST_PIPE = 4096  # no pipe holds fewer bytes
RESEND_SPEC = "resend"  # from a supervisor that no longer has the spec of the attempt that it is to start


def frame(message: Any) -> bytes:
    """Return a message as the bytes that are written to a pipe."""
    body = marshal.dumps(message, VERSION)
    return len(body).to_bytes(4, "big") + body


class Wire:
    """One end of a two-way connection. No method blocks."""

    def __init__(self, reads: int, writes: int) -> None:
        self.reads, self.writes = reads, writes
        self.unsent = bytearray()
        self.ended = False  # the other side is gone
        self.more_to_read = False  # the other side may hold more than the pipe took
        self._partial = bytearray()
        os.set_blocking(reads, False)
        os.set_blocking(writes, False)

    def send(self, message: Any) -> None:
        """Queue a message, and write as much as the pipe takes now."""
        self.unsent += frame(message)
        self.flush()

    def flush(self) -> None:
        """Write as much of the queued bytes as the pipe takes."""
        try:
            del self.unsent[: os.write(self.writes, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # nobody listens, which `receive` will find out

    def receive(self) -> list[Any]:
        """Read from the pipe once, and return the messages that are now complete."""
        try:
            chunk = os.read(self.reads, CHUNK)
        except BlockingIOError:
            return []
        self.ended = not chunk
        first_ends = 4 + int.from_bytes(chunk[:4], "big")
        if first_ends == len(chunk) and first_ends < _SMALLEST_PIPE and not self._partial:
            self.more_to_read = False
            return [marshal.loads(chunk[4:])]  # the usual case: one whole message
        data, messages = self._partial, []
        data += chunk
        while data:
            end = 4 + int.from_bytes(data[:4], "big")
            if len(data) < end:
                break
            with memoryview(data) as view:  # a slice would copy a large payload once more
                messages.append(marshal.loads(view[4:end]))
            del data[:end]
        self.more_to_read = bool(data) or len(chunk) >= _SMALLEST_PIPE
        return messages

    def close(self) -> None:
        if self.reads >= 0:
            os.close(self.reads)
            os.close(self.writes)
        self.reads = self.writes = -1
        self.unsent.clear()
        self.ended = True
