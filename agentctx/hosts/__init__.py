"""Agent hosts: installing agentctx in them, and the hooks that they call."""
