"""Run logs as a person reads them in a terminal."""

from collections.abc import Iterable, Sequence

from agentctx.cli.output import one_line
from agentctx.logs import values
from agentctx.logs.values import Json


def runs(cards: Iterable[Json]) -> str:
    rows = (
        (
            card["id"],
            _cell(card["status"]),
            _dollars(card.get("cost")),
            _cell(card.get("branch")),
            _cell(card.get("ticket") or card.get("intent")),
        )
        for card in cards
    )
    return _table(("ID", "STATUS", "COST", "BRANCH", "TICKET OR INTENT"), rows)


def totals(groups: Iterable[Json], by: str) -> str:
    rows = (
        (
            _cell(group[by]),
            str(group["runs"]),
            _dollars(group["cost"]),
            str(group["unknownCost"]),
            ", ".join(f"{number} {_cell(status)}" for status, number in group["outcomes"].items()),
        )
        for group in groups
    )
    return _table((by.upper(), "RUNS", "COST", "COST UNKNOWN", "OUTCOMES"), rows)


def facts(card: Json) -> str:
    shown = card | {"cost": _dollars(card.get("cost"))}
    if isinstance(pr := card.get("pr"), dict):
        shown["pr"] = pr.get("url") or pr.get("number")
    return "\n".join(_labelled(key, value) for key, value in shown.items())


def diary_line(line: Json) -> str:
    if line["kind"] == "cost":
        return _labelled("cost", _dollars(line.get("usd")))
    keys = ("status", "detail") if line["kind"] == "ended" else ("text",)
    return _labelled(line["kind"], ": ".join(str(line[key]) for key in keys if line.get(key)))


def _labelled(label: str, value: object) -> str:
    # Later lines are indented, so that stored text cannot pass for a line of ours.
    return f"{one_line(label):<10} {value}".replace("\n", "\n" + " " * 11)


def _cell(value: object) -> str:
    return "-" if value is None else one_line(str(value), 48)


def _dollars(value: object) -> str:
    cost = values.amount(value)
    return "unknown" if cost is None else f"${cost:,.{4 if 0 < cost < 0.01 else 2}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
