"""The examples, and the code in the README and the docs, run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run(*call):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(call, capture_output=True, text=True, timeout=120, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs_and_leaves_the_home_alone(example, home):
    assert run(sys.executable, example)
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda path: path.name
)
def test_a_pages_python_runs(page):
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "bash")], ids=lambda path: path.name)
def test_a_pages_commands_run(page):
    """Blocks marked `sh` need an account or install something, and are not run here."""
    run("bash", "-euo", "pipefail", "-c", "\n".join(blocks(page, "bash")))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
