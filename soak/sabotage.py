"""The controls: a worker takes one safeguard out of its own copy of the product."""

from contextlib import nullcontext
from typing import Any


def without_tip_check() -> None:
    """A push replaces whatever tip the remote has by then."""
    from agentctx._git.transport import protocol
    from agentctx._git.transport.wire import Wire

    checked = Wire.push

    def push(wire: Wire, objects: Any, ref: str, _: str | None, new: str, deadline: Any) -> None:
        with wire.link.open(protocol.RECEIVE, deadline) as channel:
            current = protocol.read_greeting(channel, protocol.RECEIVE).advertised.refs.get(ref)
        checked(wire, objects, ref, current, new, deadline)

    Wire.push = push


def without_write_lock() -> None:
    """Every repository's write lock is granted at once. Other locks still work."""
    from agentctx._core import lock

    locked = lock.locked
    lock.locked = lambda path, deadline: nullcontext() if path.name == "write" else locked(path, deadline)


CONTROLS = {"tip-check": without_tip_check, "write-lock": without_write_lock}
