"""One self-contained page of what the agents have learned, and what their runs cost."""
