"""A daemon runs many agents at once, each of which first reads how earlier attempts at its ticket ended.

Calls of agentctx block, so each goes through `asyncio.to_thread`. Runs in a temporary store and project.
"""

import asyncio
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import agentctx
from agentctx.errors import LeaseHeld

TICKETS = [f"tickets/{name}.md" for name in ("checkout", "invoices", "search", "login")]


def now():
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def last_failure(logs, ticket):
    """The card of the newest failed attempt and the reason that it gave, or None."""
    for card in logs.list(ticket=ticket, status="failed", limit=1):
        endings = [line.detail for line in logs.diary(card.id) if isinstance(line, agentctx.Ended)]
        return card, endings[-1] if endings else None
    return None


async def agent(logs, ticket):
    """Stands in for a model. Returns its status and what it has to say."""
    if failure := await asyncio.to_thread(last_failure, logs, ticket):
        card, reason = failure
        print(f"Before starting {ticket}: run {card.id} failed on {card.branch}. {reason}")
        return "done", "Started the test database first, and the tests pass."
    if "checkout" in ticket:
        return "failed", "The tests need a database that was not running."
    return "done", "The tests pass."


async def attempt(store, project, ticket, name):
    try:
        lease = await asyncio.to_thread(store.leases.acquire, ticket, agent=name, minutes=20)
    except LeaseHeld as held:
        print(f"{name} leaves {ticket} to {held.holder}.")
        return
    try:
        started = now()
        # Ids sort by time. The name keeps apart two runs that start in the same millisecond.
        run_id = f"{started.replace(':', '-').replace('.', '-')}-{name}"
        card = {"id": run_id, "startedAt": started, "status": "running", "ticket": ticket, "driver": "demo"}
        await asyncio.to_thread(project.logs.write, card)

        status, words = await agent(project.logs, ticket)

        diary = [{"kind": "said", "text": words}, {"kind": "ended", "status": status, "detail": words}]
        await asyncio.to_thread(project.logs.write, card | {"status": status, "endedAt": now()}, diary)
        await asyncio.to_thread(project.logs.patch, run_id, branch=f"agents/{name}")
        if status == "failed":
            await asyncio.to_thread(store.ledger.append, "trap", words, why=f"Run {run_id} failed on it.")
    finally:
        await asyncio.to_thread(lease.release)


async def daemon(store, project):
    async with asyncio.TaskGroup() as agents:
        for number, ticket in enumerate(TICKETS):
            agents.create_task(attempt(store, project, ticket, f"agent-{number}"))
    for card in await asyncio.to_thread(project.logs.list, status="failed"):
        await attempt(store, project, card.ticket, "second-try")

    await asyncio.to_thread(project.logs.sync)  # Publishes the runs, where the project has an origin.
    for card in await asyncio.to_thread(project.logs.list):
        print(f"{card.status:6} {card.ticket} on {card.branch}")


with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["git", "init", "--quiet", "shop"], cwd=folder, check=True)
    with agentctx.open_store(Path(folder, "store"), create=True) as store:
        asyncio.run(daemon(store, agentctx.open_project(Path(folder, "shop"))))
