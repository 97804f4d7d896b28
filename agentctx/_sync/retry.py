"""Trying again after a lost race."""

import itertools
import random
import time
from collections.abc import Iterator

from agentctx._core.deadline import Deadline
from agentctx.errors import Timeout

_SHORTEST = 0.02
_MAX_SLOTS = 8


def attempts(deadline: Deadline) -> Iterator[int]:
    """Yields 0 at once, and each further number after a random pause. Raises Timeout at the deadline.

    Rivals must spread out over several attempts' time to stop colliding, so the pause scales with that.
    """
    jitter = random.SystemRandom()  # Forked rivals would share an ordinary generator's sequence.
    for number in itertools.count():
        started = time.monotonic()
        yield number
        slot = max(_SHORTEST, time.monotonic() - started)
        time.sleep(jitter.uniform(0, min(slot * min(number + 2, _MAX_SLOTS), deadline.left / 2)))
        if not deadline.left:
            raise Timeout(
                f"Other writers won {number + 1} race(s) for the remote in {deadline.seconds:g} seconds. "
                "Everything local is kept.",
                "Try again, or pass a longer timeout. With no other writer, look for a stale .lock there.",
            )
