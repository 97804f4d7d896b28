"""The next version of `ledger.json`."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from agentctx._core import files, log, paths
from agentctx._core.deadline import Deadline
from agentctx._core.secrets import scrub_file, scrub_json
from agentctx._git.repository import Repository
from agentctx.errors import Damaged
from agentctx.ledger import document, review, salvage, splice
from agentctx.ledger.baseline import Baseline
from agentctx.ledger.catalog import Catalog
from agentctx.ledger.fields import FILE, Json
from agentctx.ledger.identity import Shelf, new_among
from agentctx.ledger.places import KEPT_REF, Places
from agentctx.ledger.tables import Tables


class Revision(NamedTuple):
    data: bytes
    found: str  # The signature of the file that it was made from.
    is_as_found: bool
    appended: int
    restored: int = 0


class Reviser:
    """Reads the work tree and git; writes neither. The caller holds the write lock."""

    def __init__(self, places: Places, catalog: Catalog, repository: Repository, head: str | None) -> None:
        self._places = places
        self._catalog = catalog
        self._repository = repository
        self._head = head
        self._baseline = Baseline(repository, head)
        self._signature = files.signature(paths.under(places.root, FILE))
        self._data = files.read(places.ledger)

    def revise(self, pending: Sequence[Json], deadline: Deadline) -> Revision:
        """The file with the dropped and pending notes added. Raises Damaged if it must not be touched."""
        return self._untouched(pending, deadline) or self._reviewed(pending)

    def repair(self, pending: Sequence[Json]) -> Revision:
        """The committed ledger and every new note, after putting a copy of the damaged file aside."""
        damaged = self._data or b""
        copy = self._places.own / "damaged" / f"ledger-{os.urandom(4).hex()}.json"
        files.replace(copy, scrub_file(damaged)[0], scratch=self._places.own, mode=0o600)
        log.warn(f"The damaged {FILE} is kept as {copy}.")
        salvaged = [scrub_json(note)[0] for note in salvage.new_notes(damaged, self._baseline.notes)]
        base = (not self._baseline.notes and salvage.emptied(damaged)) or self._baseline.document
        return self._completed(base, salvaged, pending)

    def _untouched(self, pending: Sequence[Json], deadline: Deadline) -> Revision | None:
        """The usual case, which needs no parsing: nobody has touched anything since our last commit."""
        witness = self._places.witness()
        is_untouched = witness.commit == self._head == self._repository.ref(KEPT_REF)
        entry = self._repository.objects.entry(self._head, FILE)
        if not (is_untouched and witness.notes > 0 and witness.signature == self._signature and entry):
            return None

        def question(view: Tables) -> tuple[tuple[int, int], list[Json]]:
            return view.place_of(witness.notes - 1)[:2], new_among(pending, view.first(witness.notes))

        last, new = self._catalog.ask(question, deadline, pending=False)
        if self._data is None or files.signature(self._places.ledger) != self._signature:
            return None
        self._repository.objects.assume_blob(entry.id, self._data)
        return Revision(splice.spliced(self._data, last, new), self._signature, not new, len(new))

    def _reviewed(self, pending: Sequence[Json]) -> Revision:
        if self._data is None:
            return self._completed(self._baseline.document, [], pending)
        name = str(self._places.ledger)
        found, rules = review.scrubbed(*self._additions(self._data))
        if rules:
            log.warn(f"Secrets were removed from what was added to {name} by hand: {', '.join(rules)}.")
        return self._completed(found, [], pending)

    def _additions(self, data: bytes) -> tuple[document.Document, list[document.Span]]:
        if data == self._baseline.document.data:  # As after a clone or a pull.
            return self._baseline.document, []
        name = str(self._places.ledger)
        found = document.parse(data, name)
        return found, review.additions(self._baseline.notes, found, name)

    def _completed(self, base: document.Document, salvaged: list[Json], pending: Sequence[Json]) -> Revision:
        shelf = Shelf(base.notes)
        groups = []
        # Notes whose ids we have handed out choose first.
        for notes in (self._baseline.dropped(), pending, salvaged):
            groups.append(new_among(notes, shelf))
            for note in groups[-1]:
                shelf.add(note)
        dropped, appended, saved = groups
        data = splice.spliced(base.data, base.last, [*dropped, *saved, *appended])
        return Revision(data, self._signature, data == self._data, len(appended), len(dropped) + len(saved))

    def damage(self) -> Damaged | None:
        """Why `revise` would refuse, if it would."""
        try:
            if self._data is not None:
                self._additions(self._data)
        except Damaged as damage:
            return damage
        return None
