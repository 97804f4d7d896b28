"""The learning recorder: from checkpoints to approved changes. `agentctx` exports its public names."""
