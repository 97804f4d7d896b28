"""Where each run's files are in a commit."""

from typing import Any, NamedTuple

from agentctx._git.objects import Objects
from agentctx.errors import Damaged
from agentctx.logs import cardfile, layout


class RunFiles(NamedTuple):
    path: str  # Of the card, whether or not it exists.
    card: str | None = None
    diary: str | None = None


def runs_in(objects: Objects, commit: str | None, *, only: str = "") -> dict[str, RunFiles]:
    """By id; `only` spares work. If two folders have a run, the first with a card counts."""
    runs: dict[str, RunFiles] = {}
    for who, folder in sorted(objects.children(objects.entry(commit, "agents")).items()):
        here: dict[str, RunFiles] = {}
        for name, entry in objects.children(folder).items():
            if (
                name.startswith(only)
                and entry.is_file
                and (parsed := layout.parse_path(f"agents/{who}/{name}"))
            ):
                run_id, is_card = parsed
                found = here.get(run_id) or RunFiles(layout.card_path(who, run_id))
                here[run_id] = found._replace(card=entry.id) if is_card else found._replace(diary=entry.id)
        runs |= {
            run_id: found for run_id, found in here.items() if not (run_id in runs and runs[run_id].card)
        }
    return runs


def card_in(objects: Objects, run: RunFiles | None) -> dict[str, Any] | None:
    """Raises Damaged."""
    if not (run and run.card):
        return None
    card = cardfile.parse(objects.peek(run.card)[1], run.path)
    if not run.path.endswith(f"/{card['id']}.json"):
        raise Damaged(f"{run.path} holds the card of another run.", "Correct its id or its name.")
    return card
