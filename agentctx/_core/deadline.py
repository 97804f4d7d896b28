"""One time limit, shared by all the waits of a call."""

import time

DEFAULT_TIMEOUT = 60.0


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())
