"""What has arrived from the store's remote, and above all what the remote has lost."""

from typing import NamedTuple

from agentctx._core.secrets import scrub_json
from agentctx._git import history
from agentctx._git.objects import Change
from agentctx._git.repository import Repository
from agentctx._sync.merge import Merge
from agentctx._sync.sides import Sides
from agentctx.errors import Damaged, Rewritten
from agentctx.ledger import document, salvage, splice, versions
from agentctx.ledger import merge as ledgers
from agentctx.ledger.fields import FILE, Json, fields_of
from agentctx.ledger.identity import Shelf, new_among
from agentctx.retros import is_retro


class Purged(NamedTuple):
    """What was published and is gone. Plain git can make us commit it again; it must not go back out."""

    notes: frozenset[tuple[str, ...]] = frozenset()  # By content.
    paths: frozenset[str] = frozenset()
    blobs: frozenset[str] = frozenset()


class Arrival:
    """`onto` is the remote's tip, or the first commit that an empty remote is about to get."""

    def __init__(self, repository: Repository, sides: Sides, base: str | None, onto: str) -> None:
        self._repository = repository
        self._objects = objects = repository.objects
        self._sides = sides
        self._onto = onto
        self._damage: str | None = None
        self._lost: list[Json] = []
        self.difference = ledgers.Difference([], [], [])
        self.notices = [
            f"{path} was removed on the remote; the history still has it."
            for path, _, now in (objects.changes(base, onto) if sides.published else ())
            if now is None and is_retro(path) and not sides.is_rewritten
        ]
        entry = objects.entry(onto, FILE)
        if all(objects.entry(commit, FILE) == entry for commit in (sides.head, base, *sides.published)):
            return
        commits = (sides.head, onto, base, *sides.published)
        found = versions.abridged(objects, commits)
        if found is None:
            found = versions.in_full(objects, commits)
            self._damage = _damage_in(objects.file(onto, FILE), found.documents[1])
        _, theirs, before, *published = found.documents
        self.difference = ledgers.difference(before, theirs)
        self._lost = [note for version in published for note in ledgers.lost(version, theirs)]

    @property
    def loss(self) -> str | None:
        """What the remote has lost, in words, if anything."""
        if self._sides.is_rewritten:
            return (
                "The remote's history was rewritten." if self._sides.tip else "The remote's branch is gone."
            )
        if self._damage is None and self._lost:
            ids = list(dict.fromkeys(fields_of(note).id for note in self._lost))
            return f"The remote has lost {len(ids)} note(s), {ids[0]} first."
        return self._damage

    def purged(self) -> Purged:
        """Raises Rewritten if what is left cannot be followed."""
        if self._damage:
            raise Rewritten(self._damage, "Correct it there, or run `agentctx sync --restore`.")
        theirs = versions.ledger_at(self._objects, self._onto)
        notes: list[Json] = []
        changes: list[Change] = []
        for published in self._sides.published:
            before = versions.ledger_at(self._objects, published)
            change = ledgers.difference(before, theirs)
            edited = set(change.edited)
            notes += [*change.removed, *(note for note in before.notes if fields_of(note).id in edited)]
            changes += self._objects.changes(published, self._onto)
        return Purged(
            frozenset(fields_of(note).content for note in (*notes, *scrub_json(notes)[0])),
            frozenset(change.path for change in changes if change.new is None),
            frozenset(change.old.id for change in changes if change.old),
        )

    def restored(self, message: str) -> str:
        """A scratch commit: the tip with all that it has lost, scrubbed."""
        objects, onto = self._objects, self._onto
        merge = Merge(objects, onto)
        for published in self._sides.published:
            fork = history.fork_point(objects, published, onto) if self._sides.tip else onto
            for path, there, had in objects.changes(onto, published):
                if had and is_retro(path) and not there:
                    merge.merge_file(Change(path, None, had))
                elif had and path != FILE and had != (shared := objects.entry(fork, path)):
                    merge.merge_file(Change(path, shared, had))
        theirs = versions.ledger_at(objects, onto)
        salvaged = salvage.new_notes(objects.file(onto, FILE) or b"", theirs.notes) if self._damage else []
        missing = new_among(scrub_json(self._lost + salvaged)[0], Shelf(theirs.notes))
        merge.put(FILE, splice.spliced(theirs.data, theirs.last, missing))
        return self._repository.commit(objects.add_tree(onto, merge.edits), onto, message)


def _damage_in(data: bytes | None, last_sound: document.Document) -> str | None:
    if data is None:
        return f"The remote has no file {FILE}."
    try:
        if data != last_sound.data:
            document.parse(data, f"The remote's {FILE}")
    except Damaged as damage:
        return damage.message
    return None
