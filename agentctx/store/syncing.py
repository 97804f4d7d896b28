"""`store.sync`: the store's side of the sync engine, and its report."""

import datetime
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

import attrs

from agentctx._core import files
from agentctx._core.deadline import Deadline
from agentctx._core.secrets import scrub
from agentctx._git.transport import Remote
from agentctx._sync import engine
from agentctx.errors import Error, NoRemote
from agentctx.ledger.catalog import Catalog
from agentctx.ledger.fields import fields_of
from agentctx.ledger.places import Places
from agentctx.store import commit
from agentctx.store.origin import Origin, is_remote_required
from agentctx.store.replica import OnRewrite, StoreReplica


@attrs.frozen(kw_only=True)
class SyncReport:
    """What a sync did. `str()` says it in words."""

    remote: str | None  # None if there is none, and pending writes were only committed.
    commit: str | None
    pushed: bool = False
    sent: tuple[str, ...] = ()  # Ids of notes, as are the next three.
    received: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()  # Edited on the remote, and accepted.
    renamed: Mapping[str, str] = attrs.field(factory=dict, hash=False)
    left_out: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    redactions: tuple[str, ...] = ()
    retries: int = 0  # Lost races.

    def __str__(self) -> str:
        if self.remote is None:
            return "This store has no remote. Everything is committed on this machine."
        races = f" after {self.retries} lost race(s)" if self.retries else ""
        lines = [
            f"Synced with {self.remote}{races}: {len(self.sent)} note(s) sent, {len(self.received)} received."
        ]
        lines += [f"Note {note_id} was edited on the remote." for note_id in self.edited]
        lines += [f"Note {old} is now {new}." for old, new in self.renamed.items()]
        lines += [f"Left out: {item}" for item in self.left_out]
        if self.redactions:
            lines.append(f"Secrets removed before publishing: {', '.join(self.redactions)}.")
        return "\n".join([*lines, *self.notices])


@attrs.frozen
class LastSync:
    """When a sync last ran. `code` is that of its error, or None if it succeeded."""

    time: datetime.datetime
    code: str | None
    message: str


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
        _record(places, error.code, str(error))
        raise
    if notes or retros:
        report = attrs.evolve(report, notices=(*report.notices, carried_words(notes, retros)))
    _record(places, None, str(report))
    return report


def carried_words(notes: int, retros: int) -> str:
    return f"Carried over {notes:,} note(s) and {retros:,} retro(s) from the local-only store."


def last_sync(places: Places) -> LastSync | None:
    try:
        stored = json.loads(files.read(places.own / "last-sync.json") or b"")
        return LastSync(datetime.datetime.fromisoformat(stored["time"]), stored["code"], stored["message"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _commit_only(places: Places, catalog: Catalog, deadline: Deadline) -> SyncReport:
    with commit.writing(places, deadline) as repository:
        head = commit.commit_pending(places, catalog, repository, deadline)
    if is_remote_required():
        raise NoRemote(
            f"{places.root} has no remote, and AGENTCTX_REQUIRE_REMOTE is set. What it holds is only here.",
            "Give it one with `git remote add origin URL`, then run `agentctx sync`.",
        )
    return SyncReport(remote=None, commit=head)


def _with_remote(
    places: Places,
    catalog: Catalog,
    origin: Origin,
    remote: Remote,
    deadline: Deadline,
    on_rewrite: OnRewrite,
) -> SyncReport:
    with ExitStack() as claims:
        replica = StoreReplica(places, catalog, on_rewrite, origin.ensure_private, claims)
        outcome = engine.sync(replica, remote, deadline)
    report = SyncReport(
        remote=remote.url, commit=outcome.commit, pushed=outcome.was_pushed, retries=outcome.retries
    )
    if (merge := outcome.merge) is None:
        return report
    return attrs.evolve(
        report,
        sent=tuple(merge.sent),
        received=tuple(fields_of(note).id for note in replica.arrived.added),
        edited=tuple(replica.arrived.edited),
        renamed=merge.renamed,
        left_out=tuple(scrub(item)[0] for item in merge.left_out),
        notices=tuple(scrub(notice)[0] for notice in (*replica.notices, *merge.notices, *outcome.notices)),
        redactions=tuple(merge.redactions),
    )


def _record(places: Places, code: str | None, message: str) -> None:
    time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    stored = json.dumps({"time": time, "code": code, "message": scrub(message[:2000])[0]})
    with suppress(OSError):  # The outcome of the sync matters more than its record.
        files.replace(places.own / "last-sync.json", stored.encode(), durable=False)
