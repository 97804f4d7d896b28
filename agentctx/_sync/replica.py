"""What a feature hands to the sync engine."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from agentctx._core.deadline import Deadline
from agentctx._core.gitdir import GitDirs
from agentctx._git.repository import Repository
from agentctx._git.transport import Advertised, Remote
from agentctx._sync.merge import Merge
from agentctx._sync.sides import Sides

OnRewrite = Literal["stop", "accept", "restore"]


class Footing(NamedTuple):
    """Our change since `base` is merged into `theirs` and committed on `parent`; usually both are the tip."""

    base: str | None
    theirs: str | None
    parent: str | None


class Push(NamedTuple):
    remote: Remote
    branch: str
    tip: str | None
    candidate: str


class Replica(Protocol):
    """One local branch that syncs with one remote branch, for the length of one sync."""

    name: str  # Names our refs and the sync lock.
    subject: str  # How the subject of a commit that stands for several begins.
    dirs: GitDirs
    growing: Path | None  # A big file in the work tree that only grows.

    def writing(self, deadline: Deadline) -> AbstractContextManager[Repository]:
        """The repository under its write lock."""

    def settle(self, repository: Repository, deadline: Deadline) -> str | None:
        """Commits what is pending, and returns the local branch's commit. Under the write lock."""

    def branch(self, advertised: Advertised) -> str:
        """The full name of the remote's branch, which need not exist yet."""

    def footing(self, repository: Repository, sides: Sides) -> Footing:
        """Judges what has arrived, and raises if the sync must stop."""

    def merge(self, merge: Merge, base: str | None, ours: str) -> None:
        """Fills `merge` with our change since `base`. The same commits always give the same result."""

    def guard(self, repository: Repository, push: Push, deadline: Deadline) -> None:
        """Runs before every push, and raises to stop it."""

    def adopt(self, repository: Repository, old: str | None, new: str, deadline: Deadline) -> list[str]:
        """Moves the local branch, and returns what a person should be told. Under the write lock."""
