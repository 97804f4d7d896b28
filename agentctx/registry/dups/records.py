"""What scans and checks find."""

from attrs import frozen

Fields = tuple[tuple[str, str], ...]


@frozen
class Declaration:
    """A type in the source. `fields` holds its own (name, type) pairs, sorted, each name once."""

    name: str
    fields: Fields
    path: str = ""
    line: int = 0


@frozen
class Skipped:
    """A tracked source file whose types are not in the index, and why."""

    path: str
    reason: str


@frozen
class NameClash:
    """A name that is declared more than once."""

    name: str
    types: tuple[Declaration, ...]


@frozen
class Cluster:
    """Types linked by similar shapes under different names. `similarity` is that of the closest link."""

    types: tuple[Declaration, ...]
    similarity: float
    is_blocking: bool


@frozen
class Scan:
    """The findings. `types` counts the types compared, and `parsed` the files that had changed."""

    names: tuple[NameClash, ...]
    shapes: tuple[Cluster, ...]
    skipped: tuple[Skipped, ...]
    types: int
    parsed: int


@frozen
class Match:
    """An existing type that has a proposed type's name, or a shape like it."""

    proposed: str
    existing: Declaration
    same_name: bool
    similarity: float
    is_blocking: bool


@frozen
class Check:
    """The matches, blocking ones first, and the files that could not be looked at."""

    matches: tuple[Match, ...]
    skipped: tuple[Skipped, ...]

    @property
    def is_blocking(self) -> bool:
        """Whether a pipeline should stop: the name is taken, or a shape reaches the blocking threshold."""
        return any(match.is_blocking for match in self.matches)
