"""The big blobs that one operation has lately had in its hands."""

_MAX_BLOBS = 4  # Ours, theirs, their base and the merge.
_MIN_BYTES = 1 << 16


class Recent:
    """A sync opens the object store many times, and inflating a ledger takes longer than all else it does."""

    def __init__(self) -> None:
        self._blobs: dict[str, bytes] = {}

    def get(self, name: str) -> bytes | None:
        if (data := self._blobs.pop(name, None)) is not None:
            self._blobs[name] = data
        return data

    def keep(self, name: str, data: bytes) -> None:
        if len(data) >= _MIN_BYTES:
            self._blobs.pop(name, None)
            self._blobs[name] = data
            if len(self._blobs) > _MAX_BLOBS:
                del self._blobs[next(iter(self._blobs))]
