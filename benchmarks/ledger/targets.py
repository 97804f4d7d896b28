"""What the ledger is meant to reach."""

from benchmarks.ledger.searching import COLD, COLD_MEMORY, FIRST_MEMORY, RECALL_AT_5, RECALL_AT_10, WARM
from benchmarks.ledger.writing import APPEND, COMMIT, GROWTH_SIZE, OBJECTS, SLOWEST
from benchmarks.suite import Cell, Metric, Target

BUG_NOTES = 2_437
DISK_BYTES = 32e6
SEARCHING_PEERS = ("langgraph", "mcp-memory")


def ours(metric: Metric, size: int) -> Cell:
    return Cell(metric, "agentctx", size)


def beats(claim: str, metric: Metric, size: int, *peers: str) -> Target:
    theirs = [Cell(metric, peer, size) for peer in peers]
    return Target(f"{claim}, {size:,} notes", ours(metric, size), "<", theirs)


def within(times: float, claim: str, metric: Metric, size: int, *peers: str) -> Target:
    theirs = [Cell(metric, peer, size) for peer in peers]
    return Target(f"{claim}, {size:,} notes", ours(metric, size), "≤", theirs, times)


TARGETS = [
    *(beats("Append against `SqliteStore.put`", APPEND, n, "langgraph") for n in (1_000, 10_000, 100_000)),
    Target("Append at 100,000 notes against 1,000", ours(APPEND, 100_000), "≤", [ours(APPEND, 1_000)], 1.5),
    *(within(0.5, "Commit against plain git", COMMIT, n, "git") for n in (10_000, 100_000)),
    *(beats(f"Warm search against {peer}", WARM, 10_000, peer) for peer in SEARCHING_PEERS),
    within(0.25, "Cold search against the faster peer", COLD, 10_000, *SEARCHING_PEERS),
    Target("Memory of a cold search, 100,000 notes", ours(COLD_MEMORY, 100_000), "<", 60e6),
    Target("Memory of the first search, 100,000 notes", ours(FIRST_MEMORY, 100_000), "<", 60e6),
    Target("Git objects during 1,000 commits", ours(OBJECTS, GROWTH_SIZE), "≤", DISK_BYTES),
    Target("Slowest of 1,000 commits", ours(SLOWEST, GROWTH_SIZE), "≤", 1.0),
    Target("Recall at 5", ours(RECALL_AT_5, BUG_NOTES), "≥", 0.69),
    Target("Recall at 10", ours(RECALL_AT_10, BUG_NOTES), "≥", 0.78),
]
