CREATE TABLE usage (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT,
    role TEXT,
    sprint TEXT,
    dispatch TEXT,
    source TEXT NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_creation_tokens INTEGER,
    branch TEXT,
    created_at TEXT NOT NULL
);
CREATE INDEX usage_by_run ON usage (run, dispatch);
