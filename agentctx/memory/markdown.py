"""Any text on one line of Markdown, and back; and which lines of a file are code. Pure.

The escapes are Markdown's own, so a file still renders, and `C:\\new` or `R&D` stays as it was typed.
"""

import re
from collections.abc import Sequence

_BREAK = r"<[Bb][Rr] ?/?>"
_UNSAFE = (
    r"[|\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]|\A\s|\s\Z"
    rf"|\\(?=\||\Z)|&(?=#[0-9]{{1,7}};)|(?={_BREAK})<"
)
_ESCAPED = rf"\\\|| ?{_BREAK} ?|&#([0-9]{{1,7}});"
# Without the spaces, the scrubber would take the line after "password:" for its value.
_SPELLINGS = {"|": "\\|", "\n": " <br> "}


def escape(value: str) -> str:
    """`value` on one line, safe in a table cell or after a bullet's label. `unescape` undoes it exactly."""
    return re.sub(_UNSAFE, lambda found: _SPELLINGS.get(found[0]) or f"&#{ord(found[0])};", value).strip(" ")


def unescape(text: str) -> str:
    return re.sub(_ESCAPED, _character, text)


def _character(found: re.Match[str]) -> str:
    if not found[1]:
        return "|" if found[0] == "\\|" else "\n"
    return chr(int(found[1])) if int(found[1]) <= 0x10FFFF else found[0]


def fenced(lines: Sequence[str]) -> set[int]:
    """The positions of the lines in code fences. One left open is ignored: it would hide what we add."""
    inside: set[int] = set()
    start, fence = 0, ""
    for at, line in enumerate(lines):
        mark = line.strip()
        if not mark.startswith(("```", "~~~")):
            continue
        if not fence:
            rest = mark.lstrip(mark[0])
            start, fence = at, "" if "`" in rest else mark.removesuffix(rest)
        elif mark.startswith(fence) and not mark.strip(fence[0]):
            inside.update(range(start, at + 1))
            fence = ""
    return inside
