"""The suite passes a sound backend, and fails each one that is wrong on purpose."""

import math
import subprocess
import sys
from contextlib import contextmanager, suppress
from unittest import SkipTest

import attrs
import pytest

from agentctx import NameTaken, NotFound, NotSignedIn, Unavailable
from agentctx.backends import Account, Credentials, Repo
from agentctx.testing import BackendConformance, BackendHarness


class Host(BackendHarness):
    owner = "me"
    page_size = 3
    visibilities = ("public", "internal")

    def __init__(self, kind):
        self.repos, self.moved, self.answers_left = {}, {}, math.inf
        self.backend = kind(self, "a-token")

    def make(self, name, visibility, files):
        self.repos[self.full_name(name)] = (visibility, files)
        return self.full_name(name)

    def make_foreign(self, name):
        self.repos[f"other/{name}"] = ("private", {})
        return f"other/{name}"

    def set_visibility(self, repo, visibility):
        self.repos[repo] = (visibility, self.repos[repo][1])

    def rename(self, repo, name):
        self.moved[repo] = self.make(name, *self.repos.pop(repo))
        return self.moved[repo]

    @contextmanager
    def failing(self, after):
        self.answers_left = after
        try:
            yield
        finally:
            self.answers_left = math.inf

    def signed_out(self):
        return type(self.backend)(self, None)


class Sound:
    def __init__(self, host, token):
        self.host, self.token = host, token

    def request(self):
        if not self.token:
            raise NotSignedIn("No token.", "Set one.")
        self.host.answers_left -= 1
        if self.host.answers_left < 0:
            raise Unavailable("503")

    def describe(self, name):
        return Repo(name, f"https://host.invalid/{name}.git", self.host.repos[name][0])

    def page(self, start):
        self.request()
        return [self.describe(name) for name in list(self.host.repos)[start : start + self.host.page_size]]

    def account(self, owner):
        self.request()
        return Account(owner or "me")

    def candidates(self, owner):
        start = 0
        while page := self.page(start):
            yield from (r for r in page if r.visibility == "private" and r.name.startswith(owner))
            start += len(page)

    def inspect(self, name):
        self.request()
        name = self.host.moved.get(name, name)
        if name not in self.host.repos:
            raise NotFound(name)
        return self.describe(name)

    def is_store(self, repo):
        self.request()
        files = self.host.repos[repo.name][1]
        return "ledger.json" in files and any(path.startswith(("retro/", "retros/")) for path in files)

    def create(self, owner, name):
        self.request()
        if f"{owner}/{name}" in self.host.repos:
            raise NameTaken(name)
        return self.describe(self.host.make(name, "private", {}))

    def credentials(self, url):
        return Credentials("me", self.token) if url.startswith("https://host.invalid/") else None


class TestASoundBackend(BackendConformance):
    @pytest.fixture
    def harness(self):
        return Host(Sound)


class FaultIsNotFound(Sound):
    def inspect(self, name):
        try:
            return super().inspect(name)
        except Unavailable:
            raise NotFound(name) from None


class FaultIsNoStore(Sound):
    def is_store(self, repo):
        with suppress(Unavailable):
            return super().is_store(repo)
        return False


class FaultEndsTheList(Sound):
    def page(self, start):
        with suppress(*([Unavailable] if start else [])):
            return super().page(start)
        return []


class DropsAPage(Sound):
    def page(self, start):
        return [] if start else super().page(start)


class PublicIsPrivate(Sound):
    mistaken = "public"

    def describe(self, name):
        repo = super().describe(name)
        return attrs.evolve(repo, visibility="private") if repo.visibility == self.mistaken else repo


class InternalIsPrivate(PublicIsPrivate):
    mistaken = "internal"


class Remembers(Sound):
    def describe(self, name):
        return vars(self).setdefault(name, super().describe(name))


class KeepsTheOldName(Sound):
    def inspect(self, name):
        return attrs.evolve(super().inspect(name), name=name)


class ListsWhatIsShared(Sound):
    def candidates(self, owner):
        return super().candidates("")


class LedgerIsEnough(Sound):
    def is_store(self, repo):
        return super().is_store(repo) or "ledger.json" in self.host.repos[repo.name][1]


class CreatesPublic(Sound):
    def create(self, owner, name):
        repo = super().create(owner, name)
        self.host.set_visibility(repo.name, "public")
        return repo


class HandsOverATakenName(Sound):
    def create(self, owner, name):
        with suppress(NameTaken):
            return super().create(owner, name)
        return self.describe(f"{owner}/{name}")


class MatchesItsHostByPrefix(Sound):
    def credentials(self, url):
        return Credentials("me", self.token) if url.startswith("https://host.invalid") else None


class HasNoRemedy(Sound):
    def request(self):
        if not self.token:
            raise NotSignedIn("No token.")
        super().request()


CAUGHT_BY = {
    FaultIsNotFound: "a_fault_is_unavailable",
    FaultIsNoStore: "a_fault_never_hides_a_store",
    FaultEndsTheList: "a_fault_never_shortens_the_list",
    DropsAPage: "every_page_is_listed",
    PublicIsPrivate: "what_others_can_read_is_never_private",
    InternalIsPrivate: "what_others_can_read_is_never_private",
    Remembers: "inspect_reads_afresh",
    KeepsTheOldName: "a_renamed_repository_has_its_new_name",
    ListsWhatIsShared: "another_owners_repository_is_no_candidate",
    LedgerIsEnough: "a_store_is_known_by_its_layout",
    CreatesPublic: "a_new_repository_is_private_and_no_store",
    HandsOverATakenName: "a_taken_name_is_refused",
    MatchesItsHostByPrefix: "credentials_are_for_its_own_host_alone",
    HasNoRemedy: "being_signed_out_is_said_with_a_remedy",
}


@pytest.mark.parametrize("kind", CAUGHT_BY)
def test_a_wrong_backend_fails(kind):
    with pytest.raises(AssertionError):
        getattr(BackendConformance(), f"test_{CAUGHT_BY[kind]}")(Host(kind))


def test_what_a_harness_cannot_arrange_is_skipped():
    class Plain(Host):
        rename = BackendHarness.rename

    with pytest.raises(SkipTest, match="rename"):
        BackendConformance().test_a_renamed_repository_has_its_new_name(Plain(Sound))


def test_the_suite_is_imported_without_pytest():
    code = "import sys, agentctx.testing; sys.exit('pytest' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
