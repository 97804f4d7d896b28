"""Who the user is, what they prefer and where the work stopped. `agentctx` exports its public names."""
