"""Finding duplicate types in a small project and in a large one."""

from benchmarks.registry import scanning
from benchmarks.suite import Cell, Suite, Target

SUITE = Suite(
    title="Registry",
    introduction=(
        "Sizes count generated Python classes, 20 to a file. Both sizes draw field names from one skewed "
        "vocabulary, and one class in twenty is a near copy of another. Times are medians."
    ),
    measures={"dups-scan": scanning.scan},
    targets=[
        Target(
            f"Duplicate types, 20,000 against 2,000, {case}",
            Cell(scanning.SCAN, case, scanning.LARGE),
            "≤",
            [Cell(scanning.SCAN, case, scanning.SMALL)],
            15,
        )
        for case in (scanning.FIRST, scanning.AGAIN)
    ],
)
