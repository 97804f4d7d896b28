"""The conformance suite, for authors of backends. It needs pytest to run, but not to be imported."""

from agentctx.testing.conformance import BackendConformance
from agentctx.testing.harness import BackendHarness

__all__ = ["BackendConformance", "BackendHarness"]
