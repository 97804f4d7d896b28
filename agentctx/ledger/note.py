"""The records that the ledger hands out."""

from collections.abc import Mapping
from typing import Any

import attrs

from agentctx.ledger.fields import Json, extras_of, fields_of


@attrs.frozen(kw_only=True)
class Note:
    """One entry of the ledger.

    `extra` holds the keys that other tools added. `redactions` names the rule of each secret that was removed
    by the call that returned this note; it is not stored.
    """

    id: str = ""
    kind: str
    scope: str = ""
    title: str
    body: str = ""
    why: str = ""
    author: str = ""
    date: str = ""
    supersedes: str | None = None
    extra: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    redactions: tuple[str, ...] = attrs.field(default=(), eq=False)

    def to_json(self) -> dict[str, Any]:
        """The note as an object of `ledger.json`."""
        stored = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("extra", "redactions"))
        if not self.supersedes:
            del stored["supersedes"]
        return {**stored, **self.extra}


@attrs.frozen
class Hit:
    """A note that matches a search. Scores compare within one search: higher is better."""

    note: Note
    score: float


def note_of(stored: Json, redactions: tuple[str, ...] = ()) -> Note:
    fields = fields_of(stored)._asdict()
    fields["supersedes"] = fields["supersedes"] or None
    return Note(**fields, extra=extras_of(stored), redactions=redactions)
