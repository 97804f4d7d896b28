"""The skills in the installed package are valid, and their commands run as written."""

import json
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from textwrap import dedent

import pytest
import skills_ref

import agentctx

SKILLS = Path(str(files("agentctx"))) / ".agents" / "skills"
NAMES = ["learning", "ledger", "logs", "memory", "registry"]


def blocks(name, language):
    text = (SKILLS / f"agentctx-{name}" / "SKILL.md").read_text()
    return [dedent(block) for block in re.findall(rf"```{language}\n(.*?)^ *```", text, re.M | re.S)]


def run(script, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    call, env = ["bash", "-euo", "pipefail", "-c", script], os.environ | variables | {"PATH": path}
    done = subprocess.run(call, capture_output=True, text=True, timeout=120, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def project(home, monkeypatch):
    run("git init --quiet shop")
    monkeypatch.chdir(home / "shop")
    return agentctx.open_project()


def test_the_package_has_five_valid_skills():
    problems = {folder.name: skills_ref.validate(folder) for folder in SKILLS.iterdir()}
    assert problems == {f"agentctx-{name}": [] for name in NAMES}


def test_the_ledger_skill_adds_a_note(project):
    run("".join(blocks("ledger", "bash")))
    with agentctx.open_store() as store:
        assert [(note.kind, note.scope) for note in store.ledger] == [("trap", "shop")]


def test_the_logs_skill_finds_why_a_run_failed(project):
    card = agentctx.Card("run-1", "2026-07-27T15:57:01Z", "failed", ticket="t/checkout.md")
    project.logs.write(card, [agentctx.Ended("failed", detail="No database.")])
    listing, showing = blocks("logs", "bash")
    assert "run-1" in run(listing)
    assert "No database." in run(showing, RUN_ID="run-1")


def test_the_memory_skill_leaves_a_handover_and_prints_no_credential(project):
    assert "open-sesame" not in run("".join(blocks("memory", "bash")), CREDENTIAL="open-sesame")
    assert "Validate the address" in run("agentctx memory startup")


def test_the_registry_skill_reads_back_its_rows(project):
    assert '"Money is integer cents"' in run("".join(blocks("registry", "bash")))


def test_the_learning_skill_goes_from_a_checkpoint_to_a_new_skill(project):
    recording, claiming, previewing, applying = blocks("learning", "bash")
    run(recording)
    claim, _ = json.JSONDecoder().raw_decode(run(claiming))
    Path("proposals.json").write_text(*blocks("learning", "json"))
    digest = re.findall(r"(?i)digest\W+(\S+)", run(previewing))[-1]
    held = {key.upper(): str(claim[key]) for key in ("recording_id", "claim_id", "revision")}
    run(applying, DIGEST=digest, CHECK="git diff --check", **held)
    assert "Migrate first." in Path(".agents/skills/testing/SKILL.md").read_text()
    assert not project.learning.status().active
