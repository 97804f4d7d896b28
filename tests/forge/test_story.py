"""A store's life on a real Gitea, through the installed plugin."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentctx
from support.plain_git import git
from support.processes import command


class Machine:
    """A home of its own, in which commands run."""

    def __init__(self, home, gitea):
        self.home, self.gitea = home, gitea
        home.mkdir()

    def run(self, *words, code=0, **variables):
        done = command(*words, cwd=self.home, env=os.environ | {"HOME": str(self.home)} | variables)
        assert code in (None, done.returncode), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert os.environ["GITEA_TOKEN"] not in done.stdout + done.stderr
        return done

    def init(self, *words, **options):
        done = self.run("init", "--backend", "gitea", "--option", f"url={self.gitea.url}", *words, **options)
        return status_of(done)

    def titles(self):
        return sorted(note["title"] for note in json.loads(self.run("notes", "--all", "--json").stdout))

    @property
    def pointer(self):
        return self.home / ".config" / "agent-context" / "config.json"


def status_of(done):
    lines = dict(line.split(": ", 1) for line in done.stdout.splitlines()[-4:])
    return lines["CONTEXT_REPO_STATUS"], lines["REPO"]


@pytest.fixture
def laptop(tmp_path, gitea):
    return Machine(tmp_path / "laptop", gitea)


@pytest.fixture
def desktop(tmp_path, gitea):
    return Machine(tmp_path / "desktop", gitea)


@pytest.fixture
def repo(user, laptop):
    name = f"{user.name}/shared-agent-knowledge"
    assert laptop.init("--answer", "y") == ("CREATED", name)
    return name


def test_the_library_creates_a_private_store_only_with_consent(user, gitea):
    how = {"backend": "gitea", "options": {"url": gitea.url}}
    assert agentctx.resolve(**how).question
    assert user.repos() == []
    result = agentctx.resolve(**how, answer="y")
    assert (result.status, [result.repo]) == ("CREATED", user.repos())
    assert user.api("GET", f"/repos/{result.repo}")["private"] is True
    assert git(user.snapshot(result.repo), "rev-list", "--all") == result.sha
    assert agentctx.resolve().status == "READY"


def test_a_second_machine_adopts_the_store_by_its_layout(user, laptop, desktop, gitea):
    for number in range(gitea.page_size):
        user.make(f"empty-{number}", "private", {})
    user.make("shared-agent-knowledge", "private", {"README.md": "Something else.\n"})
    laptop.run("note", "trap", "from before there was a remote")
    repo = f"{user.name}/shared-agent-knowledge-2"
    user.make("shared-agent-knowledge-2", "private", {"ledger.json": '{"notes": []}\n', "retro/a.md": "a\n"})
    assert laptop.init() == desktop.init("--answer", "y") == ("READY", repo)
    laptop.run("sync")
    desktop.run("sync")
    assert desktop.titles() == ["from before there was a remote"]


def test_concurrent_writers_lose_nothing_and_store_no_token(user, repo, laptop, desktop):
    assert desktop.init() == ("READY", repo)
    assert user.repos() == [repo]
    titles = [f"note {number:02}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda machine, title: machine.run("note", "trap", title), [laptop, desktop] * 6, titles)
        )
    for machine in (laptop, desktop, laptop):
        machine.run("sync")
    assert laptop.titles() == desktop.titles() == user.titles(repo) == titles
    files = [path for path in laptop.home.parent.rglob("*") if path.is_file()]
    assert [path for path in files if user.token.encode() in path.read_bytes()] == []


def test_one_machine_wins_a_lease(repo, laptop, desktop):
    desktop.init()
    machines = [laptop, desktop]
    with ThreadPoolExecutor(2) as pool:
        codes = list(
            pool.map(lambda one: one.run("lease", "acquire", "t", "a", code=None).returncode, machines)
        )
    assert sorted(codes) == [0, 3]
    machines[codes.index(0)].run("lease", "release", "t", "a")
    machines[codes.index(3)].run("lease", "acquire", "t", "a")


def test_a_rename_is_followed(user, repo, laptop):
    renamed = user.api("PATCH", f"/repos/{repo}", name="notes")["full_name"]
    laptop.run("note", "trap", "before init", "--no-sync")
    laptop.run("sync")
    assert status_of(laptop.run("init")) == ("READY", renamed)
    assert json.loads(laptop.pointer.read_text())["repo"] == renamed
    user.make("shared-agent-knowledge", "public", {})  # Ends the redirect.
    laptop.run("note", "trap", "once the old name is reused")
    assert user.titles(renamed) == ["before init", "once the old name is reused"]


def test_nothing_is_pushed_to_a_store_made_public(user, repo, laptop):
    user.api("PATCH", f"/repos/{repo}", private=False)
    laptop.run("note", "trap", "confidential", code=None)
    assert "not-private" in laptop.run("sync", "--json", code=1).stdout
    laptop.run("lease", "acquire", "t", "a", code=1)
    assert laptop.init("--answer", "y", code=None)[0] in ("BLOCKED", "LOCAL_ONLY")
    assert (user.repos(), user.titles(repo)) == ([repo], [])
    assert git(user.snapshot(repo), "rev-list", "--all", "--count") == "1"
    user.api("PATCH", f"/repos/{repo}", private=True)
    laptop.run("sync")
    assert user.titles(repo) == ["confidential"]


def test_an_outage_makes_no_second_store(user, repo, laptop, desktop, gitea):
    gitea.stop()
    try:
        laptop.run("note", "trap", "during the outage")
        assert (
            laptop.init("--answer", "y", code=1)[0] == desktop.init("--answer", "y", code=1)[0] == "BLOCKED"
        )
        assert not desktop.pointer.exists()
    finally:
        gitea.restart()
    laptop.run("sync")
    assert desktop.init("--answer", "y") == ("READY", repo)
    assert desktop.titles() == ["during the outage"]


def test_being_signed_out_gives_the_backends_remedy(user, laptop, gitea):
    done = laptop.run("init", "--backend", "gitea", "--option", f"url={gitea.url}", code=1, GITEA_TOKEN="")
    assert status_of(done)[0] == "BLOCKED"
    assert "Set GITEA_TOKEN" in done.stdout + done.stderr


def test_an_organisations_store_is_used_only_when_named(user, laptop, desktop):
    org = user.api("POST", "/orgs", username=f"org-of-{user.name}")["username"]
    assert laptop.init("--org", org, "--answer", "y") == ("CREATED", f"{org}/shared-agent-knowledge")
    assert desktop.init("--answer", "n")[0] == "LOCAL_ONLY"
    assert desktop.init("--org", org) == ("READY", f"{org}/shared-agent-knowledge")
