"""The ledger of notes. Its public names are exported by `agentctx`."""
