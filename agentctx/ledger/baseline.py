"""What git says that the ledger must hold."""

from collections.abc import Iterable
from functools import cached_property

from agentctx._core.secrets import scrub_json
from agentctx._git import history
from agentctx._git.repository import Repository
from agentctx.ledger.document import Document
from agentctx.ledger.fields import FILE, Fields, Json, fields_of
from agentctx.ledger.identity import Shelf, identified, is_surely_edit, new_among
from agentctx.ledger.places import KEPT_REF
from agentctx.ledger.versions import ledger_at


def by_id(notes: Iterable[Json]) -> dict[str, Fields]:
    return {fields.id: fields for fields in (fields_of(identified(note)) for note in reversed(list(notes)))}


class Baseline:
    def __init__(self, repository: Repository, head: str | None) -> None:
        self._repository = repository
        self._head = head
        self._kept = repository.ref(KEPT_REF)

    @cached_property
    def document(self) -> Document:
        return ledger_at(self._repository.objects, self._head)

    @cached_property
    def notes(self) -> list[Json]:
        return [identified(note) for note in self.document.notes]

    def dropped(self) -> list[Json]:
        """The notes of our last commit that plain git has since taken out of HEAD."""
        objects = self._repository.objects
        if self._kept is None or objects.entry(self._kept, FILE) == objects.entry(self._head, FILE):
            return []
        now = by_id(self.notes)
        dropped = []
        for note in map(identified, ledger_at(self._repository.objects, self._kept).notes):
            was = fields_of(note)
            holder = now.get(was.id)
            if holder is None or not (
                holder == was or (is_surely_edit(was, holder) and was.id in self._shared_ids)
            ):
                dropped.append(scrub_json(note)[0])
        return dropped

    def lost(self) -> list[Json]:
        """The dropped notes that HEAD does not have under another id either."""
        dropped = self.dropped()
        return new_among(dropped, Shelf(self.notes)) if dropped else []

    @cached_property
    def _shared_ids(self) -> set[str]:
        """The ids that HEAD inherited, so that other content under one of them can be an edit."""
        fork = history.fork_point(self._repository.objects, self._kept, self._head)
        return set(by_id(ledger_at(self._repository.objects, fork).notes))
