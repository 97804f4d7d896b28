"""The command line: parse, call, print."""

from agentctx.cli.app import main

__all__ = ["main"]
