"""What the conformance suite needs from a backend's author."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from unittest import SkipTest

from agentctx.backends import Backend


class BackendHarness(ABC):
    """Arranges things on a test host without going through the backend. The suite deletes nothing.

    Set `backend`, signed in as `owner` with the right to create. `page_size` is the most repositories that
    one reply lists, and `visibilities` are those besides "private" that the host has. Tests that need an
    optional method are skipped without it.
    """

    backend: Backend
    owner: str
    page_size: int = 100
    visibilities: tuple[str, ...] = ("public",)

    @abstractmethod
    def make(self, name: str, visibility: str, files: Mapping[str, str]) -> str:
        """Makes a repository of `owner` with these paths and texts, or no commit if there are none.

        Returns its `Repo.name`.
        """

    def full_name(self, name: str) -> str:
        """The `Repo.name` that a repository of `owner` would have."""
        return f"{self.owner}/{name}"

    def set_visibility(self, repo: str, visibility: str) -> None:
        """Optional: changes who can read the repository whose `Repo.name` is `repo`."""
        raise SkipTest("the harness has no set_visibility()")

    def rename(self, repo: str, name: str) -> str:
        """Optional: renames a repository, and returns its new `Repo.name`."""
        raise SkipTest("the harness has no rename()")

    def make_foreign(self, name: str) -> str:
        """Optional: makes someone else's private repository, shared with `owner`. Returns its `Repo.name`."""
        raise SkipTest("the harness has no make_foreign()")

    def failing(self, after: int) -> AbstractContextManager[object]:
        """Optional: within the block the host answers `after` requests, then has a fault for all others."""
        raise SkipTest("the harness has no failing()")

    def signed_out(self) -> Backend:
        """Optional: a backend for the same host, whose credentials are missing or refused."""
        raise SkipTest("the harness has no signed_out()")
