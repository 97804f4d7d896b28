CREATE TABLE artifacts (
    worktree TEXT NOT NULL,
    path TEXT NOT NULL,
    run TEXT,
    kind TEXT NOT NULL,
    expected TEXT,
    is_tracked INTEGER NOT NULL,
    writers TEXT NOT NULL,
    PRIMARY KEY (worktree, path)
);
CREATE TABLE held_rows (
    holding TEXT NOT NULL,
    source TEXT NOT NULL,
    row_id INTEGER NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (holding, source, row_id)
);
