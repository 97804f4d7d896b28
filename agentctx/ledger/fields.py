"""What a note's JSON object means, however its writer spelled it, and the limits on it."""

import json
from typing import Any, NamedTuple

from agentctx._core.text import storable

Json = dict[str, Any]

FILE = "ledger.json"
KINDS = ("lesson", "trap", "pref")

MAX_TITLE_CHARACTERS = 500
MAX_TAG_CHARACTERS = 200  # Scope, author and ids.
MAX_NOTE_BYTES = 64 * 1024
MAX_NESTING = 64
MAX_LEDGER_BYTES = 95_000_000  # Hosts refuse a file of 100 MB.


class Fields(NamedTuple):
    id: str
    kind: str
    scope: str
    title: str
    body: str
    why: str
    author: str
    date: str
    supersedes: str

    @property
    def content(self) -> tuple[str, ...]:
        """What makes two notes the same note."""
        return self.kind, self.scope.casefold(), self.title, self.body, self.why, self.supersedes


NAMES = frozenset(Fields._fields)


def fields_of(note: Json) -> Fields:
    """Never fails: a ledger that another tool wrote is read as it is."""
    if not NAMES.issuperset(note):
        note = {key.lower(): value for key, value in note.items()} | note
    values = [note.get(name, "") for name in Fields._fields]
    try:
        is_plain = "".join(values).isascii()
    except TypeError:
        is_plain = False
    note_id, kind, scope, *rest = values if is_plain else map(_text, values)
    return Fields(note_id, kind.strip().lower(), scope or "general", *rest)


def extras_of(note: Json) -> Json:
    return {key: value for key, value in note.items() if key.lower() not in NAMES}


def tidied(note: Json) -> Json:
    """`note` with every field, in the usual order and spelling."""
    fields = fields_of(note)._asdict()
    if not fields["supersedes"]:
        del fields["supersedes"]
    return fields | extras_of(note)


def edited(note: Json, **changes: str) -> Json:
    """`note` with some fields changed, under the keys that it has for them."""
    keys = {key.lower(): key for key in note}
    return note | {keys.get(name, name): value for name, value in changes.items()}


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = {id(item): item for item in level if isinstance(item, dict | list | tuple)}
        if not containers:
            return False
        level = [
            child
            for item in containers.values()
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return True


def _text(value: object) -> str:
    if isinstance(value, str):
        return storable(value)
    return "" if value is None else storable(json.dumps(value, ensure_ascii=False))
