"""Git deltas for files that grow at their end, which need no search for matches."""

from agentctx._git.varint import read_size

_COPY = 0xFF
_MAX_COPY = 0xFFFFFF
_MAX_INSERT = 0x7F


def shared_prefix(one: bytes, other: bytes) -> int:
    """The number of leading bytes that the two have in common."""
    view = memoryview(other)
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one.startswith(view[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def prefix_delta(base_size: int, shared: int, target: bytes) -> bytes:
    """The delta that copies the first `shared` bytes of the base and spells out the rest of `target`."""
    parts = [_size(base_size), _size(len(target))]
    for start in range(0, shared, _MAX_COPY):
        length = min(_MAX_COPY, shared - start)
        parts.append(bytes([_COPY]) + start.to_bytes(4, "little") + length.to_bytes(3, "little"))
    for start in range(shared, len(target), _MAX_INSERT):
        piece = target[start : start + _MAX_INSERT]
        parts.append(bytes([len(piece)]) + piece)
    return b"".join(parts)


def split_prefix_delta(delta: bytes) -> tuple[int, bytes]:
    """`shared` and the rest of the target. Raises ValueError or IndexError for a delta of another form."""
    at = read_size(delta, read_size(delta, 0)[1])[1]
    shared, pieces = 0, []
    while at < len(delta) and delta[at] == _COPY:
        shared, at = shared + int.from_bytes(delta[at + 5 : at + 8], "little"), at + 8
    while at < len(delta):
        if delta[at] > _MAX_INSERT:
            raise ValueError("not a prefix delta")
        pieces.append(delta[at + 1 : at + 1 + delta[at]])
        at += 1 + delta[at]
    return shared, b"".join(pieces)


def _size(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(0x80 | number & 0x7F)
        number >>= 7
    return bytes([*encoded, number])
