"""`registry`. Each action on rows is the method of that name, called with the arguments listed here."""

from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from typing import Any

import attrs

import agentctx
from agentctx.cli import output
from agentctx.cli.parsing import Parser, count
from agentctx.errors import NotFound
from agentctx.registry.deliverables import STATUSES
from agentctx.registry.knowledge import KINDS
from agentctx.registry.locks import Lock

_ROWS: dict[str, dict[str, str]] = {
    "knowledge": {
        "add": "kind title --body --tags --pinned",
        "get": "entry_id",
        "list": "--kind --tag --pinned",
        "search": "text --kind --limit",
        "pin": "entry_id --unpin",
    },
    "focus": {
        "set": "objective --sprint --lane --ready --obligations --invariants",
        "get": "--sprint --lane",
        "list": "",
        "clear": "--sprint --lane",
    },
    "escalations": {
        "open": "title --body --role",
        "resolve": "escalation_id resolution",
        "get": "escalation_id",
        "list": "--status",
    },
    "deliverables": {
        "add": "title --owner --target",
        "mark": "deliverable_id status",
        "get": "deliverable_id",
        "list": "--status",
    },
    "locks": {"acquire": "name holder minutes", "release": "name holder", "list": ""},
}
_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {"type": count} for name in ("entry_id", "escalation_id", "deliverable_id", "--limit")},
    **{name: {"nargs": "*"} for name in ("--tags", "--ready", "--obligations", "--invariants")},
    "kind": {"help": ", ".join(KINDS)},
    "status": {"help": ", ".join(STATUSES)},
    "objective": {"nargs": "?"},
    "minutes": {"nargs": "?", "type": float},
    "--pinned": {"action": "store_const", "const": True},
    "--unpin": {"action": "store_const", "const": False, "dest": "pinned"},
}
_PARTS = {
    "dups": "find types that are declared twice",
    "issues": "a cache of the repository's GitHub issues",
    "telemetry": "token usage and cache hit rates",
    "events": "the log of denials, warnings and passes",
    "artifacts": "the files of run folders",
    "prune": "move what is finished and old to a holding place",
}


def define_registry(parser: Parser) -> None:
    parts = parser.add_subparsers(title="parts", metavar="PART", required=True)
    for part, methods in _ROWS.items():
        actions = parts.add_parser(part, help=", ".join(methods)).add_subparsers(
            metavar="ACTION", required=True
        )
        for method, usage in methods.items():
            action = actions.add_parser(method, help=usage)
            names = [action.add_argument(word, **_OPTIONS.get(word, {})).dest for word in usage.split()]
            action.set_defaults(run=_calling(part, method, names))
    for part, summary in _PARTS.items():
        command = parts.add_parser(part, help=summary)
        if part in parser.words:
            import_module(f"agentctx.cli.registry_{part}").define(command)
    parts.add_parser("report", help="the live state as Markdown").set_defaults(run=_report)


def _calling(part: str, method: str, names: list[str]) -> Callable[[Namespace], None]:
    def call(arguments: Namespace) -> None:
        given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
        result = getattr(getattr(agentctx.open_project().registry, part), method)(**given)
        if result is None:
            raise NotFound(f"There is no such row in {part}.", f"Run `agentctx registry {part} list`.")
        rows = [_plain(row) for row in (result if isinstance(result, list) else [result])]
        if arguments.json:
            output.emit(rows if isinstance(result, list) else rows[0])
        else:
            output.say("\n\n".join(map(_as_text, rows)) or "None.")

    return call


def _plain(row: Any) -> dict[str, Any]:
    if isinstance(row, Lock):
        return {"name": row.name, "holder": row.holder, "expires_at": row.expires_at}
    return {"released": row} if isinstance(row, bool) else attrs.asdict(row)


def _as_text(row: dict[str, Any]) -> str:
    row = {name: value for name, value in row.items() if name not in ("branch", "created_at", "updated_at")}
    shown = {
        name: "; ".join(value) if isinstance(value, list | tuple) else value for name, value in row.items()
    }
    return "\n".join(
        f"{name}: {value}".replace("\n", "\n  ") for name, value in shown.items() if value not in ("", None)
    )


def _report(arguments: Namespace) -> None:
    text = agentctx.open_project().registry.report()
    output.report(arguments, {"markdown": text}, text.rstrip())
