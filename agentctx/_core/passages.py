"""Full-text search over documents that change, from a cache that reads only those that did."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from agentctx._core import files, fulltext, log
from agentctx._core.cache import Cache, transaction
from agentctx._core.deadline import Deadline
from agentctx._core.secrets import scrub
from agentctx._core.text import storable
from agentctx.errors import Error, Timeout

_VERSION = 200 + fulltext.VERSION
_WORDS = fulltext.FullText("words")

Reader = Callable[[str], Iterable[tuple[str, str]]]
"""The title and text of each passage in the document of this name."""


class Passage(NamedTuple):
    document: str
    title: str
    text: str
    score: float


def search(
    path: Path,
    versions: Mapping[str, str],
    read: Reader,
    text: str,
    limit: int,
    deadline: Deadline,
    *,
    in_memory: bool = False,
) -> list[Passage]:
    """The best passages, scrubbed. `versions` names every document, with what changes whenever it does.

    A document that cannot be read is left out, with a logged warning, and tried again the next time.
    """

    def work(db: sqlite3.Connection) -> list[Passage]:
        if _known(db) != versions:
            with transaction(db, write=True):
                _update(db, versions, read)
        select = "SELECT document, title, text, ? FROM passages WHERE id = ?"
        with transaction(db):
            best = _WORDS.search(db, text, limit=limit)
            return [Passage(*db.execute(select, (score, row)).fetchone()) for row, score in best]

    with closing(Cache(path, _VERSION, _create, in_memory=in_memory)) as cache:
        return cache.run(work, deadline)


def _create(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE documents (name TEXT PRIMARY KEY, version TEXT)")
    db.execute("CREATE TABLE passages (id INTEGER PRIMARY KEY, document TEXT, title TEXT, text TEXT)")
    db.execute("CREATE INDEX by_document ON passages (document)")
    _WORDS.create(db)


def _known(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT name, version FROM documents"))


def _update(db: sqlite3.Connection, versions: Mapping[str, str], read: Reader) -> None:
    known, wanted = set(_known(db).items()), set(versions.items())
    for name, _ in known - wanted:
        rows = db.execute("SELECT id, title, text FROM passages WHERE document = ?", (name,)).fetchall()
        _WORDS.remove(db, [(row, fulltext.analyse(title, body)) for row, title, body in rows])
        db.execute("DELETE FROM passages WHERE document = ?", (name,))
        db.execute("DELETE FROM documents WHERE name = ?", (name,))
    for name, version in sorted(wanted - known):
        try:
            with files.storage_errors("read it"):
                passages = [[scrub(storable(part))[0] for part in passage] for passage in read(name)]
            db.execute("INSERT INTO documents VALUES (?, ?)", (name, version))
        except Timeout:
            raise
        except (Error, UnicodeEncodeError) as error:
            log.warn(f"The search leaves out {name!r}. {error}")
            continue
        for title, body in passages:
            added = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?)", (name, title, body))
            _WORDS.add(db, [(added.lastrowid or 0, fulltext.analyse(title, body))])
