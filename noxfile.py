"""`nox` tests the built wheel, `nox -s lint` checks the source and `nox -s bench` races the peers."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["tests"]
nox.options.default_venv_backend = "venv"

PYPROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = [each for extra in PYPROJECT["project"]["optional-dependencies"].values() for each in extra]

# Python puts the current folder first on its path, where the checkout would shadow the wheel.
# Unlike `python -P`, the variable reaches subprocesses too.
WHEEL_ONLY = {"PYTHONSAFEPATH": "1", "PYTHONPATH": None}


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests against the installed wheel. Arguments after `--` go to pytest."""
    install_wheel(session, *EXTRAS, *nox.project.dependency_groups(PYPROJECT, "test"))
    session.run("pytest", "-n", "auto", *session.posargs, env=WHEEL_ONLY)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the layering of imports."""
    session.install(
        *PYPROJECT["project"]["dependencies"], *EXTRAS, *nox.project.dependency_groups(PYPROJECT, "lint")
    )
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict", "agentctx")
    session.run("lint-imports")


@nox.session
def forge(session: nox.Session) -> None:
    """Test the wheel and the example backend against a real Gitea on loopback."""
    path = os.pathsep.join([os.environ["PATH"], str(install_gitea(session))])
    install_wheel(session, *nox.project.dependency_groups(PYPROJECT, "test"))
    session.install("--force-reinstall", "--no-deps", "./examples/agentctx-gitea")
    session.run(
        "pytest", "tests/forge", *session.posargs, env={**WHEEL_ONLY, "FORGE_TESTS": "1", "PATH": path}
    )


@nox.session
def schemas(session: nox.Session) -> None:
    """Check our requests, and the replies of GitHub's stand-in, against its published schemas. Needs npm."""
    install_wheel(session, *nox.project.dependency_groups(PYPROJECT, "test"), "graphql-core", "jsonschema")
    install_from_npm(session, "@octokit/openapi@24.0.0", "@octokit/graphql-schema@16.0.0")
    env = {**WHEEL_ONLY, "OCTOKIT_SCHEMAS": str(Path(session.virtualenv.location, "node_modules").resolve())}
    session.run("pytest", "tests/backends/test_github_schemas.py", *session.posargs, env=env)


@nox.session
def github_live(session: nox.Session) -> None:
    """Test against the real GitHub with GH_TOKEN. It leaves one private repository in that account."""
    install_wheel(session, *nox.project.dependency_groups(PYPROJECT, "test"))
    session.run("pytest", "-s", "tests/live", *session.posargs, env={**WHEEL_ONLY, "LIVE_GITHUB_TESTS": "1"})


@nox.session
def bench(session: nox.Session) -> None:
    """Measure the installed wheel beside its peers. Arguments after `--` go to the benchmark."""
    install_wheel(session, "-r", "benchmarks/requirements.txt")
    if shutil.which("npm"):
        shutil.copy("benchmarks/package.json", session.virtualenv.location)
        install_from_npm(session)
    with TemporaryDirectory() as path:
        # Makes the benchmarks importable without the source that lies beside them.
        Path(path, "benchmarks").symlink_to(Path("benchmarks").resolve())
        session.run("python", "-m", "benchmarks", *session.posargs, env={**WHEEL_ONLY, "PYTHONPATH": path})


def install_wheel(session: nox.Session, *alongside: str) -> None:
    with TemporaryDirectory() as dist:
        session.run_install("python", "-m", "pip", "wheel", "--no-deps", "-w", dist, ".", silent=True)
        for wheel in Path(dist).glob("*.whl"):
            # In a reused environment pip would keep an older build of the same version.
            session.install("--force-reinstall", "--no-deps", str(wheel))
            session.install(str(wheel), *alongside)


def install_from_npm(session: nox.Session, *packages: str) -> None:
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    prefix = session.virtualenv.location
    session.run_install("npm", "install", "--prefix", prefix, *quietly, *packages, external=True, silent=True)


def install_gitea(session: nox.Session) -> Path:
    """Returns the folder of the `gitea` on PATH, or else of conda-forge's."""
    if found := shutil.which("gitea"):
        return Path(found).parent
    # Gitea refuses root and is then run as `nobody`, who may not be able to enter the checkout.
    prefix = Path("/var/cache/agentctx-gitea") if os.geteuid() == 0 else session.cache_dir.resolve() / "gitea"
    if not (prefix / "bin" / "gitea").exists():
        if not shutil.which("micromamba"):
            session.error("Put `gitea` on PATH, or `micromamba` to install it from conda-forge.")
        create = ["create", "--yes", "--prefix", str(prefix), "--override-channels", "-c", "conda-forge"]
        session.run_install("micromamba", *create, "gitea=1.25", external=True, silent=True)
    return prefix / "bin"
