"""Real processes: run side by side, or killed at a chosen step."""

import itertools
import os
import signal
import subprocess
import sys
import traceback

# Every call by which agentctx changes the disk.
_STEPS = ("write", "fsync", "replace", "rename", "link", "unlink", "ftruncate", "mkdir")


def spawn(work, *arguments):
    pid = os.fork()
    if pid:
        return pid
    code = 1
    try:
        work(*arguments)
        code = 0
    except BaseException:  # noqa: BLE001 - a child must never return into pytest.
        traceback.print_exc()
    finally:
        os._exit(code)


def wait(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def in_parallel(work, count):
    """Runs `work(0)` to `work(count - 1)`, each in a process, and expects all to succeed."""
    children = [spawn(work, number) for number in range(count)]
    assert [wait(child) for child in children] == [0] * count


def killed_at(step, work, *arguments):
    """Runs `work` in a process that gets SIGKILL at its `step`th change to the disk.

    A write at that step is left half done. Returns False if the work finished first.
    """
    steps = itertools.count()

    def counted(name, real):
        def call(*given, **options):
            if next(steps) == step:
                if name == "write":
                    real(given[0], bytes(given[1])[: len(given[1]) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*given, **options)

        return call

    def doomed():
        for name in _STEPS:
            setattr(os, name, counted(name, getattr(os, name)))
        work(*arguments)

    code = wait(spawn(doomed))
    assert code in (0, -signal.SIGKILL)
    return code != 0


def acknowledge(path, line):
    """Records that a call returned, in a way that is no step of `killed_at`."""
    with open(path, "a") as file:
        file.write(f"{line}\n")


def acknowledged(path):
    return path.read_text().splitlines() if path.exists() else []


def command(*words, stdin="", **options):
    """`agentctx ...` in a process of its own."""
    call = [sys.executable, "-m", "agentctx", *map(str, words)]
    return subprocess.run(call, input=stdin, capture_output=True, text=True, timeout=120, **options)
