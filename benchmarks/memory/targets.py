"""What memory is meant to reach."""

from benchmarks.memory.starting import CALL, FIVE_YEARS, KNOWN, NEW, WEEK, WHOLE
from benchmarks.suite import Cell, Target

TARGETS = [
    Target(
        f"Startup with five years of journals against one week, {how}, {case}",
        Cell(metric, case, FIVE_YEARS),
        "≤",
        [Cell(metric, case, WEEK)],
        1.5,
    )
    for how, metric in (("whole command", WHOLE), ("in process", CALL))
    for case in (KNOWN, NEW)
]
