"""Adding notes to the bytes of a ledger, in the style that it already has."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from agentctx._core.text import storable
from agentctx.ledger.fields import Fields, Json

EMPTY = b'{\n  "name": "shared-agent-knowledge",\n  "version": 1,\n  "notes": []\n}\n'

_SAMPLE = 1 << 16
_FIRST_KEY = re.compile(rb'\{(\s*)"(?:[^"\\]|\\.)*"(\s*:\s*)')
_ESCAPED_LETTER = re.compile(rb"(?<!\\)\\u(?!00[0-7]|202[89])")


class Style(NamedTuple):
    before_note: str
    before_key: str
    before_close: str
    colon: str
    keys: tuple[str, ...]
    ascii_only: bool

    @property
    def space(self) -> str:
        return " " if self.colon.endswith(" ") else ""


def spliced(data: bytes, last: tuple[int, int], notes: Sequence[Json]) -> bytes:
    """`data` with `notes` after the one at `last`. The bytes before them stay as they are."""
    if not notes:
        return data
    start, end = last
    style = style_of(data, last)
    comma = "," + (style.before_note or style.space)
    addition = comma.join(render(note, style) for note in notes)
    if start < end:
        addition, rest = comma + addition, data[end:]
    else:
        addition, rest = style.before_note + addition + _opening(data)[0], data[end:].lstrip()
    return b"".join((memoryview(data)[:end], addition.encode(), rest))


def style_of(data: bytes, last: tuple[int, int]) -> Style:
    start, end = last
    note = data[start:end]
    first_key = _FIRST_KEY.match(note)
    if first_key is None:
        outer, colon = _opening(data)
        unit = outer.lstrip("\r\n") if "\n" in outer else ""
        return Style(outer + unit, outer + 2 * unit, outer + unit, colon, Fields._fields, ascii_only=False)
    sample = data[max(0, end - _SAMPLE) : end]
    return Style(
        before_note=_trailing_space(data[max(0, start - 256) : start]),
        before_key=_last_line(first_key[1].decode()),
        before_close=_trailing_space(note[:-1]),
        colon=first_key[2].decode(),
        keys=tuple(json.loads(note)),
        ascii_only=sample.isascii() and b"\\u" in sample and bool(_ESCAPED_LETTER.search(sample)),
    )


def render(note: Json, style: Style) -> str:
    members = (f"{_dump(key, style)}{style.colon}{_dump(note[key], style)}" for key in _ordered(note, style))
    comma = "," + (style.before_key or style.space)
    return "{" + style.before_key + comma.join(members) + style.before_close + "}"


def _ordered(note: Json, style: Style) -> list[str]:
    if len(style.keys) > 3 and list(style.keys) == sorted(style.keys):
        return sorted(note)
    order = [key for key in style.keys if key in note]
    usual = list(note)
    for position, key in enumerate(usual):
        if key not in order:  # It goes after the key that it usually follows.
            order.insert(order.index(usual[position - 1]) + 1 if position else 0, key)
    return order


def _dump(value: object, style: Style) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=style.ascii_only or storable(value) != value)
    is_indented = "\n" in style.before_key
    dumped = json.dumps(
        value,
        ensure_ascii=style.ascii_only,
        indent=style.before_key.removeprefix(style.before_close).strip("\r\n") if is_indented else None,
        separators=("," if is_indented else "," + style.space, style.colon),
    )
    return dumped.replace("\n", style.before_key).encode(errors="backslashreplace").decode()


def _opening(data: bytes) -> tuple[str, str]:
    """The space before the file's first key, and the colon after it."""
    first_key = _FIRST_KEY.search(data)
    assert first_key, "a ledger has the key 'notes'"
    return _last_line(first_key[1].decode()), first_key[2].decode()


def _trailing_space(data: bytes) -> str:
    return _last_line(data[len(data.rstrip()) :].decode())


def _last_line(space: str) -> str:
    """White space without its blank lines."""
    before, newline, indent = space.rpartition("\n")
    return ("\r" if before.endswith("\r") else "") + newline + indent
