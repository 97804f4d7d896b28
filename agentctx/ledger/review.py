"""Judging a ledger that other hands have touched, against the committed one. Pure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NoReturn

from agentctx._core.secrets import scrub_file, scrub_json
from agentctx.errors import Damaged
from agentctx.ledger import document, splice
from agentctx.ledger.document import Document, Span
from agentctx.ledger.fields import Fields, Json, extras_of, fields_of
from agentctx.ledger.identity import identified


def is_intact(before: Json, after: Json) -> bool:
    """Whether `after` says all that `before` did. A missing field and an empty one say the same."""
    if before == after:
        return True
    extras = extras_of(after)
    kept = all(key in extras and extras[key] == value for key, value in extras_of(before).items())
    return kept and _without_id(before) == _without_id(after)


def _without_id(note: Json) -> Fields:
    return fields_of(note)._replace(id="")


def additions(committed: Sequence[Json], found: Document, name: str) -> list[Span]:
    """The notes with new text. Raises Damaged if `found` loses or changes one, or uses an id again."""

    def refuse(what: str, offset: int) -> NoReturn:
        line = found.data.count(b"\n", 0, offset) + 1
        raise Damaged(f"{name} {what}, at line {line}.", document.REPAIR)

    waiting: dict[str, list[Json]] = {}
    for note in committed:
        waiting.setdefault(fields_of(note).id, []).append(note)
    added, seen = [], set(waiting)
    for span in found.spans:
        note_id = fields_of(identified(span.note)).id
        versions = waiting.get(note_id, [])
        match = next((version for version in versions if is_intact(version, span.note)), None)
        if match is not None:
            versions.remove(match)
            if extras_of(match) != extras_of(span.note):
                added.append(span)
        elif versions:
            refuse(f"changes the committed note {note_id}", span.start)
        elif note_id in seen:
            refuse(f"uses the id {note_id} twice", span.start)
        else:
            seen.add(note_id)
            added.append(span)
    for position, note in enumerate(committed):
        if waiting[note_id := fields_of(note).id]:
            place = found.spans[position].start if position < len(found.spans) else found.last[1]
            refuse(f"has lost the committed note {note_id}", place)
    return added


def scrubbed(found: Document, spans: Sequence[Span]) -> tuple[Document, list[str]]:
    """`found` without the secrets around its notes and in those at `spans`, and the rules that matched."""
    parts, copied = [], 0
    rules: list[str] = []
    for start, end, note in spans:
        clean, matched = scrub_json(note)
        if matched:
            style = splice.style_of(found.data, (start, end))
            parts += [found.data[copied:start], splice.render(clean, style).encode()]
            rules += matched
            copied = end
    if rules:
        found = document.parse(b"".join([*parts, found.data[copied:]]))
    frame, matched = scrub_file(found.frame)
    if matched:
        opening = document.parse(frame).opening
        found = document.parse(frame[:opening] + found.data[found.opening : found.last[1]] + frame[opening:])
    return found, [*rules, *matched]


def repeated_ids(notes: Sequence[Json]) -> Iterator[str]:
    counts = Counter(fields_of(note).id for note in notes)
    return (note_id for note_id, count in counts.items() if note_id and count > 1)
