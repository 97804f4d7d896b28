"""Questions about ancestry."""

import heapq
from collections.abc import Iterator

from agentctx._git.objects import Objects

_SLOP = 8  # Commits to look at once the walk seems done, in case clocks were out of order.


def exclusive(objects: Objects, tip: str | None, *others: str | None) -> list[str]:
    """The commits that `tip` has and none of `others` does, newest first."""
    excluded = {commit: True for commit in others if commit}
    if tip is None or tip in excluded:
        return []
    excluded[tip] = False
    queue = [(-objects.commit(commit).commit_time, 0, commit) for commit in excluded]
    heapq.heapify(queue)
    walked: dict[str, list[str]] = {}
    slop = _SLOP
    while queue:
        newest = queue[0][0]
        if all(excluded[commit] for *_, commit in queue):
            # An excluded commit as new as one of ours may still turn out to descend from it.
            undecided = [commit for commit in walked if not excluded[commit]]
            slop -= 1
            if not undecided or (slop < 0 and _all_newer(objects, undecided, -newest)):
                break
        *_, commit = heapq.heappop(queue)
        walked[commit] = objects.parents(commit)
        for parent in walked[commit]:
            if parent not in excluded:
                excluded[parent] = False
                heapq.heappush(queue, (-objects.commit(parent).commit_time, len(excluded), parent))
        if excluded[commit]:
            _exclude(walked, excluded, commit)
    return [commit for commit in walked if not excluded[commit]]


def _all_newer(objects: Objects, commits: list[str], time: int) -> bool:
    return all(objects.commit(commit).commit_time > time for commit in commits)


def _exclude(walked: dict[str, list[str]], excluded: dict[str, bool], commit: str) -> None:
    stack = list(walked[commit])
    while stack:
        ancestor = stack.pop()
        if not excluded[ancestor]:
            excluded[ancestor] = True
            stack += walked.get(ancestor, [])


def fork_point(objects: Objects, tip: str | None, *others: str | None) -> str | None:
    """The newest commit of `tip`'s that one of `others` has too."""
    own = exclusive(objects, tip, *others)
    if not own:
        return tip
    shared = {parent for commit in own for parent in objects.parents(commit)}.difference(own)
    newest = None
    for candidate in sorted(shared):
        if newest is None or not exclusive(objects, newest, candidate):
            newest = candidate
    return newest


def first_parents(objects: Objects, tip: str | None) -> Iterator[str]:
    while tip:
        yield tip
        tip = next(iter(objects.parents(tip)), None)
