"""`store.sync`: the store's side of the sync engine, and its report."""

from collections.abc import Callable
from contextlib import ExitStack

import attrs

from agentctx._core.deadline import Deadline
from agentctx._core.secrets import scrub
from agentctx._git.transport import Remote
from agentctx._sync import engine
from agentctx._sync.replica import OnRewrite
from agentctx._sync.report import SyncReport, joined, report_of, without_remote
from agentctx.errors import Error
from agentctx.ledger.catalog import Catalog
from agentctx.ledger.fields import fields_of
from agentctx.ledger.places import Places
from agentctx.store import commit, lastsync
from agentctx.store.homes import memory_of
from agentctx.store.origin import Origin
from agentctx.store.replica import StoreReplica


def sync(
    places: Places,
    catalog: Catalog,
    origin: Origin,
    deadline: Deadline,
    on_rewrite: OnRewrite,
    carry: Callable[[], tuple[int, int]],
) -> SyncReport:
    try:
        notes, retros = carry()
        remote = origin.open()
        if remote is None:
            report = _commit_only(places, catalog, deadline)
        else:
            with remote:
                report = _with_remote(places, catalog, origin, remote, deadline, on_rewrite)
    except Error as error:
        lastsync.record(places, error.code, str(error))
        raise
    if notes or retros:
        report = attrs.evolve(report, notices=(*report.notices, carried_words(notes, retros)))
    lastsync.record(places, None, str(report))
    return report


def take_in(places: Places, catalog: Catalog, origin: Origin, deadline: Deadline) -> None:
    if remote := origin.open():
        with remote:
            _with_remote(places, catalog, origin, remote, deadline, "stop", push=False)


def carried_words(notes: int, retros: int) -> str:
    return f"Carried over {notes:,} note(s) and {retros:,} retro(s) from the local-only store."


def _commit_only(places: Places, catalog: Catalog, deadline: Deadline) -> SyncReport:
    with commit.writing(places, deadline) as repository:
        head = commit.commit_pending(places, catalog, repository, deadline)
    return without_remote(places.dirs, head)


def _with_remote(
    places: Places,
    catalog: Catalog,
    origin: Origin,
    remote: Remote,
    deadline: Deadline,
    on_rewrite: OnRewrite,
    *,
    push: bool = True,
) -> SyncReport:
    with ExitStack() as claims:
        replica = StoreReplica(places, catalog, on_rewrite, origin.ensure_private, claims)
        outcome = engine.sync(replica, remote, deadline, push=push)
    report = report_of(remote.url, outcome)
    memory = memory_of(places)
    if memory.root.exists() or "refs/heads/memory" in replica.advertised.refs:
        from agentctx.memory.replica import sync as sync_memory

        if exchanged := sync_memory(
            memory, remote, replica.advertised, origin.ensure_private, on_rewrite, deadline, push=push
        ):
            report = joined(report, report_of(remote.url, exchanged))
            report = attrs.evolve(report, notices=("The memory was synced too.", *report.notices))
    return attrs.evolve(
        report,
        received=tuple(fields_of(note).id for note in replica.arrived.added),
        edited=tuple(replica.arrived.edited),
        notices=(*(scrub(notice)[0] for notice in replica.notices), *report.notices),
    )
