import pytest

import agentctx
from support.ledgers import titles
from support.plain_git import assert_sound, committed_titles, git, subjects


def test_a_run_is_visible_at_once_and_commits_once_even_after_an_exception(store):
    with pytest.raises(ZeroDivisionError), store.run("nightly\nreview") as run:
        for title in "abc":
            run.append("lesson", title)
        assert titles(agentctx.open_store(store.path)) == ["a", "b", "c"]
        assert committed_titles(store.path) == []
        raise ZeroDivisionError
    assert subjects(store.path)[:-1] == ["chore(knowledge): append 3 notes from nightly review"]
    with pytest.raises(agentctx.InvalidInput, match="ended"):
        run.append("lesson", "late")
    with store.run("idle"):
        pass
    assert len(subjects(store.path)) == 2


def test_other_peoples_files_are_left_alone(store):
    (store.path / "staged.txt").write_text("staged")
    git(store.path, "add", "staged.txt")
    git(store.path, "write-tree")  # Leaves git's cache of trees in the index, which must not go stale.
    (store.path / "retro/draft.md").write_text("untracked")
    (store.path / "AGENTS.md").write_text("edited")
    before = git(store.path, "status", "--porcelain")
    with store.run("run") as run:
        run.append("lesson", "ours")
        run.add_file("data/report.bin", b"\0\xff")
    assert git(store.path, "status", "--porcelain") == before
    assert git(store.path, "show", "--name-only", "--format=").split() == ["data/report.bin", "ledger.json"]
    git(store.path, "commit", "-m", "theirs")
    assert git(store.path, "show", "--name-only", "--format=").split() == ["staged.txt"]


def test_a_retro_gets_a_safe_name_and_is_never_replaced(store):
    added = store.retros.add("2026-12-25", "../acme/shop", "7d", "# One\n")
    assert added.path == store.path / "retro/2026-12-25-acme-shop-7d.md"
    assert store.retros.add("2026-12-25", "acme/shop", "7d", "# One\n") == added
    for scope in ("acme/shop", "ACME/shop"):
        with pytest.raises(agentctx.NameTaken):
            store.retros.add("2026-12-25", scope, "7d", "# Two\n")
    long = store.retros.add("語" * 200, "/", "7d", "text")
    assert store.retros.list() == [added.path, long.path]
    assert added.path.read_text() == "# One\n"
    assert_sound(store.path)


def test_a_store_with_the_older_folder_keeps_using_it(store):
    git(store.path, "mv", "retro", "retros")
    git(store.path, "commit", "-m", "older layout")
    assert store.retros.add("r", "s", "24h", "text").path == store.path / "retros/r-s-24h.md"
    assert not (store.path / "retro").exists()


@pytest.mark.parametrize(
    "path", ["../x", "/x", ".git/config", "a/.GIT/x", "a//b", "", "a\0", "link/x", "retro/a.json"]
)
def test_add_file_stays_inside_the_store(store, tmp_path, path):
    (store.path / "link").symlink_to(tmp_path)
    with store.run("run") as run, pytest.raises(agentctx.InvalidInput):
        run.add_file(path, "data")
    assert [found.name for found in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize(
    "path",
    [
        "ledger.json",
        "README.md",
        "readme.md",
        "README.md/x",
        "retro",
        "a/b",
        "a",
        "A/c",
        ".gitmodules/x",
        "GITMOD~1",
    ],
)
def test_add_file_refuses_a_taken_name_even_if_the_work_tree_has_lost_it(store, path):
    with store.run("run") as run:
        run.add_file("a/b", "first")
        if path != "A/c":
            git(store.path, "clean", "-fd")
        (store.path / "README.md").unlink()
        with pytest.raises(agentctx.NameTaken):
            run.add_file(path, "second")
    assert (store.path / "a/b").read_text() == git(store.path, "show", "HEAD:a/b") == "first"


def test_a_name_that_plain_git_took_during_the_run_keeps_both_files(store):
    with store.run("run") as run:
        run.add_file("report.txt", "ours").path.write_text("theirs")
        git(store.path, "add", "report.txt")
        git(store.path, "commit", "-m", "theirs")
    assert sorted(path.read_text() for path in store.path.glob("report*.txt")) == ["ours", "theirs"]
    assert_sound(store.path)
