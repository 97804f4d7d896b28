"""Finding, or with consent creating, the one private store. `agentctx` exports its public names."""
