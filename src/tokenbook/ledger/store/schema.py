"""The ledger's tables, as a list of migrations. The schema version is the number of them applied."""

import sqlite3
from collections.abc import Callable, Sequence
from functools import partial

Migration = Callable[[sqlite3.Connection], None]

APPLICATION_ID = int.from_bytes(b"tkbk")

# Released, so this text never changes: a change to the tables is a new migration.
_FIRST_TABLES = """
CREATE TABLE bands (above INTEGER PRIMARY KEY);

CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    machine TEXT NOT NULL, -- '' is this one.
    path BLOB NOT NULL,    -- Paths need not be valid Unicode.
    root BLOB NOT NULL,
    found TEXT NOT NULL,   -- usual, custom, imported or given
    fingerprint TEXT NOT NULL DEFAULT '',
    rejected TEXT,         -- JSON: counts by reason
    UNIQUE (path, source, machine)
);
CREATE TABLE cursors (file INTEGER PRIMARY KEY, cursor BLOB NOT NULL);

CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, -- A segment's records never change, so its id names them.
    file INTEGER NOT NULL,
    part TEXT NOT NULL,
    parser INTEGER NOT NULL,
    retired INTEGER NOT NULL,
    damaged INTEGER NOT NULL DEFAULT 0,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    events INTEGER NOT NULL,
    tool_calls INTEGER NOT NULL,
    messages INTEGER NOT NULL,
    quotas INTEGER NOT NULL,
    shares TEXT -- JSON: which segments hold its records too. NULL if none does.
);
CREATE INDEX segments_by_file ON segments (file, retired, last);
CREATE TABLE contents (segment INTEGER PRIMARY KEY, sightings BLOB NOT NULL, activity BLOB NOT NULL);

CREATE TABLE keys (key INTEGER PRIMARY KEY, segment INTEGER NOT NULL);
CREATE TABLE repeated_keys (key INTEGER, segment INTEGER, PRIMARY KEY (key, segment)) WITHOUT ROWID;
CREATE TABLE overlaps (segment INTEGER, other INTEGER, PRIMARY KEY (segment, other)) WITHOUT ROWID;

CREATE TABLE rollup (
    segment INTEGER NOT NULL, source TEXT NOT NULL, machine TEXT NOT NULL, quarter INTEGER NOT NULL,
    session TEXT NOT NULL, directory TEXT NOT NULL, branch TEXT NOT NULL, subagent TEXT NOT NULL,
    model TEXT NOT NULL, provider TEXT NOT NULL, tier TEXT NOT NULL, logged INTEGER NOT NULL,
    band INTEGER NOT NULL, prompt INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
    events INTEGER NOT NULL, input INTEGER NOT NULL, cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL, output INTEGER NOT NULL, reasoning INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    dollars INTEGER NOT NULL, picodollars INTEGER NOT NULL -- One column would overflow at $9 million.
);
CREATE INDEX rollup_by_segment ON rollup (segment);
CREATE INDEX rollup_by_quarter ON rollup (quarter);

-- Here a day is named by the first of its 96 quarter hours.
CREATE TABLE day_sums (
    quarter INTEGER, source TEXT, machine TEXT, model TEXT, provider TEXT, tier TEXT, logged INTEGER,
    band INTEGER, prompt INTEGER, first INTEGER, last INTEGER, events INTEGER, input INTEGER,
    cache_read INTEGER, cache_write INTEGER, output INTEGER, reasoning INTEGER, cache_write_1h INTEGER,
    dollars INTEGER, picodollars INTEGER,
    PRIMARY KEY (quarter, source, machine, model, provider, tier, logged, band)
) WITHOUT ROWID;
CREATE TABLE stale_days (quarter INTEGER PRIMARY KEY);
CREATE TRIGGER sum_added AFTER INSERT ON rollup
    BEGIN INSERT OR IGNORE INTO stale_days VALUES (new.quarter / 96 * 96); END;
CREATE TRIGGER sum_changed AFTER UPDATE ON rollup
    BEGIN INSERT OR IGNORE INTO stale_days VALUES (old.quarter / 96 * 96); END;
CREATE TRIGGER sum_removed AFTER DELETE ON rollup
    BEGIN INSERT OR IGNORE INTO stale_days VALUES (old.quarter / 96 * 96); END;

CREATE TABLE tool_sums (
    tool TEXT, source TEXT, machine TEXT, directory TEXT, segment INTEGER, session TEXT, branch TEXT,
    subagent TEXT, model TEXT, first INTEGER, calls INTEGER NOT NULL, errors INTEGER NOT NULL,
    unknown INTEGER NOT NULL, timed INTEGER NOT NULL, milliseconds INTEGER NOT NULL, longest INTEGER NOT NULL,
    PRIMARY KEY (tool, source, machine, directory, segment, session, branch, subagent, model, first)
) WITHOUT ROWID;
CREATE INDEX tool_sums_by_segment ON tool_sums (segment);
-- The segments whose tool calls have been summed, as they were then. A family is named by one of them.
CREATE TABLE tool_families (segment INTEGER PRIMARY KEY, family INTEGER NOT NULL, retired INTEGER NOT NULL);
CREATE INDEX tool_families_by_family ON tool_families (family);

CREATE TABLE directories (
    machine TEXT,
    directory TEXT,
    root TEXT,                       -- Its repository's folder, as last seen on disk.
    remote TEXT,
    logged_remote TEXT NOT NULL,
    logged_branch INTEGER NOT NULL,  -- Whether a log showed it to be in a repository.
    PRIMARY KEY (machine, directory)
) WITHOUT ROWID;

CREATE TABLE self (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE bundles ( -- The newest that was imported from each ledger of another machine.
    machine TEXT,
    ledger TEXT,
    exported INTEGER NOT NULL,
    imported INTEGER NOT NULL,
    removed INTEGER NOT NULL, -- Kept after `machine remove`, so that a sync does not bring it back.
    PRIMARY KEY (machine, ledger)
) WITHOUT ROWID;
CREATE TABLE sent ( -- The segments that each team database has been sent.
    target TEXT NOT NULL,
    segment INTEGER NOT NULL,
    stamp TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    log TEXT NOT NULL,
    parser INTEGER NOT NULL,
    keys BLOB NOT NULL,
    UNIQUE (target, segment)
);

CREATE TABLE import (        -- At most one row, about the ledger of llm-usage.
    stamp TEXT NOT NULL,
    refusal TEXT,            -- Why it was skipped, if it was.
    matched_through INTEGER  -- The last segment that its events have been matched with.
);

PRAGMA application_id = 1953194603
"""


_SECOND_TABLES = """
ALTER TABLE rollup ADD web_searches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rollup ADD pr TEXT NOT NULL DEFAULT '';
ALTER TABLE rollup ADD account TEXT NOT NULL DEFAULT 'default';

ALTER TABLE files ADD account TEXT NOT NULL DEFAULT 'default';
-- Its row of `folders`. Empty if it has none, and NULL until that has been looked into.
ALTER TABLE files ADD place BLOB;
-- Whether it is another machine's log that is gone there.
ALTER TABLE files ADD departed INTEGER NOT NULL DEFAULT 0;
UPDATE files SET place = x'' WHERE found IN ('custom', 'given');
CREATE INDEX files_without_place ON files (source) WHERE place IS NULL;
CREATE TABLE folders (
    source TEXT, place BLOB, name TEXT NOT NULL, account TEXT NOT NULL, deep INTEGER NOT NULL,
    PRIMARY KEY (source, place)
) WITHOUT ROWID;

ALTER TABLE day_sums RENAME TO first_day_sums;
CREATE TABLE day_sums (
    quarter INTEGER, source TEXT, machine TEXT, model TEXT, provider TEXT, tier TEXT, logged INTEGER,
    band INTEGER, prompt INTEGER, first INTEGER, last INTEGER, events INTEGER, input INTEGER,
    cache_read INTEGER, cache_write INTEGER, output INTEGER, reasoning INTEGER, cache_write_1h INTEGER,
    dollars INTEGER, picodollars INTEGER, web_searches INTEGER, account TEXT,
    PRIMARY KEY (quarter, source, machine, account, model, provider, tier, logged, band)
) WITHOUT ROWID;
INSERT INTO day_sums SELECT *, 0, 'default' FROM first_day_sums;
DROP TABLE first_day_sums;

-- A folder can hold one repository and later another. A session keeps the one that it had.
CREATE TABLE session_remotes (
    machine TEXT, directory TEXT, session TEXT, remote TEXT NOT NULL,
    PRIMARY KEY (machine, directory, session)
) WITHOUT ROWID;
INSERT INTO session_remotes SELECT DISTINCT machine, directory, session, remote
    FROM rollup JOIN directories USING (machine, directory) WHERE remote != '';
INSERT INTO self SELECT 'passwords in remotes', '' WHERE EXISTS (
    SELECT 1 FROM directories WHERE coalesce(remote, '') || logged_remote GLOB '*[@:=]*'
);

CREATE TABLE statements ( -- The closed ones. Nothing else in the ledger changes them.
    client TEXT, month TEXT, closed INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (client, month)
);

DELETE FROM tool_families;
DROP TABLE tool_sums;
CREATE TABLE tool_sums (
    tool TEXT, source TEXT, machine TEXT, account TEXT, directory TEXT, segment INTEGER, session TEXT,
    branch TEXT, pr TEXT, subagent TEXT, model TEXT, first INTEGER, calls INTEGER NOT NULL,
    errors INTEGER NOT NULL, unknown INTEGER NOT NULL, timed INTEGER NOT NULL, milliseconds INTEGER NOT NULL,
    longest INTEGER NOT NULL,
    PRIMARY KEY (
        tool, source, machine, account, directory, segment, session, branch, pr, subagent, model, first
    )
) WITHOUT ROWID;
CREATE INDEX tool_sums_by_segment ON tool_sums (segment);

UPDATE files SET rejected = (SELECT json_group_object(key, json_array(value, 0, 0)) FROM json_each(rejected))
    WHERE json_valid(rejected);
"""


def _run(script: str, db: sqlite3.Connection) -> None:
    for statement in script.split(";\n"):  # `executescript` would commit the transaction.
        db.execute(statement)


MIGRATIONS: Sequence[Migration] = (partial(_run, _FIRST_TABLES), partial(_run, _SECOND_TABLES))
