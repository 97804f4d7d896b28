"""The store's remote, and the guard that runs before every push to it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from agentctx._core import gitconfig
from agentctx._core.deadline import Deadline
from agentctx._core.gitdir import GitDirs
from agentctx.errors import NotPrivate

if TYPE_CHECKING:
    from agentctx._git.transport import Remote


def is_remote_required() -> bool:
    return os.environ.get("AGENTCTX_REQUIRE_REMOTE", "").lower() not in ("", "0", "false", "no")


class Origin:
    """The configuration is read at each use, since a long-lived process may see it change."""

    def __init__(self, dirs: GitDirs) -> None:
        self._dirs = dirs

    def exists(self) -> bool:
        return bool(gitconfig.load(self._dirs).get("remote.origin.url"))

    def open(self) -> Remote | None:
        from agentctx._git import transport

        return transport.origin(self._dirs, gitconfig.load(self._dirs))

    def ensure_private(self, remote: Remote, deadline: Deadline) -> None:
        if remote.is_public(deadline):
            raise NotPrivate(
                f"Anyone can read {remote.url}, so nothing was pushed. Everything is kept on this machine.",
                "Make the repository private, then run `agentctx sync`.",
            )
