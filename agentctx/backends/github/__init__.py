"""Stores on github.com and GitHub Enterprise."""

from agentctx.backends.github.backend import GitHubBackend
from agentctx.backends.github.names import recognise

__all__ = ["GitHubBackend", "recognise"]
