"""Draws a bar chart as a PNG file, with the standard library alone."""

import struct
import zlib

WIDTH, HEIGHT = 840, 400
LEFT, TOP, BOTTOM = 96, 30, 360  # of the area with the bars
WHITE, GREY, BLACK, BLUE = b"\xff\xff\xff", b"\xdd\xdd\xdd", b"\x33\x33\x33", b"\x33\x70\xff"
# Each digit is five rows of three dots. A row is an octal digit, whose bits are its dots.
DIGITS = ["75557", "26227", "71747", "71717", "55711", "74717", "74757", "71111", "75757", "75717"]
DOT = 3  # pixels


class Canvas:
    """A white picture to draw on."""

    def __init__(self) -> None:
        self.rows = [bytearray(WHITE * WIDTH) for _ in range(HEIGHT)]

    def fill(self, left: int, top: int, width: int, height: int, colour: bytes) -> None:
        for row in self.rows[top : top + height]:
            row[left * 3 : (left + width) * 3] = colour * width

    def number(self, value: int, centre: int, top: int) -> None:
        digits = str(value)
        left = max(centre - len(digits) * 2 * DOT, 0)
        for place, digit in enumerate(digits):
            for y, dots in enumerate(DIGITS[int(digit)]):
                for x, dot in enumerate(f"{int(dots):03b}"):
                    if dot == "1":
                        self.fill(left + (place * 4 + x) * DOT, top + y * DOT, DOT, DOT, BLACK)

    def png(self) -> bytes:
        header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 2, 0, 0, 0)  # 8-bit RGB
        pixels = zlib.compress(b"".join(b"\0" + row for row in self.rows))
        chunks = [b"IHDR" + header, b"IDAT" + pixels, b"IEND"]
        framed = (
            struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
        )
        return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def bar_chart(values: list[int]) -> bytes:
    """Return a chart with a bar for each value, numbered from 0. A value below 0 gets no bar."""
    canvas, column = Canvas(), (WIDTH - LEFT - 20) // len(values)
    quarter = max(values) // 4 + 1 if max(values) > 0 else 1
    for line in range(5):
        y = BOTTOM - (BOTTOM - TOP) * line // 4
        canvas.fill(LEFT, y, column * len(values), 1, GREY)
        canvas.number(quarter * line, LEFT // 2, y - 2 * DOT)
    for index, value in enumerate(values):
        left, height = LEFT + index * column, (BOTTOM - TOP) * max(value, 0) // (4 * quarter)
        canvas.fill(left + 3, BOTTOM - height, column - 6, height, BLUE)
        canvas.number(index, left + column // 2, BOTTOM + 10)
    return canvas.png()
