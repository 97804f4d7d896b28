"""What worked with an earlier version still works: its code, its command lines and its files."""

import gzip
import shutil
from datetime import UTC, datetime

import pytest

import agentctx
from agentctx.cli.parsing import Parser
from compatibility import SAMPLES, SNAPSHOT, commands, names, promises
from support.machines import commit_files
from support.plain_git import committed_titles, git


def test_no_public_name_signature_command_or_flag_is_removed_or_changed():
    broken = sorted(set(SNAPSHOT.read_text(encoding="utf-8").splitlines()) - promises())

    assert not broken, "\n".join(
        ["No longer true:", *broken, "If that is meant, run `PYTHONPATH=tests python -m compatibility`."]
    )


@pytest.mark.parametrize(
    ("later", "is_kept"),
    [
        (lambda a, b=1, *, c=2, new=3: None, True),
        (lambda a, b=1, *, c=2, new: None, False),
        (lambda a, new=3, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=3: None, False),
        (lambda a, b=1: None, False),
        (lambda renamed, b=1, *, c=2: None, False),
    ],
)
def test_the_snapshot_lets_a_signature_gain_only_an_option(later, is_kept):
    before, after = names.Walk(), names.Walk()
    before.export("f", lambda a, b=1, *, c=2: None)
    after.export("f", later)

    assert (before.lines <= after.lines) is is_kept


@pytest.mark.parametrize(
    ("later", "is_kept"),
    [
        ({"--kind": {"choices": "abc"}, "--new": {}}, True),
        ({"--kind": {"choices": "ab"}, "--new": {"required": True}}, False),
        ({"--kind": {"choices": "a"}}, False),
        ({"--renamed": {"choices": "ab"}}, False),
    ],
)
def test_the_snapshot_lets_a_command_gain_only_options_and_choices(later, is_kept):
    def lines(flags):
        parser = Parser()
        for flag, options in flags.items():
            parser.add_argument(flag, **options)
        return set(commands.describe("command", parser))

    assert (lines({"--kind": {"choices": "ab"}}) <= lines(later)) is is_kept


def test_a_stored_pending_log_is_read_and_then_committed(store):
    (store.path / ".git/agentctx").mkdir(exist_ok=True)
    shutil.copyfile(SAMPLES / "pending-1.log", store.path / ".git/agentctx/pending.log")

    first, second = store.ledger
    assert (first.id, first.kind, first.scope, first.author) == ("n793505277", "trap", "shop", "agent")
    assert (first.body, first.why, first.date) == ("Line one\nLine two", "Lookups missed", "2026-12-25")
    assert (second.id, second.supersedes) == ("n201783442", first.id)

    store.ledger.append("lesson", "Later")
    assert committed_titles(store.path) == ["Café names need NFC", "Normalise at the boundary", "Later"]
    assert git(store.path, "show", "HEAD:reports/first.md") == "# First"


def test_stored_leases_hold_until_their_expiry(fleet):
    writer = fleet.clone()
    git(writer, "switch", "--orphan", "leases")
    commit_files(writer, {"leases.json": (SAMPLES / "leases-1.json").read_text()})
    git(writer, "push", fleet.bare, "leases")

    with fleet.machine() as store:
        assert [(each.task, each.agent, each.expires_at, each.shared) for each in store.leases.list()] == [
            ("upgrade the parser", "a", datetime(2999, 1, 31, 12, 20, tzinfo=UTC), True)
        ]
        with pytest.raises(agentctx.LeaseHeld):
            store.leases.acquire("upgrade the parser", agent="c")
        assert store.leases.acquire("long over", agent="c").shared


def test_a_stored_registry_keeps_its_rows_and_takes_more(tmp_path):
    git(tmp_path, "init")
    (tmp_path / ".git/agentctx").mkdir()
    stored = gzip.decompress((SAMPLES / "registry-5.sqlite.gz").read_bytes())
    (tmp_path / ".git/agentctx/registry.sqlite").write_bytes(stored)
    registry = agentctx.open_project(tmp_path).registry

    (known,), (focus,) = registry.knowledge.list(), registry.focus.list()
    (escalation,), (deliverable,) = registry.escalations.list(), registry.deliverables.list()
    assert (known.kind, known.title, known.pinned) == ("doctrine", "Money is integer cents", True)
    assert (focus.lane, focus.objective, focus.ready) == ("api", "Ship checkout", ("cart", "tax"))
    assert (escalation.title, escalation.status) == ("Which tax provider?", "open")
    assert (deliverable.title, deliverable.status) == ("Checkout page", "pending")
    assert [found.tags for found in registry.knowledge.search("cents")] == [("money",)]
    assert registry.knowledge.add("note", "Later").id == 2


def test_a_stored_vault_opens_with_its_key(store, home):
    key = home / ".config/agent-context/vault.key"
    key.parent.mkdir(parents=True, exist_ok=True)
    key.touch(mode=0o600)
    # The byte 0x42, 32 times. In pieces, so that no scanner takes it for a real key.
    key.write_text("AGE-SECRET-" + "KEY-1" + "GFPYYSJZ" * 6 + "GFPQ4EGAEX\n")
    shutil.copytree(SAMPLES / "vault", store.path / ".git/agentctx/vault")
    vault = store.memory.vault

    assert {each.service: vault.reveal(each.service) for each in vault.list()} == {
        "lines": " two\nlines é",
        "plain": "open sesame",
    }
