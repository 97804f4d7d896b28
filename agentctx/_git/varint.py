"""The numbers of variable length that git uses in packs, indexes and reftables."""


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, high bits first, and where it ends. Raises IndexError if it is cut off."""
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1


def read_size(data: bytes, at: int) -> tuple[int, int]:
    """The same for a size, which has its low bits first. Raises ValueError too, if it is endless."""
    value = 0
    for place in range(10):
        value |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return value, at + place + 1
    raise ValueError("an endless number")
