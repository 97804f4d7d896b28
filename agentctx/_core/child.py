"""The one way to run another program: it cannot prompt, flood memory or outlast the deadline."""

import os
import selectors
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import attrs

from agentctx._core.deadline import Deadline
from agentctx.errors import Timeout

MAX_OUTPUT_BYTES = 65_536

_POLL_SECONDS = 0.05
# A git hook sets these for its own repository, which is not the one that a child works in.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)


@attrs.frozen
class Outcome:
    """`status` is negative after a signal. Each stream has its first whole lines, up to the limit."""

    status: int
    stdout: bytes = attrs.field(repr=False)
    stderr: bytes = attrs.field(repr=False)


def run(
    command: Sequence[str],
    deadline: Deadline,
    *,
    name: str,
    folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> Outcome:
    """Runs `command` in `folder`, with no input and no terminal, and `variables` added to its environment.

    Raises OSError if it cannot start. At the deadline its whole process group is killed, and Timeout is
    raised with `name` as the subject of its message.
    """
    inherited = {key: value for key, value in os.environ.items() if key not in _REPOSITORY_VARIABLES}
    if deadline.left:
        with subprocess.Popen(
            command,
            cwd=folder,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = _read(process, deadline)
                    return Outcome(process.wait(deadline.left), stdout, stderr)
            finally:
                if process.returncode is None:  # Until it is reaped, its id cannot be another's.
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
    raise Timeout(f"{name} did not finish within {deadline.seconds:g} s.", "Try again, or allow more time.")


def _read(process: subprocess.Popen[bytes], deadline: Deadline) -> list[bytes]:
    """Reads until the child ends, since a daemon that it started may hold the pipes open for ever."""
    kept = {pipe.fileno(): bytearray() for pipe in (process.stdout, process.stderr) if pipe}
    with selectors.DefaultSelector() as selector:
        for descriptor in kept:
            selector.register(descriptor, selectors.EVENT_READ)
        has_ended = False
        while selector.get_map() and deadline.left and not has_ended:
            has_ended = process.poll() is not None
            for key, _ in selector.select(0 if has_ended else min(_POLL_SECONDS, deadline.left)):
                chunk = os.read(key.fd, MAX_OUTPUT_BYTES + 1)
                if not chunk:
                    selector.unregister(key.fd)
                elif len(kept[key.fd]) <= MAX_OUTPUT_BYTES:
                    kept[key.fd] += chunk
    return [_bounded(bytes(data)) for data in kept.values()]


def _bounded(data: bytes) -> bytes:
    """Cut between lines, because the scrubber would not know half of a secret."""
    return data if len(data) <= MAX_OUTPUT_BYTES else data[: data.rfind(b"\n", 0, MAX_OUTPUT_BYTES) + 1]
