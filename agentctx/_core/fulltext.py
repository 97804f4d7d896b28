"""Ranked full-text search on SQLite FTS5. The caller owns the connection and its transactions."""

import sqlite3
from collections.abc import Iterable, Sequence

from agentctx._core.words import TERM_PUNCTUATION, index_terms, query_terms

VERSION = 1

Analysed = tuple[str, str]


def analyse(title: str, body: str) -> Analysed:
    return index_terms(title), index_terms(body)


class FullText:
    def __init__(self, table: str) -> None:
        self._table = table

    def create(self, db: sqlite3.Connection) -> None:
        db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {self._table} USING fts5"
            f"""(title, body, content='', tokenize="porter ascii tokenchars '{TERM_PUNCTUATION}'")"""
        )

    def add(self, db: sqlite3.Connection, rows: Iterable[tuple[int, Analysed]]) -> None:
        db.executemany(
            f"INSERT INTO {self._table}(rowid, title, body) VALUES (?, ?, ?)",
            ((row, *analysed) for row, analysed in rows),
        )

    def remove(self, db: sqlite3.Connection, rows: Iterable[tuple[int, Analysed]]) -> None:
        db.executemany(
            f"INSERT INTO {self._table}({self._table}, rowid, title, body) VALUES ('delete', ?, ?, ?)",
            ((row, *analysed) for row, analysed in rows),
        )

    def search(
        self,
        db: sqlite3.Connection,
        text: str,
        *,
        limit: int,
        where: str = "",
        parameters: Sequence[object] = (),
    ) -> list[tuple[int, float]]:
        terms = query_terms(text[:10_000])[:64]
        if not terms or limit <= 0:
            return []
        table = self._table
        condition = where.replace("{row}", f"{table}.rowid") or "1"
        return db.execute(
            f"SELECT rowid, -bm25({table}, 2, 1) AS score FROM {table} WHERE {table} MATCH ? AND ({condition})"
            " ORDER BY score DESC, rowid DESC LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), *parameters, limit),
        ).fetchall()
