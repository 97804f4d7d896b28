"""The header of an entry in a pack."""

from typing import NamedTuple

from dulwich.pack import OFS_DELTA, REF_DELTA

from agentctx._git.varint import read_size, read_varint

MAX_HEADER_BYTES = 64


class Header(NamedTuple):
    kind: int
    size: int  # Of the data, once inflated.
    base: int | str | None  # Of a delta: an offset in the pack, or an id.
    start: int  # Of the compressed data.


def read_header(data: bytes, offset: int) -> Header:
    """`data` is what the pack has at `offset`. Raises IndexError or ValueError."""
    kind, size, position = data[0] >> 4 & 7, data[0] & 15, 1
    if data[0] & 0x80:
        high, position = read_size(data, 1)
        size |= high << 4
    if kind == REF_DELTA:
        return Header(kind, size, data[position : position + 20].hex(), offset + position + 20)
    if kind == OFS_DELTA:
        distance, position = read_varint(data, position)
        return Header(kind, size, offset - distance, offset + position)
    if not 1 <= kind <= 4:
        raise ValueError("an object of no known kind")
    return Header(kind, size, None, offset + position)
