"""The format of .state/ghost.db. Append a migration to change it; never edit a released one."""

_FIRST = """
CREATE TABLE settings (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL DEFAULT '',
    interface TEXT NOT NULL,           -- 'record', or the format that it was read from
    source TEXT,                       -- the file that it was read from
    private INTEGER NOT NULL DEFAULT 0,
    last_time REAL NOT NULL,           -- when its latest message was said
    last_position INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX chats_by_position ON chats (last_position);
CREATE INDEX private_chats ON chats (id) WHERE private;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    id TEXT NOT NULL,
    role TEXT NOT NULL,
    name TEXT,
    content TEXT NOT NULL,
    time REAL NOT NULL,
    -- NULL while archived. A message that becomes pending takes the next number of one counter
    -- for the workspace (settings.position), and agents' marks count in these numbers.
    position INTEGER,
    pending_since REAL,                -- when it took its position, by the system clock
    UNIQUE (chat, id)
);
CREATE INDEX messages_by_position ON messages (chat, position);

-- Digests of forgotten messages, so that reading their file again leaves them out.
CREATE TABLE forgotten (digest BLOB PRIMARY KEY) WITHOUT ROWID;
"""

MIGRATIONS = [_FIRST]
