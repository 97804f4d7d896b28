"""The first two steps of the end phase: which skills there are, and which of them owns a lesson."""

from agentctx.learning.origins import Origin
from agentctx.learning.owners import Skill, list_skills
from agentctx.learning.routing import Route, rank, route

__all__ = ["Origin", "Route", "Skill", "list_skills", "rank", "route"]
