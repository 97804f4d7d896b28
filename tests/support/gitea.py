"""A real Gitea on loopback: the `gitea` on PATH, with its data in a temporary folder."""

import base64
import http.client
import json
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from support.plain_git import committed_titles, git

SETTINGS = """\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = {page_size}
DEFAULT_GIT_TREES_PER_PAGE = {page_size}
[cron.update_checker]
ENABLED = false
[mailer]
ENABLED = false
[actions]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[log]
LEVEL = Warn
"""


class Gitea:
    """Runs within a `with` block. Its address and data outlast `stop()` and `start()`."""

    page_size = 10

    def __enter__(self):
        self._program = shutil.which("gitea")
        assert self._program, "There is no gitea on PATH. `nox -s forge` installs one."
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        # Not under pytest's folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        try:
            self._install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        log = self.folder / "output.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen([self._program, "web"], stdout=output, stderr=output, **self._as)
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if self.request("GET", "/api/healthz")[0] == 200:
                    return
            time.sleep(0.1)
        raise AssertionError(f"Gitea did not start:\n{log.read_text()}")

    def stop(self, *, kill=False):
        if process := self._process:
            if not kill:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10)
            process.kill()
            process.wait()
            self._process = None

    def restart(self, *, kill=False):
        self.stop(kill=kill)
        self.start()

    def new_user(self):
        return User(self, f"user-{secrets.token_hex(4)}")

    def command(self, *words):
        done = subprocess.run(
            [self._program, *words], capture_output=True, text=True, timeout=120, **self._as
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def request(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def _install(self):
        is_root = os.geteuid() == 0  # Gitea refuses to run as root.
        user = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
        settings = self.folder / "custom" / "conf" / "app.ini"
        settings.parent.mkdir(parents=True)
        settings.write_text(SETTINGS.format(user=user.pw_name, port=self.port, page_size=self.page_size))
        home = str(self.folder)
        path = os.pathsep.join([os.path.dirname(self._program), os.environ["PATH"]])
        env = {"PATH": path, "HOME": home, "GITEA_WORK_DIR": home, "USER": user.pw_name}
        self._as = {"cwd": home, "env": env, "stdin": subprocess.DEVNULL}
        if is_root:
            self._as |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for made in (self.folder, *self.folder.rglob("*")):
                os.chown(made, user.pw_uid, user.pw_gid)
        self.command("migrate")


class User:
    """A new account, whose token has the scopes that the example's README asks for."""

    def __init__(self, gitea, name):
        self.gitea, self.name = gitea, name
        admin, who = ("admin", "user"), ("--username", name)
        password = ("--random-password", "--must-change-password=false")
        gitea.command(*admin, "create", *who, "--email", f"{name}@example.invalid", *password)
        scopes = "write:repository,write:user,write:organization"
        self.token = gitea.command(
            *admin, "generate-access-token", *who, "--scopes", scopes, "--raw"
        ).split()[-1]

    def api(self, method, path, **body):
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        status, _, reply = self.gitea.request(
            method, f"/api/v1{path}", json.dumps(body) if body else None, headers
        )
        assert status < 300, (status, reply)
        return json.loads(reply or "null")

    def make(self, name, visibility, files):
        repo = self.api("POST", "/user/repos", name=name, private=visibility == "private")["full_name"]
        changes = [
            {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        if changes:
            self.api("POST", f"/repos/{repo}/contents", files=changes)
        return repo

    def repos(self):
        return sorted(repo["full_name"] for repo in self.api("GET", "/user/repos"))

    def snapshot(self, repo):
        """A bare clone, since the API lags behind a push."""
        folder = tempfile.mkdtemp(dir=self.gitea.folder)
        signed_in = f"http.extraHeader=Authorization: token {self.token}"
        git(folder, "-c", signed_in, "clone", "--bare", f"{self.gitea.url}/{repo}.git", ".")
        return folder

    def titles(self, repo):
        return sorted(committed_titles(self.snapshot(repo)))
