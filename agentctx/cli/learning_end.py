"""`agentctx learning owners|route|preview|apply`."""

import argparse
import shlex
from typing import TYPE_CHECKING, Any

from agentctx._core import text
from agentctx._core.deadline import DEFAULT_TIMEOUT
from agentctx.cli import output, parsing

if TYPE_CHECKING:
    from agentctx.learning.ending import Ending
    from agentctx.learning.skills import Skill

MAX_INPUT_BYTES = 16 << 20


def add_end_actions(actions: "argparse._SubParsersAction[Any]") -> None:
    owners = actions.add_parser("owners", help="list the skills that could own a lesson")
    owners.add_argument("--lesson", metavar="TEXT", help="rank the skills for this lesson")
    owners.set_defaults(action=_owners)

    route = actions.add_parser("route", help="say where a lesson goes")
    route.add_argument("--lesson", metavar="TEXT", required=True, help="what was learned")
    route.add_argument("--owner", help="the name or folder of the skill that the user chose")
    route.set_defaults(action=_route)

    preview = actions.add_parser("preview", help="show the proposed changes and their digest")
    preview.set_defaults(action=_preview)
    apply = actions.add_parser("apply", help="write and validate the approved changes")
    apply.add_argument("--claim-id", required=True, help="the claim from prepare-end")
    apply.add_argument("--digest", required=True, help="the digest of the approved preview")
    apply.add_argument(
        "--check", metavar="CMD", action="append", type=_words, help="a command that must pass; no shell"
    )
    apply.set_defaults(action=_apply)
    for parser in (preview, apply):
        parser.add_argument("file", metavar="FILE", help="a JSON list of proposals, or - for standard input")
        parser.add_argument("--timeout", metavar="SECONDS", type=parsing.seconds, default=DEFAULT_TIMEOUT)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).lower()) from None


def _proposals(name: str) -> Any:
    source = text.decode(parsing.read_input(name, MAX_INPUT_BYTES), name)
    given = text.parse_json(source, name, "Give a list of proposals.")
    return [given] if isinstance(given, dict) else given


def _printed_json(arguments: argparse.Namespace, value: Any) -> bool:
    import attrs

    if as_json := bool(getattr(arguments, "json", False)):
        output.emit([attrs.asdict(v) for v in value] if isinstance(value, list) else attrs.asdict(value))
    return as_json


def _line(skill: "Skill") -> str:
    return output.one_line(f"{skill.name} ({skill.kind}) {skill.folder}: {skill.description}")


def _owners(learning: "Ending", arguments: argparse.Namespace) -> None:
    skills = learning.owners(arguments.lesson)
    if not _printed_json(arguments, skills):
        output.say("\n".join(map(_line, skills)) or "No skills found.")


def _route(learning: "Ending", arguments: argparse.Namespace) -> None:
    route = learning.route(arguments.lesson, arguments.owner)
    if not _printed_json(arguments, route):
        output.say(f"{route.disposition}: {route.reason}")
        for skill in [route.skill] if route.skill else route.candidates:
            output.say(f"  {_line(skill)}")


def _preview(learning: "Ending", arguments: argparse.Namespace) -> None:
    preview = learning.preview(_proposals(arguments.file), timeout=arguments.timeout)
    if getattr(arguments, "json", False):
        output.emit(preview.to_json())
    else:
        output.say(preview.text)


def _apply(learning: "Ending", arguments: argparse.Namespace) -> None:
    report = learning.apply(
        _proposals(arguments.file),
        claim_id=arguments.claim_id,
        digest=arguments.digest,
        checks=arguments.check or (),
        timeout=arguments.timeout,
    )
    if not _printed_json(arguments, report):
        parts = {
            "Applied": report.applied,
            "Skipped": report.skipped,
            "Changed": report.owners,
            "Passed": report.validation,
            "Ledger": report.ledger_ids,
        }
        lines = [f"{label}: {output.one_line(str(item))}" for label, items in parts.items() for item in items]
        output.say("\n".join(lines) or "There was no lesson, and nothing changed.")
