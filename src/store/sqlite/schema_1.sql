-- Times are microseconds since the Unix epoch.

-- Engine state, as the segments of a journal.
CREATE TABLE segments (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
CREATE TABLE positions (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE checkpoint (id INTEGER PRIMARY KEY CHECK (id = 1), bytes BLOB NOT NULL) STRICT;

-- The outbox. An incident's latest alert stays for as long as the incident does.
CREATE TABLE alerts (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    incident TEXT NOT NULL,
    is_latest INTEGER NOT NULL,
    committed_at INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX earlier_alerts ON alerts (position) WHERE NOT is_latest;

CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    position INTEGER NOT NULL,
    committed_at INTEGER NOT NULL,
    project TEXT NOT NULL,
    cluster TEXT NOT NULL,
    namespaces TEXT NOT NULL, -- a JSON array
    cause TEXT NOT NULL,
    severity TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    fired_at INTEGER NOT NULL,
    resolved_at INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX incidents_by_firing ON incidents (fired_at, id);
CREATE INDEX resolved_incidents ON incidents (committed_at) WHERE resolved_at IS NOT NULL;

CREATE TABLE sinks (
    name TEXT PRIMARY KEY,
    is_attached INTEGER NOT NULL,
    -- The end of the outbox when it was new. Up to there it reads only the open incidents.
    joined_after INTEGER NOT NULL,
    cursor INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE notes (
    sink TEXT NOT NULL,
    key TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (sink, key)
) STRICT;

-- Each sink's queue. A message with a refusal is parked.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sink TEXT NOT NULL,
    key TEXT NOT NULL,
    thread TEXT NOT NULL,
    since INTEGER NOT NULL,
    parked_at INTEGER,
    refusal TEXT,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX queued_messages ON messages (sink, id) WHERE refusal IS NULL;
CREATE INDEX parked_messages ON messages (sink, thread) WHERE refusal IS NOT NULL;
