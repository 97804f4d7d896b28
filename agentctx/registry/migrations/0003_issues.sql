CREATE TABLE issue_sources (
    repo TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    cursor TEXT,
    refreshed_at TEXT NOT NULL
);
CREATE TABLE issues (
    repo TEXT NOT NULL,
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    state TEXT NOT NULL,
    labels TEXT NOT NULL,
    url TEXT NOT NULL,
    is_pull_request INTEGER NOT NULL,
    updated_at TEXT NOT NULL,
    PRIMARY KEY (repo, number)
);
