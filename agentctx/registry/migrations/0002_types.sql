CREATE TABLE type_files (
    worktree BLOB NOT NULL,
    path BLOB NOT NULL,
    reader TEXT NOT NULL,
    signature TEXT NOT NULL,
    digest TEXT NOT NULL,
    types TEXT NOT NULL,
    problem TEXT,
    PRIMARY KEY (worktree, path)
);
