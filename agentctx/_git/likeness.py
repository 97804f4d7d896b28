"""Reading a version of a growing file without inflating what it shares with the file on disk.

The rolling pack has each version as the start of an earlier one, and an ending. The start of the earliest is
nearly always the start of the file too, and reading that is several times quicker than inflating it.
"""

import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from dulwich.object_store import DiskObjectStore
from dulwich.objects import ObjectID
from dulwich.pack import PackFileDisappeared

from agentctx._git.delta import split_prefix_delta
from agentctx._git.entry import MAX_HEADER_BYTES, read_header

_MAX_CHAIN = 32


def guess(store: DiskObjectStore, name: str, likeness: Path) -> bytes | None:
    """What the blob would be if it began as `likeness` does. The caller must check that against `name`."""
    with suppress(OSError, PackFileDisappeared, IndexError, ValueError, zlib.error):
        for pack in store.packs:
            with suppress(KeyError):
                offset = pack.index.object_offset(ObjectID(name.encode()))
                with Path(pack.data.path).open("rb") as file:
                    return _rebuilt(file, offset, likeness)
    return None


def _rebuilt(pack: IO[bytes], offset: int, likeness: Path) -> bytes | None:
    endings: list[bytes] = []
    needed = sys.maxsize  # How many leading bytes of the version at `offset`.
    for _ in range(_MAX_CHAIN):
        pack.seek(offset)
        header = read_header(pack.read(MAX_HEADER_BYTES), offset)
        if not isinstance(header.base, int):
            break
        pack.seek(header.start)
        shared, ending = split_prefix_delta(zlib.decompressobj().decompress(pack.read(2 * header.size + 64)))
        endings.append(ending[: max(0, needed - shared)])
        needed, offset = min(needed, shared), header.base
    if not endings:
        return None
    with likeness.open("rb") as file:
        return b"".join([file.read(needed), *reversed(endings)])
