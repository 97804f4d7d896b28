"""An agentctx backend for Gitea."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPRedirectHandler, Request, build_opener

from agentctx import Error, InvalidInput, NameTaken, NotFound, NotSignedIn, Unavailable
from agentctx.backends import Account, Credentials, Repo

ADDRESS = re.compile(r"(https://[\w.-]+|http://(127\.0\.0\.1|localhost))(:\d+)?(/[\w./~-]*)?", re.ASCII)


class GiteaBackend:
    def __init__(self, *, url: str = "", timeout: float = 20) -> None:
        if not ADDRESS.fullmatch(url):
            raise InvalidInput("Gitea's address is missing or unsafe.", "Give `--option url=https://HOST`.")
        self._url, self._timeout = url.rstrip("/"), float(timeout)
        self._token = os.environ.get("GITEA_TOKEN", "").strip()
        self._remedy = f"Set GITEA_TOKEN to a token from {self._url}/user/settings/applications."

    def account(self, owner: str | None) -> Account:
        with self._reply(f"/users/{quote(owner, safe='')}" if owner else "/user") as user:
            return Account(user["login"], remedy=self._remedy)

    def candidates(self, owner: str) -> Iterator[Repo]:
        with self._reply(f"/users/{quote(owner, safe='')}") as user:
            search = f"/repos/search?uid={user['id']}&exclusive=true&is_private=true&sort=id&limit=50"
        for page in itertools.count(1):
            # The server may hold pages shorter than we ask for, so only an empty one is the last.
            with self._reply(f"{search}&page={page}") as found:
                if len(found["data"]) == 0:
                    return
                yield from map(self._repo, found["data"])

    def inspect(self, name: str) -> Repo:
        with self._reply(_path_of(name)) as found:
            return self._repo(found)

    def is_store(self, repo: Repo) -> bool:
        # For a moment after the first push, `empty` and /contents still say that there is nothing there.
        kinds: dict[str, str] = {}
        with suppress(_NoCommit):
            for page in itertools.count(1):
                with self._reply(f"{_path_of(repo.name)}/git/trees/HEAD?page={page}") as root:
                    kinds |= {entry["path"]: entry["type"] for entry in root["tree"] or ()}
                    if not (root["tree"] and root["truncated"]):
                        break
        return kinds.get("ledger.json") == "blob" and "tree" in (kinds.get("retro"), kinds.get("retros"))

    def create(self, owner: str, name: str) -> Repo:
        is_own = owner.lower() == self.account(None).owner.lower()
        path = "/user/repos" if is_own else f"/orgs/{quote(owner, safe='')}/repos"
        with self._reply(path, {"name": name, "private": True}) as made:
            return self._repo(made)

    def credentials(self, url: str) -> Credentials | None:
        return Credentials("token", self._token) if self._token and url.startswith(f"{self._url}/") else None

    def _repo(self, found: Any) -> Repo:
        name, visibility = found["full_name"], "private" if found["private"] is True else "public"
        return Repo(name, f"{self._url}/{name}.git", visibility, datetime.fromisoformat(found["updated_at"]))

    @contextmanager
    def _reply(self, path: str, body: object = None) -> Iterator[Any]:
        """Errors in the caller's block count too: a reply of the wrong shape is a fault, not an answer."""
        if not re.fullmatch(r"[!-~]+", self._token):
            raise NotSignedIn("There is no token for Gitea.", self._remedy)
        headers = {"Authorization": f"token {self._token}", "Content-Type": "application/json"}
        request = Request(f"{self._url}/api/v1{path}", json.dumps(body).encode() if body else None, headers)
        try:
            with build_opener(_SameServer(self._url)).open(request, timeout=self._timeout) as response:
                yield json.load(response)
        except HTTPError as error:
            with error:
                raise self._refusal(error, path) from None
        except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
            raise Unavailable(f"{self._url} gave no usable answer ({error}).", "Try again later.") from None

    def _refusal(self, error: HTTPError, path: str) -> Error:
        status, said = error.code, f"{self._url} answered {error.code} for {path}."
        if status == 400 and b"sha not found" in error.read(1000):
            return _NoCommit(said)
        if status in (401, 403):  # 403 is a missing scope. A repository that is denied is 404.
            return NotSignedIn(said, self._remedy)
        return {404: NotFound, 409: NameTaken}.get(status, Unavailable)(said)


class _NoCommit(Unavailable):
    """The repository is empty."""


class _SameServer(HTTPRedirectHandler):
    """A rename is a redirect. Left alone, urllib would take the token wherever one leads."""

    def __init__(self, url: str) -> None:
        self._url = url

    def redirect_request(self, request: Request, *rest: Any) -> Request | None:
        is_safe = request.data is None and rest[-1].startswith(f"{self._url}/")
        return super().redirect_request(request, *rest) if is_safe else None


def _path_of(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+", name, re.ASCII):
        raise NotFound("That is not the name of a Gitea repository.", "Give it as OWNER/NAME.")
    return f"/repos/{name}"
