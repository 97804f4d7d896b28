"""What the resolver says, and how it asks."""

import enum
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import attrs

from agentctx.backends import Repo

Answer = Literal["y", "n", "never"]


class Status(enum.StrEnum):
    READY = "READY"
    CREATED = "CREATED"
    LOCAL_ONLY = "LOCAL_ONLY"
    BLOCKED = "BLOCKED"


@attrs.frozen
class Resolution:
    """How resolving ended. `str()` gives the four-line status.

    `reason` says what was found and done, a line each. A BLOCKED result has a `remedy`, and a `question` or
    `candidates` if it waits for the user.
    """

    status: Status
    repo: str | None = None
    clone: Path | None = None
    sha: str | None = None
    reason: str = ""
    remedy: str = ""
    question: str | None = None
    candidates: tuple[Repo, ...] = ()

    def __str__(self) -> str:
        lines = {"CONTEXT_REPO_STATUS": self.status, "REPO": self.repo, "CLONE": self.clone, "SHA": self.sha}
        return "\n".join(
            f"{label}: {' '.join(str(value or 'NOT_AVAILABLE').splitlines())}"
            for label, value in lines.items()
        )


class Prompter(Protocol):
    """The caller's way to reach the user. None, from either question, means that there was no answer."""

    def confirm(self, question: str) -> Answer | None:
        """Whether to create the store that `question` describes."""

    def choose(self, question: str, candidates: Sequence[Repo]) -> Repo | None:
        """Which of several stores is the user's."""

    def progress(self, message: str) -> None:
        """Told while a long search goes on."""
