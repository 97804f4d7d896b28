"""The example backend against a real Gitea, behind a relay that can fail."""

import math
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from agentctx_gitea import GiteaBackend

from agentctx import InvalidInput, NotFound, Unavailable
from agentctx.testing import BackendConformance, BackendHarness


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        harness = self.server.harness
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        harness.answers_left -= 1
        status, headers, reply = harness.fault
        if harness.answers_left >= 0:
            status, headers, reply = harness.user.gitea.request(self.command, self.path, body, self.headers)
        self.send_response(status)
        if "Location" in headers:
            self.send_header("Location", headers["Location"])
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Harness(BackendHarness):
    answers_left = math.inf
    fault = (503, {}, b"")

    def __init__(self, user, url, monkeypatch):
        self.user, self.url, self.monkeypatch = user, url, monkeypatch
        self.backend, self.owner, self.page_size = GiteaBackend(url=url), user.name, user.gitea.page_size

    def make(self, name, visibility, files):
        return self.user.make(name, visibility, files)

    def make_foreign(self, name):
        other = self.user.gitea.new_user()
        repo = other.make(name, "private", {})
        other.api("PUT", f"/repos/{repo}/collaborators/{self.owner}", permission="write")
        return repo

    def set_visibility(self, repo, visibility):
        self.user.api("PATCH", f"/repos/{repo}", private=visibility == "private")

    def rename(self, repo, name):
        return self.user.api("PATCH", f"/repos/{repo}", name=name)["full_name"]

    @contextmanager
    def failing(self, after):
        self.answers_left = after
        try:
            yield
        finally:
            self.answers_left = math.inf

    def signed_out(self):
        self.monkeypatch.setenv("GITEA_TOKEN", "0" * 40)
        return GiteaBackend(url=self.url)


@pytest.fixture
def harness(user, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.harness = Harness(user, f"http://127.0.0.1:{relay.server_port}", monkeypatch)
        thread = threading.Thread(target=relay.serve_forever, args=(0.01,))
        thread.start()
        yield relay.harness
        relay.shutdown()
        thread.join()


class TestGitea(BackendConformance):
    pass


def test_a_store_is_known_by_more_than_one_page_of_files(harness):
    files = {f"a-{number}": "" for number in range(harness.page_size)} | {"ledger.json": "", "retro/a.md": ""}
    assert harness.backend.is_store(harness.backend.inspect(harness.make("store", "private", files)))


def test_a_garbled_reply_is_a_fault(harness):
    for reply in (b"<html>Sign in</html>", b"", b"{}", b"null", b"[]"):
        harness.fault = (200, {}, reply)
        with harness.failing(0), pytest.raises(Unavailable):
            harness.backend.inspect("a/b")
        with harness.failing(1), pytest.raises(Unavailable):
            list(harness.backend.candidates(harness.owner))


def test_the_token_does_not_follow_a_redirect_to_another_server(harness, gitea):
    repo = harness.make("store", "private", {})
    harness.fault = (301, {"Location": f"{gitea.url}/api/v1/repos/{repo}"}, b"")
    with harness.failing(0), pytest.raises(Unavailable):
        harness.backend.inspect(repo)


def test_a_name_stays_a_name(harness):
    repo = harness.make("store", "private", {})
    for name in (f"{repo}?x", f"{repo}/branches", "../user"):
        with pytest.raises(NotFound, match="OWNER/NAME"):
            harness.backend.inspect(name)


@pytest.mark.parametrize("url", ["", "host.invalid", "http://host.invalid", "https://me:word@host.invalid"])
def test_an_unsafe_address_is_refused(url):
    with pytest.raises(InvalidInput):
        GiteaBackend(url=url)
