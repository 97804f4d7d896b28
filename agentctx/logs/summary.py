"""Runs made short enough to read: the end of a diary, and totals over cards."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from agentctx.logs import values
from agentctx.logs.values import Json

KINDS = ("said", "result", "cost", "ended")
GROUPS = ("driver", "model", "ticket")
SHOWN_BYTES = 24_000

# The last of each says how the run went, however much was said after it.
_ENDING = ("result", "cost", "ended")
_SHORT_FIELD = 100


def ours(records: Iterable[Json]) -> Iterator[Json]:
    return (record for record in records if record.get("kind") in KINDS)


def trimmed(records: Iterable[Json], *, budget: int = SHOWN_BYTES) -> tuple[list[Json], int]:
    """The lines of our kinds that fit in `budget` bytes, in order, and how many were left out.

    Past the budget the ending stays, with the latest lines, each cut to a quarter of the budget and then
    marked `truncated`. Memory is that of the budget and one line.
    """
    latest: deque[tuple[int, Json, int]] = deque()
    ending: dict[str, tuple[int, Json, int]] = {}
    whole: list[Json] = []
    total = whole_size = held = 0
    for total, record in enumerate(ours(records), 1):
        size = _size(record)
        whole_size += size
        if whole_size <= budget:
            whole.append(record)
        line = record if size <= budget // 4 else _cut(record, budget // 4)
        entry = total, line, size if line is record else _size(line)
        if record["kind"] in _ENDING:
            ending[record["kind"]] = entry
        latest.append(entry)
        held += entry[2]
        while held > budget:
            held -= latest.popleft()[2]
    if whole_size <= budget:
        return whole, 0
    kept = {number: line for number, line, _ in ending.values()}
    room = budget - sum(size for _, _, size in ending.values())
    for number, line, size in reversed(latest):
        room -= 0 if number in kept else size
        if room < 0:
            break
        kept[number] = line
    return [kept[number] for number in sorted(kept)], total - len(kept)


def _size(record: Json) -> int:
    return len(values.dump(record))


def _cut(record: Json, limit: int) -> Json:
    """The line's plain facts, and as much of both ends of its text as fits."""
    key = "detail" if record["kind"] == "ended" else "text"
    facts = ("kind", "status", "usd", "turns", "at")
    line = {
        name: record[name] for name in facts if name in record and _size({name: record[name]}) < _SHORT_FIELD
    }
    line["truncated"] = True
    text = values.text(record.get(key)) or ""
    half = limit // 2
    while text and half:
        short = text if len(text) <= 2 * half else f"{text[:half]} [...] {text[-half:]}"
        if _size(cut := line | {key: short}) <= limit:
            return cut
        half = half * 9 // 10
    return line


def stats(cards: Iterable[Json], by: str) -> list[Json]:
    """Runs, outcomes and cost for each value of the field `by`, most runs first; None gathers those without.

    `cost` adds up the runs that have one, and is None if none has; `unknownCost` counts the others.
    """
    groups: dict[str | None, list[Json]] = {}
    for card in cards:
        groups.setdefault(values.text(card.get(by)) or None, []).append(card)
    order = sorted(groups, key=lambda name: (-len(groups[name]), name is None, name))
    return [{by: name, **_totals(groups[name])} for name in order]


def _totals(cards: list[Json]) -> Json:
    costs = [cost for card in cards if (cost := values.amount(card.get("cost"))) is not None]
    return {
        "runs": len(cards),
        "outcomes": dict(sorted(Counter(card["status"] for card in cards).items())),
        "cost": values.amount(round(sum(costs), 6)) if costs else None,
        "unknownCost": len(cards) - len(costs),
    }
