"""Moving finished things out of the way, and bringing them back."""

from agentctx.registry.prune.api import Moved, Plan, Pruner
from agentctx.registry.prune.eligibility import Item

__all__ = ["Item", "Moved", "Plan", "Pruner"]
