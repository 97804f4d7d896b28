"""What sync is meant to reach."""

from benchmarks.ledger.targets import DISK_BYTES, ours, within
from benchmarks.suite import Target
from benchmarks.sync.racing import MACHINES, NOTES_EACH, RACE
from benchmarks.sync.remote import SIZE
from benchmarks.sync.traffic import BACKLOG, FETCHED, FETCHES, IDLE, OFFLINE_COMMITS, ONE, SENT

TARGETS = [
    Target("Bytes sent to push one note", ours(SENT, SIZE), "<", 5e3),
    Target("Requests of a sync with nothing to do", ours(IDLE, SIZE), "≤", 1),
    within(0.6, f"{MACHINES} machines with {NOTES_EACH} notes each against plain git", RACE, SIZE, "git"),
    Target(f"{OFFLINE_COMMITS} offline commits against one", ours(BACKLOG, SIZE), "≤", [ours(ONE, SIZE)], 5),
    Target(f"Git objects during {FETCHES} fetches", ours(FETCHED, SIZE), "≤", DISK_BYTES),
]
