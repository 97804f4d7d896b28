"""The one call with which a session begins."""

from pathlib import Path

import attrs

from agentctx._core.deadline import Deadline
from agentctx.memory import catalog, entries, identity, journal, prefs, weeks
from agentctx.memory.folder import Folder
from agentctx.memory.given import cleaned
from agentctx.memory.journal import Entry


@attrs.frozen
class Startup:
    """`journal` is today's file, and `due` names the weeks, as 2026-W17, that `archive` would summarise."""

    identity: identity.Profile
    preferences: tuple[prefs.Preference, ...]
    handover: Entry | None
    journal: Path
    due: tuple[str, ...]


def startup(
    folder: Folder,
    project: str | None,
    *,
    task: str | None = None,
    context: str | None = None,
    deadline: Deadline,
) -> Startup:
    """Adds a Session Start entry, and archives nothing. The next write or sync commits the entry."""
    fields = journal.filled({"Project": project, "Task": task, "Context": context})
    for name, value in fields.items():
        cleaned(name.lower(), value, [])
    who, preferences = identity.Identity(folder).get(), tuple(prefs.Prefs(folder).list())
    with folder.editing("start a session", deadline, commit=False) as edit:
        journal.append(folder, edit, entries.SESSION_START, fields)
        path = folder.root / weeks.journal_path(folder.now().date())
    handover, due = catalog.look(folder, project, deadline, quick=True)
    return Startup(who, preferences, Entry(*handover) if handover else None, path, tuple(due))
