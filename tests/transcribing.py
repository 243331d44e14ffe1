"""Transcripts as Claude Code and Codex write them."""

import json
import uuid
from datetime import UTC, datetime, timedelta

WEEK = timedelta(days=7)


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def claude_turn(path, prompt, ago=timedelta()):
    shared = {"sessionId": path.stem, "timestamp": (datetime.now(UTC) - ago).isoformat()}
    records = [
        {"type": role, "uuid": uuid.uuid4().hex, "message": {"role": role, "content": text}}
        for role, text in (("user", prompt), ("assistant", "Done."))
    ]
    return append(path, *(record | shared for record in records))


def codex_turn(path, prompt, ago=timedelta()):
    time = (datetime.now(UTC) - ago).isoformat()
    if not path.exists():
        append(path, {"timestamp": time, "type": "session_meta", "payload": {"id": path.stem}})
    payload = {"type": "user_message", "message": prompt}
    return append(path, {"timestamp": time, "type": "event_msg", "payload": payload})


def pending(world, chat):
    messages = world.ghost.messages(chat)
    return [m.content for m in messages if m.role == "user" and m.position is not None]


def idle_tick(world):
    return world.tick(datetime.now(UTC) + timedelta(hours=1))
