"""A project's working state, shared by its agents and worktrees. `agentctx` exports its public names."""
