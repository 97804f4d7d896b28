"""Turning what is pending into one commit."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from agentctx._core import files, lock, paths
from agentctx._core.deadline import Deadline
from agentctx._git.checkout import Checkout
from agentctx._git.names import free_name
from agentctx._git.objects import Entry
from agentctx._git.repository import Repository
from agentctx._git.worktree import WorkTree
from agentctx.errors import InvalidInput
from agentctx.ledger.catalog import Catalog
from agentctx.ledger.fields import FILE
from agentctx.ledger.inbox import files_in
from agentctx.ledger.places import KEPT_REF, Places
from agentctx.ledger.revision import Reviser, Revision
from agentctx.retros import is_retro
from agentctx.store import additions, seed

_MAX_NAMED_RUNS = 3


@contextmanager
def writing(places: Places, deadline: Deadline) -> Iterator[Repository]:
    """The store's repository under the write lock, with what killed writers left cleared away."""
    with (
        files.storage_errors("commit"),
        lock.locked(places.write_lock, deadline),
        Repository(places.dirs) as repository,
    ):
        repository.recover()
        files.sweep(places.own)
        yield repository


def commit_pending(
    places: Places, catalog: Catalog, repository: Repository, deadline: Deadline, *, repair: bool = False
) -> str:
    """Commits pending writes, hand edits of the ledger and whatever plain git dropped; returns HEAD.

    Every step may be repeated, and the log is cleared last, so a kill at any point loses nothing.
    """
    worktree, objects = WorkTree(repository), repository.objects
    worktree.branch()
    Checkout(repository).finish()
    head = repository.ref("HEAD") or seed.seed(repository, deadline)
    pending = places.pending.read()
    is_untouched = places.witness()[:2] == (head, files.signature(places.ledger))
    if is_untouched and head == repository.ref(KEPT_REF) and not (pending.records or repair):
        places.pending.clear(pending)
        return head
    notes = [note for record in pending.records for note in record.get("notes", ())]
    reviser = Reviser(places, catalog, repository, head)
    revision = reviser.repair(notes) if repair else reviser.revise(notes, deadline)

    added = additions.dropped_files(repository, head) | files_in(pending.records)
    edits, replaceable = _file_edits(places, repository, head, added)
    message = _message(revision, edits, (record.get("run", "") for record in pending.records))
    ledger = objects.add_file(revision.data)
    if ledger != objects.entry(head, FILE) or not revision.is_as_found:
        edits[FILE] = ledger
        replaceable[FILE] = revision.found

    signature, commit = revision.found, head
    if edits:
        tree, root = objects.add_tree(head, edits), objects.root(head)
        if root is None or tree != root.id:
            commit = repository.commit(tree, head, message)
        objects.save(deadline)
        signature = worktree.advance(head, commit, edits, replaceable).get(FILE, signature)
    repository.set_ref(KEPT_REF, commit)
    if places.witness()[:2] != (commit, signature):
        catalog.witness(commit, signature, deadline)
    places.pending.clear(pending)
    return commit


def _file_edits(
    places: Places, repository: Repository, head: str, added: Mapping[str, bytes]
) -> tuple[dict[str, Entry], dict[str, str]]:
    """What to commit, and which of it to write: a file that someone has changed since is left alone."""
    edits, replaceable = {}, {}
    for wanted, data in added.items():
        entry = repository.objects.add_file(data)
        path = free_name(repository.objects, head, wanted, entry.id)
        if repository.objects.entry(head, path):
            continue
        edits[path] = entry
        try:
            target = paths.under(places.root, path)
            signature = files.signature(target)
            if target.read_bytes() == data:
                replaceable[path] = signature
        except FileNotFoundError:
            replaceable[path] = ""
        except (InvalidInput, IsADirectoryError, NotADirectoryError):
            continue
    return edits, replaceable


def _message(revision: Revision, paths: Iterable[str], runs: Iterable[str]) -> str:
    kinds = ["retro" if is_retro(path) else "file" for path in paths]
    counts = {"note": revision.appended, "retro": kinds.count("retro"), "file": kinds.count("file")}
    actions = []
    if appended := [_counted(count, noun) for noun, count in counts.items() if count]:
        names = [name for name in dict.fromkeys(runs) if name]
        if len(names) > _MAX_NAMED_RUNS:
            names = [_counted(len(names), "run")]
        actions.append(f"append {', '.join(appended)}" + (f" from {', '.join(names)}" if names else ""))
    if revision.restored:
        actions.append(f"restore {_counted(revision.restored, 'note')}")
    return f"chore(knowledge): {'; '.join(actions) or f'record changes to {FILE}'}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
