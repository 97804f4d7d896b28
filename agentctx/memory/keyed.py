"""Markdown in which some lines hold a value under a key. Pure."""

import re
import unicodedata
from typing import NamedTuple

from agentctx.memory.markdown import fenced


class Line(NamedTuple):
    """One line, or the few that hold one value. With a `key` it is an item, without one it is prose."""

    text: str
    at: int
    key: str = ""
    label: str = ""
    value: str = ""
    when: str = ""
    place: str = ""  # An item means the same only after a line of the same place.
    frame: bool = False  # A heading or a table's head, which the items after it cannot do without.


class Loser(NamedTuple):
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
