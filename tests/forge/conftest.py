import os

import pytest

from support.gitea import Gitea

# These need Gitea and the example backend, which `nox -s forge` installs.
collect_ignore_glob = [] if os.environ.get("FORGE_TESTS") else ["test_*.py"]


@pytest.fixture(scope="session")
def gitea():
    with Gitea() as running:
        yield running


@pytest.fixture
def user(gitea, monkeypatch):
    signed_in = gitea.new_user()
    monkeypatch.setenv("GITEA_TOKEN", signed_in.token)
    return signed_in
