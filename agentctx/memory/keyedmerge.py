"""The three-way merge of keyed Markdown. Pure."""

from collections import Counter
from collections.abc import Callable, Iterator

from agentctx.memory.keyed import Line, Loser, join

_Token = tuple[str, int]  # What a line is, and which of its kind; items count as 0.


def merge(
    base: str,
    ours: str,
    theirs: str,
    *,
    parse: Callable[[str], list[Line]],
    put_all: Callable[[str, list[Line]], str],
    theirs_wins: Callable[[Line, Line], bool],
) -> tuple[str, list[Loser]]:
    """Items by key and prose by line, in their layout. `put_all` finds places for items that have none."""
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
    return put_all(text, homeless) if homeless else text, losers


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
        found[name, 0 if line.key else seen[name]] = line._replace(text=gap + line.text)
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
    moved = {
        token: line for token, line in kept.items() if line.key and line.place != other.get(token, line).place
    }
    homeless = list(moved.values())
    theirs = [token for token in other if token in kept and token not in moved]
    positions = {token: at for at, token in enumerate(theirs)}
    ours: list[list[Line]] = [[] for _ in range(len(theirs) + 1)]  # What we add before each of theirs.
    at = 0
    for token, line in mine.items():
        if token in positions:
            at = positions[token] + 1
        elif token in kept and token not in other:
            # What they added here goes first, so that our prose or heading cannot part it from its frame.
            while at < len(theirs) and theirs[at] not in mine and (not line.key or kept[theirs[at]].key):
                at += 1
            above = ours[at][-1] if ours[at] else kept[theirs[at - 1]] if at else None
            if line.key and not (above and above.place == line.place):
                homeless.append(line)
            else:
                ours[at].append(kept[token])
    lines = ours[0]
    for token, added in zip(theirs, ours[1:], strict=True):
        lines += [kept[token], *added]
    return join([line.text for line in lines]), homeless
