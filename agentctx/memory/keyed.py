"""Markdown in which some lines hold a value under a key, and its three-way merge. Pure."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator

import attrs

from agentctx._core.secrets import scrub_json
from agentctx.errors import InvalidInput, LimitExceeded
from agentctx.memory.given import cleaned
from agentctx.memory.markdown import fenced

MAX_KEY_LENGTH = 200
MAX_VALUE_LENGTH = 10_000

_Token = tuple[str, int]  # What a line is, and which of its kind; items count as 0.


@attrs.frozen
class Line:
    """One line, or the few that hold one value. With a `key` it is an item, without one it is prose."""

    text: str
    at: int
    key: str = ""
    label: str = ""
    value: str = ""
    when: str = ""
    place: str = ""  # An item means the same only after a line of the same place.
    frame: bool = False  # A heading or a table's head, which the items after it cannot do without.


@attrs.frozen
class Loser:
    """A value that gave way in a merge."""

    key: str
    kept: str
    lost: str


def fold(key: str) -> str:
    """A key without its case, its spacing or the emphasis around it."""
    text = unicodedata.normalize("NFKC", key).casefold().strip()
    if wrapped := re.fullmatch(r"(\*\*|__|`)(.+)\1", text):
        text = wrapped[2]
    return re.sub(r"\s+|(?<=[^\W\d_])[-_](?=[^\W\d_])", "", text)


def clean(label: str, given: object, limit: int, *, under: str = "") -> tuple[str, tuple[str, ...]]:
    """Text that is fit to store as the value of `under`, and what was redacted from it."""
    if isinstance(given, str) and len(given) > limit:
        raise LimitExceeded(f"The {label} has {len(given):,} characters.", f"Keep it within {limit:,}.")
    redactions: list[str] = []
    text, as_value = redacted(under, cleaned(label, given, redactions))
    if re.search("[\ud800-\udfff]", text):
        raise InvalidInput(f"The {label} is not valid Unicode.", "Give it as UTF-8 text.")
    return text, (*redactions, *as_value)


def required(label: str, given: object, limit: int) -> tuple[str, tuple[str, ...]]:
    text, redactions = clean(label, given, limit)
    return cleaned(label, text, [], required=True), redactions


def redacted(key: str, value: str) -> tuple[str, tuple[str, ...]]:
    """`value` without secrets, which under a key such as "API key" may be all of it."""
    scrubbed, redactions = scrub_json({scrub_json("_".join(key.split()))[0]: value})
    return next(iter(scrubbed.values())), redactions


def split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def join(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def quoted(lines: list[str]) -> set[int]:
    """The lines inside code fences and comments. One that is never closed hides nothing."""
    hidden = fenced(lines)
    start = None
    for at, line in enumerate(lines):
        if start is None and at not in hidden and line.lstrip().startswith("<!--"):
            start = at
        if start is not None and "-->" in line:
            hidden.update(range(start, at + 1))
            start = None
    return hidden


def items(lines: list[Line]) -> dict[str, Line]:
    return {line.key: line for line in lines if line.key}


def merge(
    base: str,
    ours: str,
    theirs: str,
    *,
    parse: Callable[[str], list[Line]],
    put: Callable[[str, Line], str],
    theirs_wins: Callable[[Line, Line], bool],
) -> tuple[str, list[Loser]]:
    """Items by key and prose by line, in their layout. `put` finds a place for an item that has none."""
    if ours in (base, theirs) or (not ours and theirs != base):
        return theirs, []
    if theirs in (base, ""):
        return ours, []
    old, mine, other = (_tokens(parse(text)) for text in (base, ours, theirs))
    kept: dict[_Token, Line] = {}
    losers = []
    for token in other | mine:
        was, our, their = old.get(token), mine.get(token), other.get(token)
        if our and their:
            wins = _same(our, was) or (not _same(their, was) and theirs_wins(our, their))
            won, lost = (their, our) if wins else (our, their)
            kept[token] = won if won.key or our.text != (was or our).text else their
            if won.value != lost.value and lost.value and not _same(lost, was):
                losers.append(Loser(won.label, won.value, lost.value))
        elif (lone := our or their) and not _same(lone, was):
            kept[token] = lone
    for side in (other, mine):
        kept = dict(_frames(side, kept)) | kept
    text, homeless = _lay_out(kept, mine, other)
    for item in homeless:
        text = put(text, item)
    return text, losers


def _same(line: Line, was: Line | None) -> bool:
    return was is not None and (line.value, line.when) == (was.value, was.when)


def _tokens(lines: list[Line]) -> dict[_Token, Line]:
    """Each line that is not blank, with the blank lines before it as part of its text."""
    seen: Counter[str] = Counter()
    found, gap = {}, ""
    for line in lines:
        if not line.text.strip():
            gap += f"{line.text}\n"
            continue
        name = line.key or (f"{line.place}\n{line.label}" if line.frame else line.text.strip())
        seen[name] += not line.key
        found[name, 0 if line.key else seen[name]] = attrs.evolve(line, text=gap + line.text)
        gap = ""
    return found


def _frames(side: dict[_Token, Line], kept: dict[_Token, Line]) -> Iterator[tuple[_Token, Line]]:
    """The frames of the items that this side gave to the result."""
    frame: dict[_Token, Line] = {}
    after_frame = False
    for token, line in side.items():
        if line.frame:
            frame = {**frame, token: line} if after_frame and line.label == "-" else {token: line}
        elif line.key and kept.get(token) is line:
            yield from frame.items()
        after_frame = line.frame


def _lay_out(
    kept: dict[_Token, Line], mine: dict[_Token, Line], other: dict[_Token, Line]
) -> tuple[str, list[Line]]:
    homeless = [line for token, line in kept.items() if line.place != other.get(token, line).place]
    homeless = [line for line in homeless if line.key]
    order = [token for token in other if token in kept and kept[token] not in homeless]
    placed = set(order)
    at = 0
    for token, line in mine.items():
        if token in placed:
            at = order.index(token) + 1
        elif token in kept and token not in other:
            # What they added here goes first, so that our prose or heading cannot part it from its frame.
            while at < len(order) and order[at] not in mine and not (line.key and kept[order[at]].frame):
                if line.key and not kept[order[at]].key:
                    break
                at += 1
            if line.key and (not at or kept[order[at - 1]].place != line.place):
                homeless.append(line)
                continue
            order.insert(at, token)
            at += 1
    return join([kept[token].text for token in order]), homeless
