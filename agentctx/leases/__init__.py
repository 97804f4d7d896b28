"""Leases: one holder for each task, across machines. Its public names are exported by `agentctx`."""

from agentctx.leases.api import Claims, Leases
from agentctx.leases.lease import Lease, LeaseRecord

__all__ = ["Claims", "Lease", "LeaseRecord", "Leases"]
