"""The index as readers use it: brought up to date first, and without the write lock."""

from collections.abc import Callable
from sqlite3 import Connection
from typing import TypeVar

from agentctx._core import files, log
from agentctx._core.cache import Cache, transaction
from agentctx._core.deadline import Deadline
from agentctx.ledger import tables
from agentctx.ledger.places import Places, Witness
from agentctx.ledger.tables import Tables

T = TypeVar("T")

_BATCH = 2000  # Notes indexed in one transaction, so that writers get their turn during a long catch-up.


class Catalog:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._cache = Cache(places.own / "index", tables.VERSION, tables.create)
        self._reported = ""

    def close(self) -> None:
        self._cache.close()

    def ask(
        self,
        question: Callable[[Tables], T],
        deadline: Deadline,
        *,
        pending: bool = True,
        words: bool = False,
    ) -> T:
        """Answers from the ledger as it is now. Writers know the pending notes, and pass `pending=False`."""

        def work(db: Connection) -> tuple[T, str]:
            view = Tables(db)
            with transaction(db):
                state = view.state()
                if self._is_current(state, pending) and not (words and _unworded(db, 1)):
                    return question(view), state.problem
            from agentctx.ledger.mirror import Mirror

            with transaction(db, write=True):
                Mirror(view, self._places).update(pending=pending)
            while words and _add_words(db):
                pass
            with transaction(db):
                return question(view), view.state().problem

        with files.storage_errors("read the ledger"):
            answer, problem = self._cache.run(work, deadline)
        if pending and problem != self._reported:
            self._reported = problem
            if problem:
                log.warn(problem)
        return answer

    def witness(self, commit: str, signature: str, deadline: Deadline) -> None:
        """Follows our own commit, whose ledger has `signature`, and records it for later readers."""
        from agentctx.ledger.mirror import Mirror

        def work(db: Connection) -> Witness | None:
            with transaction(db, write=True):
                return Mirror(Tables(db), self._places).follow(commit, signature)

        if witness := self._cache.run(work, deadline):
            self._places.record(witness)

    def _is_current(self, state: tables.State, pending: bool) -> bool:
        # A commit adds to the file before it clears the log, so looking in this order misses no note.
        if pending and state.pending != files.signature(self._places.pending.path):
            return False
        return state.sources == self._places.sources()


def _unworded(db: Connection, limit: int) -> list[tuple[int, str]]:
    query = "SELECT doc, json FROM documents WHERE doc > (SELECT worded FROM state) ORDER BY doc LIMIT ?"
    return db.execute(query, (limit,)).fetchall()


def _add_words(db: Connection) -> bool:
    batch = [(doc, tables.analysed(stored)) for doc, stored in _unworded(db, _BATCH)]
    if batch:
        with transaction(db, write=True):
            # Meanwhile another reader may have indexed some, or a note may have gone.
            query = "SELECT doc FROM documents WHERE doc > (SELECT worded FROM state) AND doc <= ?"
            wanted = {doc for (doc,) in db.execute(query, (batch[-1][0],))}
            tables.WORDS.add(db, [row for row in batch if row[0] in wanted])
            db.execute("UPDATE state SET worded = max(worded, ?)", (batch[-1][0],))
    return bool(batch)
