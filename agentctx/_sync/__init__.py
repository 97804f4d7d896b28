"""The one sync engine. A feature hands it a `Replica`: its merge, its guards and its way to move."""
