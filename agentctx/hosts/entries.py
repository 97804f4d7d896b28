"""Our entries in a host's settings. Each function returns new settings, or raises ValueError."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

Settings = dict[str, Any]

SERVER = "agentctx"
# Codex allows a session-end hook no more than 3 seconds.
_HOOKS = {"SessionStart": ("session-start", 15), "SessionEnd": ("session-end", 3)}
_OUR_COMMAND = re.compile(r"""(?:'[^']*'|"'"|[^\s'])+ -P -m agentctx hook session-(?:start|end)""")


def with_hooks(settings: Settings, program: Sequence[str] | None) -> Settings:
    """With our hooks running `program`, in the place of earlier ones; without them for None."""
    hooks = dict(_part(settings, "hooks", dict))
    for event, (word, timeout) in _HOOKS.items():
        before = _part(hooks, event, list)
        groups = [kept for group in before for kept in _without_ours(group)]
        if program:
            command = shlex.join([*program, "hook", word])
            if any(hook.get("command") == command for group in before for hook in _ours(group)):
                continue
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
        hooks = _put(hooks, event, groups)
    return _put(settings, "hooks", hooks)


def with_server(
    settings: Settings, key: str, program: Sequence[str] | None, variables: Mapping[str, str]
) -> Settings:
    """With our server under `key`, keeping what the user added to its entry; without it for None."""
    servers = _part(settings, key, dict)
    entry: Settings = {}
    if program:
        entry = _part(servers, SERVER, dict) | {"command": program[0], "args": [*program[1:], "mcp"]}
        entry = _put(entry, "env", _part(entry, "env", dict) | variables)
    return _put(settings, key, _put(servers, SERVER, entry))


def _ours(group: Any) -> list[Settings]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return [
        hook
        for hook in (hooks if isinstance(hooks, list) else ())
        if isinstance(hook, dict) and _OUR_COMMAND.fullmatch(str(hook.get("command")))
    ]


def _without_ours(group: Any) -> list[Any]:
    if not (ours := _ours(group)):
        return [group]
    theirs = [hook for hook in group["hooks"] if hook not in ours]
    return [group | {"hooks": theirs}] if theirs else []


def _part(settings: Settings, key: str, kind: type) -> Any:
    part = settings.get(key, kind())
    if not isinstance(part, kind):
        raise ValueError(f"{key!r} is not {'a list' if kind is list else 'a table of names and values'}")
    return part


def _put(settings: Settings, key: str, value: object) -> Settings:
    """A key that we emptied goes; one that the user left empty stays."""
    if value:
        return settings | {key: value}
    return {name: kept for name, kept in settings.items() if name != key or not kept}
