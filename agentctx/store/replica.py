"""How the store's default branch syncs: private, and only ever growing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from agentctx._core import files, gitdir
from agentctx._core.deadline import Deadline
from agentctx._git import history
from agentctx._git.checkout import Checkout
from agentctx._git.objects import Change, Objects
from agentctx._git.repository import Repository
from agentctx._git.transport import Advertised, Remote
from agentctx._sync.merge import Merge, removals_first
from agentctx._sync.replica import Footing, OnRewrite, Push
from agentctx._sync.sides import Sides
from agentctx.errors import Damaged, Error, GitBusy, Rewritten
from agentctx.ledger import merge as ledgers
from agentctx.ledger import versions
from agentctx.ledger.catalog import Catalog
from agentctx.ledger.fields import FILE
from agentctx.ledger.places import KEPT_REF, Places
from agentctx.retros import is_retro
from agentctx.store import commit, seed
from agentctx.store.arrival import Arrival, Purged
from agentctx.store.tools import Tools

_OTHER_BRANCHES = ("refs/heads/leases", "refs/heads/memory")
_CHOICE = (
    "If that was meant, to purge a secret for instance, run `agentctx sync --accept-rewrite`; "
    "if not, `agentctx sync --restore`."
)


class StoreReplica:
    name = "store"
    subject = "chore(knowledge):"

    def __init__(
        self,
        places: Places,
        catalog: Catalog,
        on_rewrite: OnRewrite,
        ensure_private: Callable[[Remote, Deadline], None],
        claims: ExitStack,
    ) -> None:
        self.dirs = places.dirs
        self.growing: Path | None = places.ledger
        self._places = places
        self._catalog = catalog
        self._on_rewrite = on_rewrite
        self._ensure_private = ensure_private
        self._claims = claims
        self._is_claimed = False
        self._purged = Purged()
        self.notices: list[str] = []
        self.advertised = Advertised({}, None)
        self.arrived = ledgers.Difference([], [], [])

    def writing(self, deadline: Deadline) -> AbstractContextManager[Repository]:
        return commit.writing(self._places, deadline)

    def settle(self, repository: Repository, deadline: Deadline) -> str:
        try:
            return commit.commit_pending(self._places, self._catalog, repository, deadline)
        except Damaged:
            # Damage that someone has committed is no edit in progress, and must not block every later sync.
            if repository.objects.file(repository.ref("HEAD"), FILE) != files.read(self._places.ledger):
                raise
            return commit.commit_pending(self._places, self._catalog, repository, deadline, repair=True)

    def branch(self, advertised: Advertised) -> str:
        self.advertised = advertised
        return default_branch(advertised, gitdir.head_branch(self.dirs))

    def footing(self, repository: Repository, sides: Sides) -> Footing:
        objects, tip = repository.objects, sides.tip
        here, shared = gitdir.head_branch(self.dirs), self.branch(self.advertised)
        if here != shared and repository.ref(shared):
            raise GitBusy(
                f"{self._places.root} is on a side branch, which is not published. Its notes are kept.",
                f"Run `git switch {shared.removeprefix('refs/heads/')}` there.",
            )
        if tip and not objects.entry(tip, FILE) and not history.fork_point(objects, sides.head, tip):
            raise Error(
                f"The remote is not a store: it has no {FILE}. Nothing was pushed.",
                f"Check `git remote -v` in {self._places.root}.",
                code="not-a-store",
            )
        own_seed = None if tip and sides.base else seed.root_of(repository, sides.head)
        onto = tip or own_seed or seed.first_commit(repository)
        base = sides.base or own_seed or (None if tip else onto)
        arrival = Arrival(repository, sides, base, onto)
        self.arrived, self.notices = arrival.difference, arrival.notices
        if arrival.loss is None:
            return Footing(base, onto, onto)
        if self._on_rewrite == "stop":
            raise Rewritten(f"{arrival.loss} Nothing was pushed, and everything here is kept.", _CHOICE)
        if self._on_rewrite == "restore":
            return Footing(base, arrival.restored(f"{self.subject} restore what the remote had lost"), onto)
        self._purged = arrival.purged()
        return Footing(base, onto, onto)

    def merge(self, merge: Merge, base: str | None, ours: str) -> None:
        for change in removals_first(merge.objects, base, ours):
            if change.path == FILE:
                self._merge_ledger(merge, base, ours)
            elif is_retro(change.path) and _takes_away(merge.objects, change):
                if merge.objects.entry(merge.theirs, change.path) not in (None, change.new):
                    merge.left_out.append(f"The {'edit' if change.new else 'removal'} of {change.path}.")
            elif change.new and (change.path in self._purged.paths or change.new.id in self._purged.blobs):
                merge.left_out.append(f"{change.path}, which holds what the remote has purged.")
            else:
                merge.merge_file(change)
        _keep_layout(merge)

    def guard(self, repository: Repository, push: Push, deadline: Deadline) -> None:
        self._ensure_private(push.remote, deadline)
        tools = Tools(self._places)
        tools.validate(repository, push.candidate, push.tip, push.branch, deadline)
        if not self._is_claimed:  # It is held until the sync ends, across lost races.
            self._claims.enter_context(tools.publishing(repository, push.candidate, deadline))
            self._is_claimed = True

    def adopt(self, repository: Repository, old: str | None, new: str, deadline: Deadline) -> list[str]:
        checkout = Checkout(repository)
        untouched = files.signature(self._places.ledger)
        checkout.switch(old, new, also=[KEPT_REF])
        is_same = repository.objects.entry(old, FILE) == repository.objects.entry(new, FILE)
        if is_same and self._places.witness().signature == untouched:
            self._catalog.witness(new, untouched, deadline)
        elif FILE in checkout.written:
            self._catalog.witness(new, checkout.written[FILE], deadline)
        return checkout.notices

    def _merge_ledger(self, merge: Merge, base: str | None, ours: str) -> None:
        commits = (ours, base, merge.theirs)
        found = versions.abridged(merge.objects, commits)
        merged = found and self._merged(found)
        if not (found and merged) or found.may_hold(merged.sent):
            found = versions.in_full(merge.objects, commits)
            merged = self._merged(found)
        if merged.sent:
            merge.put(FILE, found.whole(merged.data))
        if merged.local is not merged.data:
            merge.held[FILE] = merge.objects.add_file(found.whole(merged.local))
        merge.sent += merged.sent
        merge.renamed |= merged.renamed
        merge.left_out += merged.left_out
        merge.redactions += merged.redactions

    def _merged(self, found: versions.Versions) -> ledgers.Merged:
        ours, base, theirs = found.documents
        return ledgers.merge(base, ours, theirs, purged=self._purged.notes, unseen_bytes=len(found.cut))


def default_branch(advertised: Advertised, local: str | None) -> str:
    """The branch that the remote's HEAD names; if that is unborn, the one that a clone would want."""
    branches = [
        name for name in advertised.refs if name.startswith("refs/heads/") and name not in _OTHER_BRANCHES
    ]
    head = None if advertised.head in _OTHER_BRANCHES else advertised.head
    for choice in (head, local, "refs/heads/main", *(branches if len(branches) == 1 else ())):
        if choice in branches:
            return choice
    return head or local or "refs/heads/main"


def _takes_away(objects: Objects, change: Change) -> bool:
    _, old, new = change
    if old is None or not old.is_file:
        return False
    return new is None or not new.is_file or not objects.blob(new.id).startswith(objects.blob(old.id))


def _keep_layout(merge: Merge) -> None:
    """Without its folder of retros, other tools would no longer know the remote for a store."""
    for folder in ("retro/", "retros/"):
        inside = {path: entry for path, entry in merge.edits.items() if path.startswith(folder)}
        if not any(inside.values()):
            merge.edits = {path: entry for path, entry in merge.edits.items() if path not in inside}
