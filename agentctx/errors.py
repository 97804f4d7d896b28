"""Every error that agentctx raises on purpose."""

__all__ = [
    "Damaged",
    "Error",
    "GitBusy",
    "InvalidInput",
    "LimitExceeded",
    "NameTaken",
    "NotFound",
    "StorageError",
    "StoreOff",
    "Timeout",
    "Unsupported",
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
