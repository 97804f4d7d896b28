import pytest

from agentctx._core import lock
from agentctx._core.deadline import Deadline
from agentctx.errors import Timeout


def test_a_waiter_asks_less_often_the_longer_it_has_waited(tmp_path, monkeypatch):
    pauses, sleep = [], lock.time.sleep
    monkeypatch.setattr(lock.time, "sleep", lambda seconds: pauses.append(seconds) or sleep(seconds))
    with lock.locked(tmp_path / "it", Deadline(1)), pytest.raises(Timeout):
        lock.locked(tmp_path / "it", Deadline(1)).__enter__()
    assert 0 < len(pauses) < 60  # At the first pause's rate there would be 500.
    assert max(pauses) <= 0.05
