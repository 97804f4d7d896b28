"""Two agents want one task, and only one has it at a time. Runs in a temporary store."""

import tempfile

import agentctx
from agentctx.errors import LeaseHeld

with tempfile.TemporaryDirectory() as folder, agentctx.open_store(folder, create=True) as store:
    with store.leases.acquire("upgrade the parser", agent="first", minutes=5) as lease:
        try:
            store.leases.acquire("upgrade the parser", agent="second")
        except LeaseHeld as held:
            print(f"The second agent finds other work: {held.holder} has it until {held.expires_at}.")
        lease.renew(minutes=30)
        print(f"The first needs longer, and has until {lease.expires_at}.")

    with store.leases.acquire("upgrade the parser", agent="second") as lease:
        print(f"Released, so now it is held by {lease.agent}.")
