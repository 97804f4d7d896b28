"""Who the user is, what they are working on, and what must never be done."""

from collections.abc import Mapping

import attrs

from agentctx._core.deadline import DEFAULT_TIMEOUT, Deadline
from agentctx.errors import InvalidInput
from agentctx.memory import given, identityfile, keyedmerge, manifest
from agentctx.memory.folder import Folder
from agentctx.memory.given import MAX_KEY_LENGTH, MAX_VALUE_LENGTH
from agentctx.memory.identityfile import EMPTY, LABELS, NEVER, PATH
from agentctx.memory.keyed import Line, Loser


@attrs.frozen
class Profile:
    """What identity.md says. A field that is not set is None; `other` holds those that the user added."""

    name: str | None = None
    handle: str | None = None
    timezone: str | None = None
    primary_languages: str | None = None
    stack: str | None = None
    editor: str | None = None
    os: str | None = None
    package_manager: str | None = None
    focus: str | None = None
    active_project: str | None = None
    goal: str | None = None
    never_do: tuple[str, ...] = ()
    other: Mapping[str, str] = attrs.field(factory=dict, hash=False)


class Identity:
    """Reads and changes identity.md. Writes redact secrets, and refuse text of over 10,000 characters."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def get(self) -> Profile:
        """The identity as the file has it now. Raises Damaged if the file is not text."""
        found = identityfile.items(self._folder.read(PATH) or "")
        values = {key: line.value for key, line in found.items()}
        if "activeproject" not in values:
            values = manifest.own_project(self._folder) | values
        known = {label.lower().replace(" ", "_"): values.get(key) or None for key, label in LABELS.items()}
        rest = [line for key, line in found.items() if key not in LABELS]
        return Profile(
            **known,
            never_do=tuple(line.value for line in rest if line.place == NEVER),
            other={line.label: line.value for line in rest if line.place != NEVER},
        )

    def set(self, field: str, value: str, *, timeout: float = DEFAULT_TIMEOUT) -> str | None:
        """Sets a field, or clears it with "", and returns what it held.

        The field's case and spacing do not matter. Raises InvalidInput unless it is one of `Profile`'s, or
        one that the user added to the file.
        """
        field, _ = given.required_cell("field", field, MAX_KEY_LENGTH)
        return self._set({field: value}, timeout)

    def set_focus(self, focus: str, *, timeout: float = DEFAULT_TIMEOUT) -> str | None:
        """Replaces the current focus, and returns the old one."""
        return self._set({"Focus": focus}, timeout)

    def set_active_project(
        self, name: str, goal: str = "", *, timeout: float = DEFAULT_TIMEOUT
    ) -> str | None:
        """Replaces the active project and its goal, and returns the old project's name."""
        return self._set({"Active Project": name, "Goal": goal or ""}, timeout)

    def add_never_do(self, rule: str, *, timeout: float = DEFAULT_TIMEOUT) -> bool:
        """Adds to the never-do list. False if the rule is there already, in any case or spacing."""
        rule, _ = given.required_cell("rule", rule, MAX_VALUE_LENGTH)
        key = identityfile.never_key(rule)
        with self._folder.editing("Add a never-do rule", Deadline(timeout)) as edit:
            text = self._folder.read(PATH) or EMPTY
            is_new = key not in identityfile.items(text)
            if is_new:
                edit.write(PATH, identityfile.put(text, Line("", 0, key=key, value=rule)))
        return is_new

    def remove_never_do(self, rule: str, *, timeout: float = DEFAULT_TIMEOUT) -> bool:
        """Takes a rule off the never-do list. False if it was not there."""
        rule, _ = given.required_cell("rule", rule, MAX_VALUE_LENGTH)
        with self._folder.editing("Remove a never-do rule", Deadline(timeout)) as edit:
            text = self._folder.read(PATH) or ""
            left = identityfile.without_rule(text, rule)
            if left != text:
                edit.write(PATH, left)
        return left != text

    def _set(self, changes: dict[str, str], timeout: float) -> str | None:
        """Returns what the first of the fields held."""
        values = {
            field: given.cell("value", value, MAX_VALUE_LENGTH, under=field)[0]
            for field, value in changes.items()
        }
        with self._folder.editing("Update the identity", Deadline(timeout)) as edit:
            text = before = self._folder.read(PATH) or EMPTY
            found = identityfile.items(text)
            held = manifest.own_project(self._folder) | {key: line.value for key, line in found.items()}
            for field, value in values.items():
                key = identityfile.field_key(field)
                if key not in LABELS and (key not in found or found[key].place == NEVER):
                    fields = ", ".join(LABELS.values())
                    raise InvalidInput(f"The identity has no field {field!r}.", f"Use one of: {fields}.")
                if value != held.get(key, "") or (value and key not in found):
                    label = LABELS.get(key) or found[key].label
                    text = identityfile.put(text, Line("", 0, key=key, label=label, value=value))
            if text != before:
                edit.write(PATH, text)
        return held.get(identityfile.field_key(next(iter(changes)))) or None


def merge(base: str, ours: str, theirs: str, *, theirs_is_later: bool) -> tuple[str, list[Loser]]:
    """Merges by field and by rule. The later side wins a field that both set; a change beats a deletion."""
    return keyedmerge.merge(
        base,
        ours,
        theirs,
        parse=identityfile.parse,
        put=identityfile.put,
        theirs_wins=lambda our, their: bool(their.value) and (theirs_is_later or not our.value),
    )
