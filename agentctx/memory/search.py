"""Search over all of a memory but its vault, from an index that reads only the files that changed."""

import re
import sqlite3
from collections.abc import Iterator

import attrs

from agentctx._core import files, fulltext, log
from agentctx._core.cache import Cache, transaction
from agentctx._core.deadline import DEFAULT_TIMEOUT, Deadline
from agentctx._core.secrets import scrub
from agentctx._core.text import storable
from agentctx.errors import Error, InvalidInput
from agentctx.memory import keyed, parts, preftable
from agentctx.memory.folder import Folder
from agentctx.memory.markdown import unescape

_VERSION = 100 + fulltext.VERSION
_INDEX = fulltext.FullText("terms")


@attrs.frozen
class MemoryHit:
    """A preference, a journal entry or a section of another file. `path` is relative to the memory."""

    path: str
    title: str
    text: str
    score: float


def search(folder: Folder, text: str, limit: int, *, timeout: float = DEFAULT_TIMEOUT) -> list[MemoryHit]:
    """The best matches for any text. A file that cannot be read is left out, with a logged warning."""
    if not isinstance(text, str) or not isinstance(limit, int) or limit < 0:
        raise InvalidInput("A search takes text, and a limit of 0 or more.", "Check the arguments.")
    signatures: dict[str, str] = {}
    with files.storage_errors("read the memory"):
        for name in folder.files():
            path = parts.whole_name(name)
            signatures[path] = f"{signatures.get(path, '')} {files.signature(folder.root / name)}"
        if not signatures:
            return []
        files.make_folder(folder.state, mode=0o700)

    def work(db: sqlite3.Connection) -> list[MemoryHit]:
        if _known(db) != signatures:
            with transaction(db, write=True):
                _update(db, folder, signatures)
        select = "SELECT path, title, text FROM passages WHERE id = ?"
        with transaction(db):
            best = _INDEX.search(db, text, limit=limit)
            found = [(db.execute(select, (row,)).fetchone(), score) for row, score in best]
        return [MemoryHit(path, title, body, score) for (path, title, body), score in found]

    cache = Cache(folder.state / "search", _VERSION, _create)
    try:
        return cache.run(work, Deadline(timeout))
    finally:
        cache.close()


def _create(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE files (path TEXT PRIMARY KEY, signature TEXT)")
    db.execute("CREATE TABLE passages (id INTEGER PRIMARY KEY, path TEXT, title TEXT, text TEXT)")
    db.execute("CREATE INDEX passages_by_path ON passages (path)")
    _INDEX.create(db)


def _known(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT path, signature FROM files"))


def _update(db: sqlite3.Connection, folder: Folder, signatures: dict[str, str]) -> None:
    known = _known(db)
    for path, _ in known.items() - signatures.items():
        rows = db.execute("SELECT id, title, text FROM passages WHERE path = ?", (path,)).fetchall()
        _INDEX.remove(db, [(row, fulltext.analyse(title, body)) for row, title, body in rows])
        db.execute("DELETE FROM passages WHERE path = ?", (path,))
        db.execute("DELETE FROM files WHERE path = ?", (path,))
    for path, signature in sorted(signatures.items() - known.items()):
        try:
            passages = list(_passages(path, folder.read(path) or ""))
            db.execute("INSERT INTO files VALUES (?, ?)", (path, signature))
        except (Error, UnicodeEncodeError) as error:
            log.warn(f"The search leaves out {path!r}. {error}")
            continue
        for title, body in passages:
            added = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?)", (path, title, body))
            _INDEX.add(db, [(added.lastrowid or 0, fulltext.analyse(title, body))])


def _passages(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Titles and texts. A secret that was typed into a file by hand is kept out of the index."""
    text = scrub(text)[0]
    name = path.rpartition("/")[2].removesuffix(".md")
    lines = keyed.split(text)
    if path.startswith("prefs/"):
        parsed = preftable.parse(preftable.with_secrets_redacted(text)[0])
        yield from ((f"{name}: {row.label}", row.value) for row in parsed if row.key)
        lines = [line.text for line in parsed if not (line.label or line.frame)]
    hidden = keyed.quoted(lines)
    starts = [at for at, line in enumerate(lines) if re.match(r"##? ", line) and at not in hidden]
    title = name
    for start, end in zip([-1, *starts], [*starts, len(lines)], strict=True):
        heading = unescape(lines[start].lstrip("# ").strip()) if start >= 0 else ""
        if start >= 0 and lines[start].startswith("# "):
            is_named = keyed.fold(name) in keyed.fold(heading)
            title, heading = heading if is_named else f"{heading} ({name})", ""
        if body := "\n".join(lines[start + 1 : end]).strip():
            yield (
                f"{title}: {heading}" if heading else title,
                storable(unescape(body)),
            )
