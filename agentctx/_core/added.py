"""The receipt for a file that was stored."""

from pathlib import Path

import attrs


@attrs.frozen
class AddedFile:
    """A file in the store. `redactions` names the rule of each secret removed from its name or content."""

    path: Path
    redactions: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)
