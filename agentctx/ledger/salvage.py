"""Getting the new notes out of a damaged ledger. Pure."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from agentctx._core import text
from agentctx._core.secrets import scrub_file
from agentctx.errors import Damaged
from agentctx.ledger import document
from agentctx.ledger.fields import MAX_NESTING, MAX_NOTE_BYTES, Json, fields_of
from agentctx.ledger.identity import Shelf, identified, may_be_edit
from agentctx.ledger.review import is_intact

_LONGEST_NOTE = 8 * MAX_NOTE_BYTES  # Room for another writer's escapes and indentation.
_NEXT_BRACKET = re.compile(r'(?:[^"\\{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])', re.DOTALL)
_OBJECT = re.compile(r'\{\s*"')
_MARKER = re.compile(r"^(<{7}|\|{7}|={7}|>{7}).*\n?", re.MULTILINE)
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])')
_decoder = json.JSONDecoder(strict=False, parse_constant=str, parse_float=document.finite)


def new_notes(damaged: bytes, committed: Sequence[Json]) -> list[Json]:
    """Every whole note in `damaged` that is neither a committed one nor an edit of one."""
    known = Shelf(committed)
    found = [identified(note) for side in _sides(_lenient_text(damaged)) for note in _notes_in(side)]
    originals = [known.with_id(fields_of(note).id) for note in found]
    pairs = list(zip(originals, found, strict=True))
    intact = {id(original) for original, note in pairs if original and is_intact(original, note)}

    def is_new(original: Json | None, note: Json) -> bool:
        if original is None:
            return True
        if id(original) in intact:  # Then this is the original, or a second note under its id.
            return fields_of(original).content != fields_of(note).content
        return not may_be_edit(fields_of(original), fields_of(note))

    return [note for original, note in pairs if is_new(original, note)]


def emptied(damaged: bytes) -> document.Document | None:
    """A ledger with no notes and the keys that stand before them in `damaged`, if those are sound."""
    source = _lenient_text(damaged)
    if opening := re.search(r'(\r?\n)?(?<![ \t])[ \t]*+"notes"\s*+:\s*+\[', source[:MAX_NOTE_BYTES]):
        newline = opening[1] or ""
        with suppress(Damaged):
            return document.parse(scrub_file(f"{source[: opening.end()]}]{newline}}}{newline}".encode())[0])
    return None


def _lenient_text(data: bytes) -> str:
    if encoding := text.wide_encoding(data[:4]):
        return data.decode(encoding, errors="replace")
    lines = []
    for line in data.splitlines(keepends=True):
        try:
            lines.append(line.decode())
        except UnicodeDecodeError:  # What an editor on Windows saves as "ANSI".
            lines.append(line.decode("cp1252", errors="replace"))
    return "".join(lines)


def _sides(source: str) -> list[str]:
    """The text as each side of a merge had it; git's markers fall inside notes as often as between them."""
    first, *rest = _MARKER.split(source)
    if not rest:
        return [source]
    pieces = list(zip(rest[::2], rest[1::2], strict=True))
    return [first + "".join(piece for marker, piece in pieces if marker[0] in side) for side in ("<>", "=>")]


def _notes_in(source: str) -> Iterator[Json]:
    source = _TRAILING_COMMA.sub(lambda match: match[1] or "", source)
    ends: dict[int, int] = {}
    position = 0
    while match := _OBJECT.search(source, position):
        start, position = match.span()
        if start not in ends:
            ends.update(_brackets(source, start))
        if start < (end := ends.pop(start)) <= start + _LONGEST_NOTE:
            with suppress(ValueError):
                value = _decoder.decode(source[start:end])
                if (fields := fields_of(value)).title or fields.body:
                    yield value
                    position = end


def _brackets(source: str, start: int) -> Iterator[tuple[int, int]]:
    """Where the bracket at `start` and each one inside it opens and ends; 0 if too deep or never closed.

    A lost quote turns strings inside out, so what one pass took for a string may need a pass of its own.
    At most two cover any place, because only a backslash could bring them into step, and that ends one.
    """
    opened = deque([start])
    position = start + 1
    while opened and (bracket := _NEXT_BRACKET.match(source, position)):
        position = bracket.end()
        if bracket[1] in "}]":
            yield opened.pop(), position
        else:
            opened.append(position - 1)
            if len(opened) > MAX_NESTING:
                yield opened.popleft(), 0
    for unclosed in opened:
        yield unclosed, 0
