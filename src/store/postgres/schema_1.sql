-- Times are microseconds since the Unix epoch.

-- Its only row.
CREATE TABLE store (
    version BIGINT NOT NULL,
    -- How many partitions correlators keep here; 0 for the state of one whole service.
    partitions BIGINT,
    -- Its row lock makes the outbox's positions follow the order of commits, without gaps.
    last_position BIGINT NOT NULL
);
INSERT INTO store VALUES (0, NULL, 0);

-- A row for each part of the state, and part -1 for the right to deliver alerts. Whoever takes a
-- part over raises its epoch, and every write names the epoch that it expects.
CREATE TABLE parts (
    part BIGINT PRIMARY KEY,
    epoch BIGINT NOT NULL DEFAULT 0,
    -- Tells a writer that lost its connection whether its last commit was made.
    commits BIGINT NOT NULL DEFAULT 0,
    positions JSONB NOT NULL DEFAULT '{}',
    checkpoint BYTEA
);

-- Engine state, as the segments of a journal for each part.
CREATE TABLE segments (
    part BIGINT,
    number BIGINT,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (part, number)
);
ALTER TABLE segments ALTER bytes SET STORAGE EXTERNAL;

-- What a part's owner shows the other replicas.
CREATE TABLE views (
    part BIGINT PRIMARY KEY,
    mark BIGINT,
    watermark BIGINT,
    windows BYTEA,
    activity BYTEA
);
ALTER TABLE views ALTER windows SET STORAGE EXTERNAL, ALTER activity SET STORAGE EXTERNAL;

-- The outbox. An incident's latest alert stays for as long as the incident does.
CREATE TABLE alerts (
    position BIGINT PRIMARY KEY,
    incident TEXT COLLATE "C" NOT NULL,
    is_latest BOOLEAN NOT NULL,
    committed_at BIGINT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX earlier_alerts ON alerts (position) WHERE NOT is_latest;

CREATE TABLE incidents (
    id TEXT COLLATE "C" PRIMARY KEY,
    position BIGINT NOT NULL,
    committed_at BIGINT NOT NULL,
    project TEXT NOT NULL,
    cluster TEXT NOT NULL,
    namespaces TEXT NOT NULL, -- a JSON array
    cause TEXT NOT NULL,
    severity TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    fired_at BIGINT NOT NULL,
    resolved_at BIGINT
);
CREATE INDEX incidents_by_firing ON incidents (fired_at, id);
CREATE INDEX resolved_incidents ON incidents (committed_at) WHERE resolved_at IS NOT NULL;

CREATE TABLE sinks (
    name TEXT PRIMARY KEY,
    is_attached BOOLEAN NOT NULL,
    -- The end of the outbox when it was new. Up to there it reads only the open incidents.
    joined_after BIGINT NOT NULL,
    cursor BIGINT NOT NULL,
    -- A digest. It tells a writer that lost its connection whether its last plan was saved.
    last_plan BIGINT
);

CREATE TABLE notes (
    sink TEXT,
    key TEXT,
    json TEXT NOT NULL,
    PRIMARY KEY (sink, key)
);

-- Each sink's queue. A message with a refusal is parked.
CREATE TABLE messages (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sink TEXT NOT NULL,
    key TEXT NOT NULL,
    thread TEXT NOT NULL,
    since BIGINT NOT NULL,
    parked_at BIGINT,
    refusal TEXT,
    body TEXT NOT NULL
);
CREATE INDEX queued_messages ON messages (sink, id) WHERE refusal IS NULL;
CREATE INDEX parked_messages ON messages (sink, thread) WHERE refusal IS NOT NULL;
