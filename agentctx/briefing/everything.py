"""Searching every part together, and showing any item whole."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from agentctx._core import files, fulltext, log, paths
from agentctx._core.cache import Cache, transaction
from agentctx._core.deadline import DEFAULT_TIMEOUT, Deadline
from agentctx._core.secrets import scrub
from agentctx._core.text import storable, wide_encoding
from agentctx.briefing import sources
from agentctx.briefing.items import Item, of_note, of_row, of_run
from agentctx.errors import Error, NotFound
from agentctx.logs import summary
from agentctx.logs.api import Logs
from agentctx.memory.folder import is_memory_file
from agentctx.project import Project
from agentctx.store.api import Store

_WORDS = fulltext.FullText("words")


def search_all(store: Store | None, project: Project | None, text: str, *, limit: int = 10) -> list[Item]:
    """The best of each source, ranked against one another. A damaged source is logged and left out."""
    found: list[Item] = []
    if store:
        for source in (_in_ledger, _in_retros, _in_memory):
            found += _unless_damaged(source(store, text, limit))
    if project:
        for search in (_in_runs, _in_registry):
            found += _unless_damaged(search(project, text, limit))
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        _WORDS.create(db)
        _WORDS.add(
            db, [(-at, fulltext.analyse(item.title, item.text)) for at, item in enumerate(found)][::-1]
        )
        return [_scrubbed(found[-row]) for row, _ in _WORDS.search(db, text, limit=limit)]


def show(store: Store | None, project: Project | None, item_id: str) -> Item:
    """The item with an id that a brief or a search gave. Raises NotFound."""
    kind, _, name = item_id.partition(":")
    with files.storage_errors(f"read {item_id[:200]}"):
        item = (store and _of_store(store, project, kind, name)) or (
            project and _of_project(project, kind, name)
        )
    if not item:
        raise NotFound(f"There is no item {item_id[:200]}.", "Find its id with `agentctx search --all`.")
    return _scrubbed(item)


def _of_store(store: Store, project: Project | None, kind: str, name: str) -> Item | None:
    if (kind, name) == ("store", "AGENTS.md"):
        return Item("store:AGENTS.md", "store", "Working defaults", sources.working_defaults(store))
    if kind == "retro":
        return next((_retro(path) for path in store.retros.list() if path.name == name), None)
    if kind == "memory":
        content = store._memory_folder().read(name) if is_memory_file(name) else None
        return None if content is None else Item(f"memory:{name}", "memory", name, content)
    if kind == "handover" and (
        entry := store.memory.journal.last_handover(project.name if project else None)
    ):
        return Item(
            kind, "memory", "Last handover", sources.words_of(str(entry.day), entry.fields, entry.text)
        )
    note = None if name else store.ledger.get(kind)
    return of_note(note.to_json()) if note else None


def _of_project(project: Project, kind: str, name: str) -> Item | None:
    if kind == "run":
        logs = project._logs_for_reading()
        card = logs.find(name)
        return of_run(card.to_json(), summary.ours(logs.raw_diary(name))) if card else None
    if kind == "learning" and (status := project.learning.status()).active:
        return Item(kind, kind, "A learning recording", f"It is {status.phase}, since {status.started_at}.")
    if kind not in ("focus", "knowledge", "escalation"):
        return None
    rows = getattr(project.registry, "escalations" if kind == "escalation" else kind).list()
    return next((of_row(kind, row) for row in rows if str(row.id) == name), None)


def _in_ledger(store: Store, text: str, limit: int) -> Iterator[Item]:
    yield from (of_note(hit.note.to_json()) for hit in store.ledger.search(text, limit=limit))


def _in_memory(store: Store, text: str, limit: int) -> Iterator[Item]:
    for hit in store.memory.search(text, limit=limit):
        yield Item(f"memory:{hit.path}", "memory", hit.title, hit.text)


def _in_registry(project: Project, text: str, limit: int) -> Iterator[Item]:
    registry = project.registry
    yield from (of_row("knowledge", row) for row in registry.knowledge.search(text, limit=limit))
    yield from (of_row("focus", row) for row in registry.focus.list())
    yield from (of_row("escalation", row) for row in registry.escalations.list())


def _in_retros(store: Store, text: str, limit: int) -> Iterator[Item]:
    versions = {f"{files.signature(path)} {path}": path for path in store.retros.list()}
    cache = Cache(store._places.own / "retros", fulltext.VERSION, _create)
    yield from _search_cached(cache, versions, lambda key: _retro(versions[key]), text, limit)


def _in_runs(project: Project, text: str, limit: int) -> Iterator[Item]:
    logs, own = project._logs_for_reading(), paths.own_folder(project._dirs.common_dir)
    if versions := logs._versions():
        cache = Cache(own / "run-words", fulltext.VERSION, _create, in_memory=not own.exists())
        yield from _search_cached(cache, versions, lambda key: _run(logs, versions[key]), text, limit)


def _retro(path: Path) -> Item:
    data = path.read_bytes()
    content = data.decode(wide_encoding(data[:4]) or "utf-8-sig", errors="replace")
    return Item(f"retro:{path.name}", "retro", path.stem, content)


def _run(logs: Logs, card: Mapping[str, object]) -> Item:
    return of_run(card, summary.trimmed(summary.ours(logs.raw_diary(str(card["id"]))))[0])


def _create(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE items (row INTEGER PRIMARY KEY AUTOINCREMENT, version, id, source, title, text)")
    _WORDS.create(db)


def _search_cached(
    cache: Cache, versions: Mapping[str, object], load: Callable[[str], Item], text: str, limit: int
) -> list[Item]:
    """Indexes only the versions that are new."""

    def work(db: sqlite3.Connection) -> list[Item]:
        def item_at(row: int) -> Item:
            return Item(
                *db.execute("SELECT id, source, title, text FROM items WHERE row = ?", (row,)).fetchone()
            )

        with transaction(db, write=True):
            known = dict(db.execute("SELECT version, row FROM items"))
            for row in [known[gone] for gone in known.keys() - versions.keys()]:
                _WORDS.remove(db, [(row, fulltext.analyse(*item_at(row)[2:]))])
                db.execute("DELETE FROM items WHERE row = ?", (row,))
            for version in sorted(versions.keys() - known.keys()):
                item = _scrubbed(load(version))
                row = db.execute("INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?)", (version, *item)).lastrowid
                _WORDS.add(db, [(row or 0, fulltext.analyse(item.title, item.text))])
            return [item_at(row) for row, _ in _WORDS.search(db, text, limit=limit)]

    with closing(cache):
        return cache.run(work, Deadline(DEFAULT_TIMEOUT))


def _unless_damaged(items: Iterator[Item]) -> list[Item]:
    try:
        with files.storage_errors("search"):
            return list(items)
    except Error as error:
        log.warn(f"One source was left out of the search. {error}")
        return []


def _scrubbed(item: Item) -> Item:
    return Item(*(scrub(storable(part))[0] for part in item))
