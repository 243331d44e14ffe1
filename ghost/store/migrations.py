"""The format of .state/ghost.db. Append a migration to change it; never edit a released one."""

_FIRST = """
CREATE TABLE settings (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL DEFAULT '',
    interface TEXT NOT NULL,           -- 'record', or the format that it was read from
    source TEXT,                       -- the file that it was read from
    origin TEXT UNIQUE,                -- its strand, if its file gave it no id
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

-- The latest vote on each scored reply.
CREATE TABLE votes (
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    score INTEGER NOT NULL,
    time REAL NOT NULL,                -- when it was cast, which may be long before it arrived
    surface TEXT NOT NULL,
    reviewed INTEGER,                  -- the score that its latest review saw; another is news
    PRIMARY KEY (chat, message),
    FOREIGN KEY (chat, message) REFERENCES messages (chat, id) ON DELETE CASCADE
) WITHOUT ROWID;

-- The ids of incoming messages that were scores, so that one sent again is known.
CREATE TABLE ballots (
    chat TEXT NOT NULL,
    id TEXT NOT NULL,
    message TEXT NOT NULL,             -- the reply that it scored
    PRIMARY KEY (chat, id),
    FOREIGN KEY (chat, message) REFERENCES messages (chat, id) ON DELETE CASCADE
) WITHOUT ROWID;

-- Digests of forgotten messages, so that reading their file again leaves them out.
CREATE TABLE forgotten (digest BLOB PRIMARY KEY) WITHOUT ROWID;

-- How conversations without ids are known again (see ghost/chats/strands.py). Digests only.
CREATE TABLE strands (digests BLOB NOT NULL UNIQUE, origin TEXT NOT NULL, place BLOB NOT NULL);
CREATE INDEX strands_by_place ON strands (place);

-- Each watched transcript, and its size and time when it was last read.
CREATE TABLE transcripts (path BLOB PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    status TEXT NOT NULL,              -- queued, running, done, failed, held, undone
    trigger TEXT NOT NULL,             -- idle, cron, after, spawn, manual, chat
    parent TEXT,
    root TEXT NOT NULL,                -- the first run of its family
    depth INTEGER NOT NULL,
    chat TEXT,
    args TEXT NOT NULL,                -- JSON
    span TEXT,                         -- JSON: the [seq, start, end] of each message that it read
    claim TEXT,                        -- while running: a file in .state/claims, kept locked
    attempts INTEGER NOT NULL DEFAULT 0,
    outages INTEGER NOT NULL DEFAULT 0,    -- provider faults in a row
    conflicts INTEGER NOT NULL DEFAULT 0,
    not_before REAL,
    error TEXT,
    stopped_by TEXT,                   -- the limit that stopped it, or 'provider'
    tokens_in INTEGER NOT NULL DEFAULT 0,
    tokens_out INTEGER NOT NULL DEFAULT 0,
    result TEXT,                       -- JSON
    files TEXT NOT NULL DEFAULT '[]',  -- JSON
    held TEXT,                         -- JSON: the change set, while it waits for review
    created REAL NOT NULL,
    started REAL,
    ended REAL
);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_chat ON runs (chat, agent, status);
CREATE INDEX runs_by_root ON runs (root);
CREATE INDEX runs_by_agent ON runs (agent);

CREATE TABLE steps (
    seq INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    kind TEXT NOT NULL,                -- start, model, tool, print, error
    time REAL NOT NULL,
    data TEXT NOT NULL                 -- JSON
);
CREATE INDEX steps_by_run ON steps (run);
CREATE INDEX steps_by_time ON steps (time);

-- Runs that were under way when text was forgotten. They may hold it still, so until they start
-- again, neither their steps nor their errors are stored (see ghost/runs/forget/plan.py).
CREATE TABLE outdated (run TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TRIGGER outdated_steps BEFORE INSERT ON steps WHEN NEW.run IN outdated BEGIN
    SELECT RAISE(IGNORE) WHERE NEW.kind != 'start';
    DELETE FROM outdated WHERE run = NEW.run;
END;
CREATE TRIGGER outdated_errors AFTER UPDATE OF error ON runs
WHEN OLD.status = 'running' AND NEW.error IS NOT NULL AND NEW.id IN outdated BEGIN
    UPDATE runs SET error = 'It failed while text was being forgotten.' WHERE id = NEW.id;
END;

-- Undo data: each file's text before and after a run. NULL means that there was no file.
CREATE TABLE edits (
    run TEXT NOT NULL,
    path TEXT NOT NULL,
    before TEXT,
    after TEXT,
    frame TEXT,                        -- of a new file: what stays if others have added to it
    PRIMARY KEY (run, path)
);
CREATE INDEX edits_by_path ON edits (path);

-- The files of the commit under way. Empty between commits, unless one was cut short.
CREATE TABLE intents (
    path TEXT PRIMARY KEY,
    temporary TEXT,                    -- holds the new text; NULL deletes the file
    before TEXT,
    committed INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    path TEXT NOT NULL,
    text TEXT NOT NULL,                -- as it stands in the file; empty for a removal
    replaced TEXT NOT NULL,            -- JSON: the texts that it took the place of
    said REAL                          -- the time of its latest receipt
);
CREATE INDEX facts_by_path ON facts (path);
CREATE INDEX facts_by_run ON facts (run);

CREATE TABLE receipts (
    fact INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE,
    quote TEXT NOT NULL,               -- empty for a range of messages
    by TEXT NOT NULL,
    time TEXT NOT NULL,
    chat TEXT,
    message TEXT,
    last_message TEXT,
    url TEXT
);
CREATE INDEX receipts_by_fact ON receipts (fact);
CREATE INDEX receipts_by_chat ON receipts (chat);

-- The files that Ghost put in .web-cache/: a row for each address that led to one.
CREATE TABLE pages (
    path TEXT NOT NULL,
    requested TEXT NOT NULL,           -- normalised, as `url` is
    url TEXT NOT NULL,                 -- after redirects
    run TEXT NOT NULL,                 -- that fetched it
    chat TEXT,                         -- set if it belongs to a chat, and not to the run's family
    digest TEXT NOT NULL,              -- of the file as it was written
    fetched REAL NOT NULL,
    PRIMARY KEY (path, requested)
);
CREATE INDEX pages_by_address ON pages (requested);
CREATE INDEX pages_by_run ON pages (run);
CREATE INDEX pages_by_chat ON pages (chat);

CREATE TABLE agent_state (
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (agent, key)
) WITHOUT ROWID;

-- Each idle agent of the crontab: the position it counts from, and how far it has looked.
CREATE TABLE watches (agent TEXT PRIMARY KEY, since INTEGER NOT NULL, seen INTEGER NOT NULL);
INSERT INTO watches VALUES ('chat-reflection', 0, 0);

CREATE TABLE marks (
    agent TEXT NOT NULL,
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    position INTEGER NOT NULL DEFAULT 0,    -- covered up to this position...
    seq INTEGER NOT NULL DEFAULT 0,         -- ...and, by runs on request, up to this seq
    split_seq INTEGER NOT NULL DEFAULT 0,   -- a long message that is partly covered...
    split_at INTEGER NOT NULL DEFAULT 0,    -- ...up to this character
    since INTEGER NOT NULL DEFAULT 0,       -- scheduled runs start past this position
    pending REAL,                           -- when its oldest uncovered message was said
    PRIMARY KEY (chat, agent)
) WITHOUT ROWID;
CREATE INDEX pending_marks ON marks (agent, pending) WHERE pending IS NOT NULL;

-- What each review run covers. It stays however the run ends, so that nothing is reviewed twice.
CREATE TABLE reviews (
    run TEXT PRIMARY KEY,
    chat TEXT REFERENCES chats ON DELETE CASCADE,
    position INTEGER NOT NULL,         -- of the chat's last message; 0 if a run is reviewed
    subject TEXT UNIQUE                -- the run that is reviewed
) WITHOUT ROWID;
CREATE INDEX reviews_by_chat ON reviews (chat, position);

-- Each cron entry, and the time up to which its fires are accounted for.
CREATE TABLE fires (entry TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE usage (
    day TEXT PRIMARY KEY,              -- in the user's zone
    tokens_in INTEGER NOT NULL,
    tokens_out INTEGER NOT NULL,
    metered INTEGER NOT NULL           -- how many of both count toward daily_tokens
) WITHOUT ROWID;

-- Tokens set aside for the model call that a run is making.
CREATE TABLE reservations (
    run TEXT PRIMARY KEY,
    tokens INTEGER NOT NULL,
    until REAL NOT NULL
) WITHOUT ROWID;
"""

_CHANNELS = """
-- Where each person on a channel is. A person is 'SURFACE-SENDER', which starts their chats' ids.
CREATE TABLE places (person TEXT PRIMARY KEY, place TEXT NOT NULL) WITHOUT ROWID;

-- What they sent. A row stays without its text once it is handled, so that a repeat is known.
CREATE TABLE inbox (
    seq INTEGER PRIMARY KEY,
    person TEXT NOT NULL,
    id TEXT NOT NULL,
    time REAL NOT NULL,                -- when it was sent
    kind TEXT NOT NULL,                -- text, edit, or notice: the text is then Ghost's answer
    text TEXT,                         -- NULL once it is handled
    target TEXT,                       -- the service's id of the message it answers or edits
    name TEXT,
    place TEXT,                        -- JSON: where the person was; set as handling begins
    UNIQUE (person, id)
);
CREATE INDEX unhandled ON inbox (person) WHERE text IS NOT NULL;
CREATE INDEX inbox_by_time ON inbox (person, time);

-- Each part of a reply or notice, and each reaction. A reply's text stays in `messages` alone.
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    chat TEXT,
    message TEXT,                      -- the reply, or the one that a reaction's score is for
    start INTEGER,                     -- this part of it, in characters
    stop INTEGER,
    text TEXT,                         -- Ghost's own words, after that part; NULL once it is done
    reaction TEXT,                     -- the service's id of the message to react to
    state TEXT NOT NULL DEFAULT 'waiting',  -- sending, parked until they write again, or done
    doubted INTEGER NOT NULL DEFAULT 0,     -- an earlier try may have arrived
    tries INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0,
    remote TEXT,                       -- the service's id for it
    created REAL NOT NULL
);
CREATE INDEX unsent ON outbox (person) WHERE state != 'done';
CREATE INDEX outbox_by_message ON outbox (chat, message);
CREATE INDEX outbox_by_remote ON outbox (remote);
"""

_PIECES = """
-- What versions of a file share. `before` and `after` in `edits` hold a text, or else a BLOB that
-- lists its pieces (see ghost/runs/edits.py).
CREATE TABLE pieces (digest TEXT PRIMARY KEY, text TEXT NOT NULL);

CREATE INDEX corrections ON facts (path) WHERE replaced != '[]';
"""

_STATEMENTS = """
-- Turning facts into statements needs Markdown, so memory/upgrade.py does it, and drops these two.
ALTER TABLE facts RENAME TO old_facts;
ALTER TABLE receipts RENAME TO old_receipts;

CREATE TABLE statements (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,                -- where it stands, or last stood
    block TEXT,                        -- the block id on its line
    ended INTEGER NOT NULL,
    revision INTEGER NOT NULL          -- settings.statements_revision at its last change
);
CREATE INDEX statements_by_path ON statements (path, ended);
CREATE INDEX statements_by_block ON statements (block);
CREATE INDEX statements_by_revision ON statements (revision);

-- What happened to each statement. The kinds are explained in ghost/store/statements.py.
CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    statement INTEGER NOT NULL REFERENCES statements ON DELETE CASCADE,
    kind TEXT NOT NULL,
    time REAL NOT NULL,
    text TEXT NOT NULL,
    run TEXT,
    successor TEXT                     -- the id of the statement that took its place
);
CREATE INDEX events_by_statement ON events (statement);
CREATE INDEX events_by_run ON events (run);
CREATE INDEX events_by_successor ON events (successor) WHERE successor IS NOT NULL;

CREATE TABLE receipts (
    event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    quote TEXT NOT NULL,               -- empty for a range of messages, or a caller's own word
    by TEXT NOT NULL,
    time TEXT NOT NULL,
    chat TEXT,
    message TEXT,
    last_message TEXT,
    url TEXT,
    place TEXT                         -- the page, section or time in what `url` names
);
CREATE INDEX receipts_by_event ON receipts (event);
CREATE INDEX receipts_of_chat ON receipts (chat);

-- Each note that a run has renamed or merged, until that run is undone.
CREATE TABLE moves (
    seq INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    old TEXT NOT NULL,
    new TEXT NOT NULL,
    statements TEXT NOT NULL,          -- JSON: the ids that a merge took along; null for a rename
    edits TEXT NOT NULL                -- JSON: the runs whose undo data went along
);

-- JSON: what the run was allowed, which bounds its children too. NULL means everything.
ALTER TABLE runs ADD COLUMN grants TEXT;

-- What agents have told the operator with `notify`, until it is dismissed.
CREATE TABLE notices (
    seq INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    time REAL NOT NULL,
    text TEXT NOT NULL
);

-- Each file as a `changed` entry of the crontab last saw it (see ghost/store/seen_files.py).
CREATE TABLE seen_files (
    entry TEXT NOT NULL,
    file TEXT NOT NULL,
    stamp TEXT NOT NULL,
    waiting REAL,
    digest TEXT,
    PRIMARY KEY (entry, file)
) WITHOUT ROWID;

-- The messages of the lists that programs send. Digests only: see ghost/store/message_tree.py.
CREATE TABLE message_tree (
    number INTEGER PRIMARY KEY,
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    parent INTEGER,
    role TEXT NOT NULL,
    digest BLOB NOT NULL,
    served INTEGER NOT NULL,
    time REAL NOT NULL,
    streamed_under BLOB
);
CREATE INDEX message_tree_by_chat ON message_tree (chat);
CREATE INDEX message_tree_by_digest ON message_tree (digest);

-- The Telegram bots that the workspace has talked through. Their messages' ids are 'BOT-NUMBER'.
CREATE TABLE telegram_bots (id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT OR IGNORE INTO telegram_bots SELECT substr(id, 1, instr(id, '-') - 1) FROM (
    SELECT id FROM inbox WHERE person GLOB 'telegram-*'
    UNION ALL
    SELECT id FROM messages WHERE chat IN (SELECT id FROM chats WHERE interface = 'telegram')
) WHERE id GLOB '[0-9]*-[0-9]*';

-- In US dollars, for the calls whose price is known.
ALTER TABLE runs ADD COLUMN cost REAL;
ALTER TABLE usage ADD COLUMN cost REAL NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN metered_cost REAL NOT NULL DEFAULT 0;
ALTER TABLE reservations ADD COLUMN cost REAL NOT NULL DEFAULT 0;
"""

_CALLS = """
-- How many calls that change something outside it has made, over all its attempts.
ALTER TABLE runs ADD COLUMN calls_sent INTEGER NOT NULL DEFAULT 0;
-- Whether a score that the review saw has been cleared since.
ALTER TABLE reviews ADD COLUMN cleared INTEGER NOT NULL DEFAULT 0;
"""

MIGRATIONS = [_FIRST, _CHANNELS, _PIECES, _STATEMENTS, _CALLS]
