"""What one session leaves behind, the next one is told."""

import subprocess
import tempfile
from pathlib import Path

import agentctx

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["git", "init", "--quiet", Path(folder, "shop")], check=True)
    project = agentctx.open_project(Path(folder, "shop"))
    store = agentctx.open_store(Path(folder, "store"), project=project, create=True)

    store.memory.prefs.set("tooling", "Package manager", "uv")
    store.ledger.append("trap", "Retries double the charge", body="Send an idempotency key.")
    project.logs.write(
        {"id": "run-1", "startedAt": "2026-07-01T10:00:00Z", "status": "failed", "ticket": "retries.md"},
        [{"kind": "ended", "status": "failed", "detail": "The payment sandbox was down."}],
    )

    print(agentctx.brief(store, project, task="add retries to checkout", ticket="retries.md").text)
