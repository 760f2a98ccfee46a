"""The smallest files that the fake chat services take for a picture or a video."""

import struct


def png(width=1, size=100):
    start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, 1)
    return start.ljust(size, b"p")


def mp4(size=100):
    return b"\0\0\0\x18ftypisom".ljust(size, b"v")
