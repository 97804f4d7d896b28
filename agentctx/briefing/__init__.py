"""What matters for a task, from every part at once. `agentctx` exports its public names."""
