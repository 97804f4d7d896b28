"""The ledger as commits have it."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from agentctx._git import history
from agentctx._git.delta import shared_prefix
from agentctx._git.objects import Objects
from agentctx.errors import Damaged
from agentctx.ledger import document, splice
from agentctx.ledger.document import Document
from agentctx.ledger.fields import FILE

_QUOTED_ID = re.compile(rb'"([nc][0-9]+)"')


class Versions(NamedTuple):
    """Ledgers without the leading notes that they all share, so that comparing them costs what differs."""

    documents: list[Document]
    cut: bytes = b""
    at: int = 0

    def whole(self, data: bytes) -> bytes:
        return b"".join((data[: self.at], self.cut, data[self.at :]))

    def may_hold(self, ids: Sequence[str]) -> bool:
        """Whether the notes that were cut may use one of `ids`."""
        return not set(map(str.encode, ids)).isdisjoint(_QUOTED_ID.findall(self.cut))


def ledger_at(objects: Objects, commit: str | None) -> Document:
    """The ledger of `commit`; if someone committed a damaged one, the last sound one before it."""
    tried = set()
    for candidate in history.first_parents(objects, commit):
        entry = objects.entry(candidate, FILE)
        if entry and entry.is_file and entry.id not in tried:
            tried.add(entry.id)
            data = objects.blob(entry.id)
            with suppress(Damaged):
                return document.parse(data)
    return document.parse(splice.EMPTY)


def in_full(objects: Objects, commits: Sequence[str | None]) -> Versions:
    parsed = {commit: ledger_at(objects, commit) for commit in set(commits)}
    return Versions([parsed[commit] for commit in commits])


def abridged(objects: Objects, commits: Sequence[str | None]) -> Versions | None:
    """None if they share too little, or if one is damaged. One of them must be known to be sound."""
    blobs = [objects.file(commit, FILE) or b"" for commit in commits]
    shared = min(shared_prefix(blobs[0], blob) for blob in blobs)
    with suppress(Damaged, ValueError):
        first, second = islice(document.Scanner(io.BytesIO(blobs[0]), FILE).spans(), 2)
        # What looks like a boundary between notes is one if the text still parses when it is cut there.
        end = blobs[0].rindex(blobs[0][first.end - 1 : second.start + 1], first.end - 1, shared)
        end += second.start - first.end + 1
        documents = [document.parse(blob[: first.start] + blob[end:]) for blob in blobs]
        return Versions(documents, blobs[0][first.start : end], first.start)
    return None
