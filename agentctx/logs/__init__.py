"""Run logs: what earlier agents did to a project. `agentctx` exports its public names."""
