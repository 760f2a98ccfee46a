"""Captures what steps print. It is masked first and capped second, so that no cut shows half a secret."""

import codecs
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

STDOUT, STDERR = 0, 1
MASK = b"***"
TAIL_LINES, TAIL_CHARS = 5, 500
MAX_SEARCHED = 16 * 1024 * 1024  # bytes of a step's standard output that `expect` sees
_MARKER_ROOM = 64


def encode(text: str) -> bytes:
    """Return text as UTF-8, giving back the original bytes of a file name that was not UTF-8."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def decode(data: bytes | bytearray) -> str:
    """Return bytes as text that any database can store."""
    return data.decode("utf-8", "replace").replace("\0", "\ufffd")  # PostgreSQL stores no NUL


@lru_cache(maxsize=64)
def _any_of(secrets: tuple[bytes, ...]) -> re.Pattern[bytes]:
    """Return a pattern that matches any of the secrets, and the longest where one holds another."""
    return re.compile(b"|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))


class Masker:
    """Replaces the secrets in one stream by `***`."""

    def __init__(self, secrets: list[bytes]) -> None:
        self._secrets = secrets
        self._pattern = _any_of(tuple(secrets))
        self._held = b""

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Return the masked chunk, less an ending that the next chunk could complete into a secret."""
        data = self._held + chunk
        cut = len(data) if last else min(self._partial_secret_at(data, secret) for secret in self._secrets)
        parts, done = [], 0
        for match in self._pattern.finditer(data):
            if match.start() >= cut:
                break
            parts += [data[done : match.start()], MASK]
            done = match.end()
        cut = max(cut, done)
        self._held = data[cut:]
        return b"".join(parts) + data[done:cut]

    @staticmethod
    def _partial_secret_at(data: bytes, secret: bytes) -> int:
        """Return where the data ends in the secret's first part, or the data's length if it does not."""
        at = max(0, len(data) - len(secret) + 1)
        while (at := data.find(secret[0], at)) >= 0:
            if secret.startswith(data[at:]):
                return at
            at += 1
        return len(data)


def mask(value: Any, secrets: list[bytes]) -> Any:
    """Replace the secrets in a text, or in the texts of a reason, by `***`."""
    if secrets and isinstance(value, str):
        return decode(Masker(secrets).feed(encode(value), last=True))
    if secrets and isinstance(value, dict):
        return {key: each if key == "code" else mask(each, secrets) for key, each in value.items()}
    return value


class CappedBuffer:
    """Keeps the head and the tail of a stream, and counts the bytes dropped between them."""

    def __init__(self, cap: int) -> None:
        self.data = bytearray()
        self.dropped = 0
        self._cap = cap

    def add(self, chunk: bytes | bytearray) -> None:
        self.data += chunk
        if (excess := len(self.data) - self._cap) > 0:
            del self.data[self._cap // 2 : self._cap // 2 + excess]
            self.dropped += excess

    def kept(self) -> bytearray:
        """Return the head and the tail, with a line between them that says how much was left out."""
        if not self.dropped:
            return self.data
        half = self._cap // 2
        room = min(_MARKER_ROOM, half)
        marker = b"\n[cronbeat: %d bytes left out]\n" % (self.dropped + room)
        return self.data[:half] + marker + self.data[half + room :]


class OutputCapture:
    """Collects one attempt's log, and the standard and error output of its running step."""

    def __init__(self, cap: int, secrets: list[bytes]) -> None:
        self.both = CappedBuffer(cap)
        self.stdout = CappedBuffer(cap)
        self.changed = False
        self.printed = 0  # bytes of standard output, with those that the cap drops
        self.sink: Callable[[bytes], None] | None = None  # takes standard output that is data, not a log
        self._cap, self._secrets = cap, secrets
        self.last_stdout: bytes | None = b""  # the last finished step's, exactly. None if it was cut
        # Of the running step:
        self.searched: bytearray | None = None  # its standard output past the cap too, if it has `expect`
        self._maskers: list[Masker] = []  # by stream; made at the first output, as many steps have none
        self._decoders: list[codecs.IncrementalDecoder] = []  # by stream, unless it prints UTF-8
        self._masked = CappedBuffer(cap)
        self._raw = b""
        self._errors = b""

    def feed(self, stream: int, chunk: bytes, *, last: bool = False) -> None:
        """Take the next chunk of the running step's standard or error output."""
        if self._decoders:
            chunk = encode(self._decoders[stream].decode(chunk, last))
        if stream == STDOUT and self.sink:
            self.sink(chunk)
            return
        if stream == STDOUT and self.searched is not None:
            self.searched += chunk[: MAX_SEARCHED - len(self.searched)]
        if stream == STDOUT and len(self._raw) <= self._cap:
            self._raw += chunk[: self._cap + 1]
        if self._secrets:
            self._maskers = self._maskers or [Masker(self._secrets), Masker(self._secrets)]
            chunk = self._maskers[stream].feed(chunk, last=last)
        if chunk:
            self.changed = True
            self.both.add(chunk)
            if stream == STDOUT:
                self._masked.add(chunk)
                self.printed += len(chunk)
            else:
                self._errors = (self._errors + chunk)[-8 * TAIL_CHARS :]

    def transcode_from(self, encoding: str) -> None:
        """Convert the running step's output from this encoding to UTF-8, until the step ends."""
        if encoding != "utf-8":
            decoder = codecs.getincrementaldecoder(encoding)
            self._decoders = [decoder("replace"), decoder("replace")]

    def result(self, text: str) -> None:
        """Make a step's return value its standard output. What it printed stays in the log."""
        self._flush()
        self._masked, self._raw = CappedBuffer(self._cap), b""
        if self.searched:
            self.searched.clear()
        self.feed(STDOUT, encode(text if text.endswith("\n") or not text else text + "\n"))

    def note(self, text: str) -> None:
        """Add a line of cronbeat's own to the log."""
        gap = "\n" if self.both.data and not self.both.data.endswith(b"\n") else ""
        self.both.add(encode(f"{gap}[cronbeat: {mask(text, self._secrets)}]\n"))
        self.changed = True

    def text(self) -> str:
        """Return the log so far."""
        return decode(self.both.kept())

    def tail(self) -> str:
        """Return the running step's last lines of error output, or else of standard output."""
        self._flush()
        text = decode(self._errors.strip() or self._masked.data[-8 * TAIL_CHARS :])
        lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        return "\n".join(lines[-TAIL_LINES:])[-TAIL_CHARS:]

    def end_step(self) -> str:
        """Close the running step's output, and return it as the next step's `{stdout}`.

        That is data, so it is returned unmasked, unless it was cut and could show half a secret.
        """
        self._flush()
        self._errors, self._decoders, self.searched = b"", [], None
        self.last_stdout = self._raw if len(self._raw) <= self._cap else None
        if not self._raw:
            return ""
        masked, raw = self._masked.kept(), self._raw
        self.stdout.add(masked)
        self._masked, self._raw = CappedBuffer(self._cap), b""
        return (raw if len(raw) <= self._cap else masked).decode("utf-8", "surrogateescape").rstrip("\r\n")

    def _flush(self) -> None:
        if self._maskers or self._decoders:
            self.feed(STDOUT, b"", last=True)
            self.feed(STDERR, b"", last=True)
