"""The ledger as commits have it."""

from bisect import bisect_right
from contextlib import suppress

from agentctx._git import history
from agentctx._git.delta import shared_prefix
from agentctx._git.objects import Objects
from agentctx.errors import Damaged
from agentctx.ledger import document, splice
from agentctx.ledger.document import Document
from agentctx.ledger.fields import FILE


class Versions:
    """Versions of a ledger share most of their bytes, so only the first is parsed whole."""

    def __init__(self) -> None:
        self._first: Document | None = None

    def at(self, objects: Objects, commit: str | None) -> Document:
        """The ledger of `commit`; if someone committed a damaged one, the last sound one before it."""
        tried = set()
        for candidate in history.first_parents(objects, commit):
            entry = objects.entry(candidate, FILE)
            if entry and entry.is_file and entry.id not in tried:
                tried.add(entry.id)
                data = objects.blob(entry.id)
                with suppress(Damaged):
                    return self.parse(data, FILE)
        return document.parse(splice.EMPTY)

    def parse(self, data: bytes, name: str) -> Document:
        """Raises Damaged."""
        if self._first is None:
            self._first = document.parse(data, name)
            return self._first
        spans = self._first.spans
        count = bisect_right(spans, shared_prefix(self._first.data, data), key=lambda span: span.end)
        return document.parse(data, name, known=spans[:count])
