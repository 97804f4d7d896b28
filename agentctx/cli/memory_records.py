"""`memory identity`, `never`, `pref`, `prefs`, `journal`, `handover` and `playbook`."""

from argparse import ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

import attrs

from agentctx.cli import memory_text, output
from agentctx.cli.memory_opening import memory_of, subcommand
from agentctx.errors import NotFound

if TYPE_CHECKING:
    from agentctx.memory.journal import Entry


def define(commands: Any) -> None:
    identity = subcommand(commands, "identity", _identity, "show who the user is, or show or set one field")
    identity.add_argument("field", nargs="?", help='such as Name, Editor, Focus, "Active Project" or Goal')
    identity.add_argument("value", nargs="?", help='"" clears the field')

    never = subcommand(commands, "never", _never, "list what must never be done, or add a rule")
    never.add_argument("rule", nargs="?")
    never.add_argument("--remove", metavar="RULE", help="take a rule off the list")

    pref = subcommand(commands, "pref", _pref, "record a preference; the latest wins")
    for name in ("category", "key", "value"):
        pref.add_argument(name)
    pref.add_argument("--source", default="command line", help="how it became known, for the journal")
    subcommand(commands, "prefs", _prefs, "list the preferences").add_argument("category", nargs="?")

    journal = subcommand(commands, "journal", _journal, "show a day's entries, or add one to today's")
    either = journal.add_mutually_exclusive_group()
    either.add_argument("kind", nargs="?", metavar="TYPE", help='such as "Decision Made"')
    either.add_argument("--day", metavar="DATE", help="the day to show; default: today")
    journal.add_argument("fields", nargs="*", type=_field, metavar="FIELD=TEXT")

    handover = subcommand(commands, "handover", _handover, "record where the work stopped, or show that")
    handover.add_argument("last_action", nargs="?", metavar="LAST_ACTION")
    for name in ("--blockers", "--next", "--mood"):
        handover.add_argument(name, metavar="TEXT")
    handover.add_argument("--project", help="default: the project of the working folder")

    playbook = subcommand(commands, "playbook", _playbook, "list the playbooks, show one, or save its steps")
    playbook.add_argument("name", nargs="?")
    playbook.add_argument("steps", nargs="*", metavar="STEP")
    playbook.add_argument("--title")
    playbook.add_argument("--gotcha", action="append", metavar="TEXT", help="may be repeated")


def _field(word: str) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if not equals:
        raise ArgumentTypeError("needs a name, then =, then the text")
    return name, value


def _identity(arguments: Namespace) -> None:
    if arguments.value is not None:
        _set_identity(arguments)
        return
    with memory_of(arguments) as memory:
        profile = memory.identity.get()
    if arguments.field is None:
        output.report(
            arguments, attrs.asdict(profile), memory_text.identity(profile) or "No identity is recorded."
        )
        return
    from agentctx.memory.identityfile import field_key

    fields = memory_text.identity_fields(profile)
    label = next((name for name in fields if field_key(name) == field_key(arguments.field)), None)
    if label is None:
        raise NotFound(f"The identity has no field {arguments.field!r}.", f"Use one of: {', '.join(fields)}.")
    output.report(arguments, {"field": label, "value": fields[label]}, fields[label] or "")


def _set_identity(arguments: Namespace) -> None:
    with memory_of(arguments) as memory:
        change = memory.identity.set(arguments.field, arguments.value)
    line = f"{change.field}: {change.value}" if change.value else f"Cleared {change.field}."
    was = f" (was: {change.previous})" if change.previous not in (None, change.value) else ""
    output.report_redactions(change.redactions)
    output.report(arguments, attrs.asdict(change), line + was)


def _never(arguments: Namespace) -> None:
    with memory_of(arguments) as memory:
        if arguments.remove is not None and not memory.identity.remove_never_do(arguments.remove):
            raise NotFound("That rule is not on the list.", "See the list with `agentctx memory never`.")
        if arguments.rule is not None:
            output.report_redactions(memory.identity.add_never_do(arguments.rule).redactions)
        rules = memory.identity.get().never_do
    output.report(arguments, rules, memory_text.bullets(rules) or "The never-do list is empty.")


def _pref(arguments: Namespace) -> None:
    with memory_of(arguments) as memory:
        saved = memory.prefs.set(arguments.category, arguments.key, arguments.value, source=arguments.source)
    output.report_redactions(saved.redactions)
    output.report(arguments, attrs.asdict(saved), memory_text.captured(saved))


def _prefs(arguments: Namespace) -> None:
    with memory_of(arguments) as memory:
        found = memory.prefs.list(arguments.category)
    shown = memory_text.preferences(found) or "No preferences are recorded."
    output.report(arguments, [attrs.asdict(preference) for preference in found], shown)


def _journal(arguments: Namespace) -> None:
    names = [name for name, _ in arguments.fields]
    if len(set(names)) < len(names):
        arguments.usage_error("a field is given twice")
    with memory_of(arguments) as memory:
        if arguments.kind is not None:
            _report_entry(arguments, memory.journal.add(arguments.kind, dict(arguments.fields)))
            return
        found = memory.journal.entries(arguments.day)
    shown = "\n\n".join(map(memory_text.entry, found)) or "That day has no entries, or is archived."
    output.report(arguments, [attrs.asdict(entry) for entry in found], shown)


def _handover(arguments: Namespace) -> None:
    details = {name: getattr(arguments, name) for name in ("blockers", "next", "mood")}
    if arguments.last_action is None and any(details.values()):
        arguments.usage_error("a handover needs its LAST_ACTION")
    with memory_of(arguments) as memory:
        if arguments.last_action is None:
            entry = memory.journal.last_handover(arguments.project)
        else:
            entry = memory.journal.handover(arguments.last_action, project=arguments.project, **details)
    if entry is None:
        output.report(arguments, None, "There is no handover yet.")
    else:
        _report_entry(arguments, entry)


def _report_entry(arguments: Namespace, entry: "Entry") -> None:
    output.report_redactions(entry.redactions)
    output.report(arguments, attrs.asdict(entry), memory_text.entry(entry))


def _playbook(arguments: Namespace) -> None:
    is_saving = arguments.steps or arguments.gotcha or arguments.title is not None
    if is_saving and not arguments.steps:
        arguments.usage_error("saving a playbook needs its name and its steps")
    with memory_of(arguments) as memory:
        if arguments.name is None:
            found = memory.playbooks.list()
            shown = "\n".join(f"{book.name}  {output.one_line(book.title)}" for book in found)
            output.report(
                arguments, [attrs.asdict(book) for book in found], shown or "There are no playbooks."
            )
            return
        if is_saving:
            book = memory.playbooks.save(
                arguments.name, arguments.steps, title=arguments.title, gotchas=arguments.gotcha
            )
        else:
            book = memory.playbooks.get(arguments.name)
    output.report_redactions(book.redactions)
    output.report(arguments, attrs.asdict(book), book.text.rstrip("\n"))
