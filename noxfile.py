"""`nox` tests the built wheel, `nox -s lint` checks the source and `nox -s bench` races the peers."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["tests"]
nox.options.default_venv_backend = "venv"

PYPROJECT = nox.project.load_toml("pyproject.toml")

# Python puts the current folder first on its path, where the checkout would shadow the wheel.
# Unlike `python -P`, the variable reaches subprocesses too.
WHEEL_ONLY = {"PYTHONSAFEPATH": "1", "PYTHONPATH": None}


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests against the installed wheel. Arguments after `--` go to pytest."""
    install_wheel(session, *nox.project.dependency_groups(PYPROJECT, "test"))
    session.run("pytest", "-n", "auto", *session.posargs, env=WHEEL_ONLY)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the layering of imports."""
    session.install(*PYPROJECT["project"]["dependencies"], *nox.project.dependency_groups(PYPROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict", "agentctx")
    session.run("lint-imports")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure the installed wheel beside its peers. Arguments after `--` go to the benchmark."""
    install_wheel(session, "-r", "benchmarks/requirements.txt")
    if shutil.which("npm"):
        prefix = session.virtualenv.location
        shutil.copy("benchmarks/package.json", prefix)
        quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        session.run_install("npm", "install", "--prefix", prefix, *quietly, external=True, silent=True)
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
