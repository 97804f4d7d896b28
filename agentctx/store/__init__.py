"""Opening a store, and putting its features together. Its public names are exported by `agentctx`."""
