"""One quick, offline look at a project, its store and the memory."""
