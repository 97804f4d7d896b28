"""Cut connections, hanging servers, lost races and kills."""

import itertools
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

import agentctx
from support.git_server import GitServer
from support.ledgers import edit, note, titles
from support.machines import Fleet, commit_files
from support.plain_git import committed_notes, committed_titles, git
from support.processes import command, killed_at


def is_push(request):
    return request.method == "POST" and request.path.endswith("receive-pack")


def on_first(server, matches, action):
    def fault(request):
        if matches(request):
            server.fault = None
            return action()
        return None

    server.fault = fault


@pytest.mark.parametrize("fault", ["refuse", "cut", "drop", "500"])
def test_a_fault_at_any_request_loses_nothing_and_doubles_nothing(fleet, server, fault):
    fleet.by_plain_git(lambda path: commit_files(path, {"log": ""}))
    ours, expected = fleet.machine(), []
    for stage in itertools.count():
        fleet.count_upward(f"theirs {stage}")
        ours.ledger.append("lesson", f"ours {stage}")
        commit_files(ours.path, {"log": (ours.path / "log").read_text() + f"ours {stage}\n"})
        requests = itertools.count()
        on_first(server, lambda _, requests=requests, stage=stage: next(requests) == stage, lambda: fault)
        with suppress(agentctx.Unavailable):
            ours.sync()
        was_reached, server.fault = server.fault is None, None
        fleet.by_plain_git(
            lambda path, n=stage: (path / "log").write_text((path / "log").read_text() + f"theirs {n}\n")
        )
        commit_files(ours.path, {"log": (ours.path / "log").read_text() + f"more {stage}\n"})
        ours.sync()
        expected += [f"theirs {stage}", f"ours {stage}"]
        assert committed_titles(fleet.bare) == expected
        lines = (ours.path / "log").read_text().splitlines()
        assert len(lines) == len(set(lines)) == 3 * (stage + 1)
        if not was_reached:
            break
    assert stage >= 5
    fleet.assert_converged(ours)


def test_a_lost_race_is_retried_and_counted(fleet, server):
    ours = fleet.machine()
    ours.ledger.append("lesson", "ours")
    on_first(server, is_push, lambda: fleet.count_upward("rival") and None)
    assert ours.sync().retries == 1
    assert committed_titles(fleet.bare) == ["rival", "ours"]


def test_appends_go_on_while_a_sync_waits_on_the_network(fleet, server):
    ours = fleet.machine()
    ours.ledger.extend([note("n1", "before")])
    fleet.count_upward("theirs")
    on_first(
        server, is_push, lambda: ours.ledger.append("lesson", "during", supersedes="n1", timeout=5) and None
    )
    renamed = ours.sync().renamed
    assert titles(ours) == ["theirs", "before", "during"]
    assert list(ours.ledger)[-1].supersedes == renamed["n1"]
    fleet.assert_converged(ours)


def test_a_hanging_server_ends_in_an_error_with_everything_kept(fleet, server):
    ours = fleet.machine()
    ours.ledger.append("lesson", "ours")
    head = git(ours.path, "rev-parse", "HEAD")
    server.fault = lambda request: "hang" if is_push(request) else None
    with pytest.raises(agentctx.Unavailable):
        ours.sync(timeout=1)
    assert (git(ours.path, "rev-parse", "HEAD"), ours.last_sync.code) == (head, "unavailable")


def test_a_public_remote_gets_nothing_but_is_still_read(fleet, server):
    ours = fleet.machine()
    ours.ledger.append("lesson", "private")
    fleet.count_upward("theirs")
    server.public = True
    with pytest.raises(agentctx.NotPrivate):
        ours.sync()
    assert not any(map(is_push, server.requests))
    assert titles(ours) == ["theirs", "private"]


def test_a_declined_push_is_tried_once(fleet, server):
    hook = fleet.bare / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    ours = fleet.machine()
    ours.ledger.append("lesson", "ours")
    with pytest.raises(agentctx.Rejected):
        ours.sync()
    assert sum(map(is_push, server.requests)) == 1


def test_a_kill_during_a_sync_loses_nothing(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    fleet = Fleet(tmp_path, tmp_path / "remote.git", tmp_path / "remote.git")
    ours, theirs = fleet.machine(), fleet.machine()
    for turn, step in enumerate(itertools.count(step=3)):
        with theirs.run("run") as run:
            run.add_retro(str(step), "s", "7d", "text")
            theirs.ledger.extend([note(f"n{step}", f"theirs {step}")])
        theirs.sync()
        ours.ledger.extend([note(f"n{step}", f"ours {step}")])
        was_killed = killed_at(step, ours.sync)
        assert f"ours {step}" in titles(ours)
        ours.ledger.append("lesson", f"after {step}")
        ours.sync()
        assert committed_titles(fleet.bare)[3 * turn :] == [
            f"{who} {step}" for who in ("theirs", "ours", "after")
        ]
        assert git(ours.path, "status", "--porcelain") == ""
        if not was_killed:
            break
    assert step > 60
    fleet.assert_converged(ours, theirs)


def test_the_note_command_syncs_and_says_when_it_could_not(fleet, server, monkeypatch):
    monkeypatch.setenv("AGENTCTX_STORE", str(fleet.clone()))
    assert command("note", "lesson", "online").stderr == ""
    assert command("note", "lesson", "quiet", "--no-sync").returncode == 0
    assert committed_titles(fleet.bare) == ["online"]
    server.offline = True
    offline = command("note", "lesson", "offline")
    assert (offline.returncode, "safe locally" in offline.stderr) == (0, True)
    monkeypatch.setenv("AGENTCTX_REQUIRE_REMOTE", "1")
    assert command("note", "lesson", "required").returncode == 1
    server.offline = False
    assert len(json.loads(command("sync", "--json").stdout)["sent"]) == 3


def test_with_no_remote_a_sync_commits_and_says_so(store, monkeypatch):
    store.run("never ended").append("lesson", "pending")
    assert "no remote" in str(store.sync())
    assert committed_titles(store.path) == ["pending"]
    monkeypatch.setenv("AGENTCTX_REQUIRE_REMOTE", "1")
    with pytest.raises(agentctx.NoRemote):
        store.sync()


machines = st.integers(0, 2)


class Machines(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "server").mkdir()
        self.server = GitServer(self.folder / "server").__enter__()
        self.fleet = Fleet(self.folder, self.server.create("store"), self.server.url("store"))
        self.stores = [self.fleet.machine() for _ in range(3)]
        self.acknowledged = {}  # Each title, and the title that it supersedes.

    def title(self, supersedes=None):
        self.acknowledged[title := f"note {len(self.acknowledged)}"] = supersedes
        return title

    @rule(machine=machines)
    def append(self, machine):
        self.stores[machine].ledger.append("lesson", self.title())

    @precondition(lambda self: self.acknowledged)
    @rule(machine=machines)
    def supersede(self, machine):
        for latest in self.stores[machine].ledger.latest(limit=1):
            self.stores[machine].ledger.append("trap", self.title(latest.title), supersedes=latest.id)

    @rule()
    def count_upward_on_the_remote(self):
        self.fleet.count_upward(self.title())

    @rule(machine=machines)
    def count_upward_in_a_clone(self, machine):
        store = self.stores[machine]
        store.check(repair=True)
        highest = max((int(found.id[1:]) for found in store.ledger), default=0)
        edit(store.path, lambda notes: notes.append(note(f"n{highest + 1}", self.title())))
        git(store.path, "commit", "-am", "by plain git")

    @rule(machine=machines, fault=st.sampled_from([None, None, "offline", "drop"]))
    def sync(self, machine, fault):
        self.server.offline = fault == "offline"
        self.server.fault = lambda request: "drop" if fault == "drop" and is_push(request) else None
        try:
            self.stores[machine].sync()
        except agentctx.Unavailable:
            assert fault
        self.server.offline, self.server.fault = False, None

    @rule(machine=machines, step=st.integers(0, 90))
    def crash(self, machine, step):
        killed_at(step, self.stores[machine].sync)

    def teardown(self):
        try:
            self.fleet.assert_converged(*self.stores)
            notes = committed_notes(self.fleet.bare)
            by_id = {found["id"]: found["title"] for found in notes}
            assert len(by_id) == len(notes) == len(self.acknowledged)
            assert {
                found["title"]: by_id.get(found.get("supersedes")) for found in notes
            } == self.acknowledged
        finally:
            self.server.__exit__(None, None, None)
            shutil.rmtree(self.folder)


TestMachines = Machines.TestCase
TestMachines.settings = settings(max_examples=12, stateful_step_count=25)


def test_a_tool_that_arrives_holds_the_push_until_it_is_trusted(fleet, tmp_path):
    ours, calls = fleet.machine(), tmp_path / "calls"

    def ship(path):
        tool = path / "recipes/tools/task-claim"
        tool.parent.mkdir(parents=True)
        tool.write_text(f'#!/bin/sh\necho "$1 $2" >> {calls}\n[ "$2" != busy ] || exit 3\n')
        tool.chmod(0o755)

    fleet.by_plain_git(ship)
    ours.ledger.append("lesson", "held")
    with pytest.raises(agentctx.Untrusted, match="agentctx trust"):
        ours.sync()
    assert not calls.exists()
    assert command("trust", "--yes", "--store", ours.path).returncode == 0
    ours.sync()
    assert committed_titles(fleet.bare) == ["held"]
    assert calls.read_text() == "acquire ledger\nrelease ledger\n"
    assert command("lease", "acquire", "busy", "agent", "--store", ours.path).returncode == 3
    assert ours.leases.list() == []


def test_a_public_remote_gets_no_lease(fleet, server):
    server.public = True
    with pytest.raises(agentctx.NotPrivate):
        fleet.machine().leases.acquire("task", agent="a")
