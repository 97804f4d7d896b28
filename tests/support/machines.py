"""Several machines around one remote."""

import itertools

import agentctx
from support.ledgers import edit, note
from support.plain_git import assert_sound, committed_notes, git


class Fleet:
    """A seeded store in the bare repository `bare`, which machines reach at `url`."""

    def __init__(self, folder, bare, url):
        self.folder, self.bare, self.url = folder, bare, str(url)
        self._names = itertools.count()
        first = agentctx.open_store(folder / "first", create=True)
        git(first.path, "push", bare, f"HEAD:{git(bare, 'symbolic-ref', 'HEAD')}")

    def clone(self):
        path = self.folder / f"machine-{next(self._names)}"
        git(self.folder, "clone", "--no-local", self.bare, path)
        git(path, "remote", "set-url", "origin", self.url)
        return path

    def machine(self):
        return agentctx.open_store(self.clone())

    def by_plain_git(self, change, *, message="by plain git", force=False):
        """Another tool's write: `change(folder)` in a fresh clone, committed and pushed."""
        path = self.clone()
        change(path)
        git(path, "add", "--all")
        git(path, "commit", "--allow-empty", "-m", message)
        git(path, "push", *(["--force"] if force else []), self.bare, "HEAD")

    def count_upward(self, title):
        def append(notes):
            notes.append(note(f"n{max((int(n['id'][1:]) for n in notes), default=0) + 1}", title))

        self.by_plain_git(lambda path: edit(path, append))
        return committed_notes(self.bare)[-1]["id"]

    def tip(self):
        return git(self.bare, "rev-parse", "HEAD")

    def assert_converged(self, *stores):
        for store in (*stores, *stores):
            store.sync()
        for store in stores:
            assert git(store.path, "rev-parse", "HEAD") == self.tip()
            assert [found.id for found in store.ledger] == [
                found["id"] for found in committed_notes(self.bare)
            ]
            assert_sound(store.path)
        assert git(self.bare, "rev-list", "--merges", "HEAD") == ""
        git(self.bare, "fsck", "--strict")


def commit_files(folder, files, message="by hand"):
    """Writes and commits with plain git; None deletes."""
    for name, text in files.items():
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "-m", message)
