from contextlib import contextmanager

import pytest

from agentctx.backends.github import GitHubBackend
from agentctx.testing import BackendConformance, BackendHarness
from support.github_server import LOGIN, PASSING_FAULTS, hub_fixture

hub = hub_fixture


class Harness(BackendHarness):
    owner = LOGIN
    visibilities = ("public", "internal")

    def __init__(self, hub, monkeypatch):
        self.hub, self.monkeypatch, self.backend = hub, monkeypatch, GitHubBackend()

    def make(self, name, visibility, files):
        return self.hub.add(self.full_name(name), files, visibility=visibility).name

    def set_visibility(self, repo, visibility):
        self.hub.find(repo).visibility = visibility

    def rename(self, repo, name):
        self.hub.rename(repo, self.full_name(name))
        return self.full_name(name)

    def make_foreign(self, name):
        return self.hub.add(f"other/{name}").name

    @contextmanager
    def failing(self, after):
        last = len(self.hub.requests) + after
        self.hub.fault = lambda _: PASSING_FAULTS["500"] if len(self.hub.requests) > last else None
        yield
        self.hub.fault = None

    def signed_out(self):
        self.monkeypatch.setenv("GH_TOKEN", "revoked")
        return GitHubBackend()


class TestGitHub(BackendConformance):
    @pytest.fixture(params=["graphql", "rest"])
    def harness(self, request, hub, monkeypatch):
        hub.has_graphql = request.param == "graphql"
        return Harness(hub, monkeypatch)
