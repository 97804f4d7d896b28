"""Every error that agentctx raises on purpose."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datetime import datetime

__all__ = [
    "Damaged",
    "Error",
    "GitBusy",
    "InvalidInput",
    "LeaseHeld",
    "LeaseLost",
    "LimitExceeded",
    "NameTaken",
    "NoRemote",
    "NotFound",
    "NotPrivate",
    "NotSignedIn",
    "Refused",
    "Rejected",
    "Rewritten",
    "StorageError",
    "StoreOff",
    "Timeout",
    "Unavailable",
    "Unsupported",
    "Untrusted",
]


class Error(Exception):
    """The base of our errors.

    `message` says what happened and what was kept, `remedy` what to do next, and `code` is a stable word
    for programs. `str()` gives message and remedy together.
    """

    code = "error"

    def __init__(self, message: str = "", remedy: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        if code is not None:
            self.code = code

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


class InvalidInput(Error, ValueError):
    """An argument or a record is not acceptable. Nothing was written."""

    code = "invalid-input"


class LimitExceeded(InvalidInput):
    """Something is larger than its stated limit. Nothing was written."""

    code = "limit-exceeded"


class NotFound(Error, LookupError):
    """What was named does not exist."""

    code = "not-found"


class NameTaken(Error):
    """The name already holds something else, which was left as it is."""

    code = "name-taken"


class StoreOff(Error):
    """The project has switched the store off with `git config agentctx.store off`."""

    code = "store-off"


class Damaged(Error):
    """A stored file cannot be trusted. It was left as it is."""

    code = "damaged"


class StorageError(Error):
    """The file system refused a read or a write; `code` is `disk-full` when it has no room."""

    code = "storage"


class Timeout(Error, TimeoutError):
    """A wait took longer than `timeout=`."""

    code = "timeout"


class GitBusy(Error):
    """Another git holds a lock, or the repository is in the middle of a merge or a rebase."""

    code = "git-busy"


class Unsupported(Error):
    """This version cannot do that safely here."""

    code = "unsupported"


class Unavailable(Error):
    """A remote did not give a usable answer. The fault may pass, and says nothing about what is there."""

    code = "unavailable"


class NotSignedIn(Error):
    """A remote wants credentials, and got none that it accepts."""

    code = "not-signed-in"


class NoRemote(Error):
    """`AGENTCTX_REQUIRE_REMOTE` is set, and there is no remote to publish to."""

    code = "no-remote"


class NotPrivate(Error):
    """Others can read the remote, so nothing was pushed to it."""

    code = "not-private"


class Rejected(Error):
    """The remote, or the store's validator, refused a push. The local commits are kept."""

    code = "rejected"


class Rewritten(Error):
    """The remote has lost something that it had, perhaps on purpose. Everything local is kept."""

    code = "rewritten"


class Untrusted(Error):
    """The store ships tools, and the user has not yet said whether they may run."""

    code = "untrusted"


class LeaseHeld(Error):
    """Someone else has the lease. `holder` and `expires_at` are None where a store's own tool said so."""

    code = "lease-held"

    def __init__(
        self,
        message: str = "",
        remedy: str = "",
        *,
        holder: str | None = None,
        expires_at: "datetime | None" = None,
    ) -> None:
        super().__init__(message, remedy)
        self.holder = holder
        self.expires_at = expires_at


class LeaseLost(Error):
    """The lease has been released or taken over, so the work that it guarded must stop."""

    code = "lease-lost"


class Refused(Error):
    """The request does not fit the present state, which is unchanged."""

    code = "refused"
