"""Time and peak memory of importing a ChatGPT export: python bench/import_export.py [MB ...]

The export is made up, in the shape of a real one: one line of JSON in a ZIP, with forks, tool
calls, page quotes, code, non-Latin text and a few very long chats.
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from pathlib import Path
from typing import Any

COMMON = "the a of to and in is for with that it you we on token key password: 窯 café 🙂"


def sentences(rng: random.Random) -> list[str]:
    rare = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(3, 10))) for _ in range(5000)]
    common = COMMON.split()
    words = common[:14] * 300 + common[14:] * 3 + rare
    prose = [" ".join(rng.choices(words, k=rng.randint(6, 20))) + "." for _ in range(20_000)]
    return prose + [f'\n```python\n{word} = load("{word}")\n```\n' for word in rare[:1000]]


def conversation(rng: random.Random, pool: list[str], start: float) -> dict[str, Any]:
    mapping: dict[str, Any] = {"root": {"id": "root", "message": None, "parent": None}}

    def add(parent: str, role: str, size: int, recipient: str = "all") -> str:
        id = str(uuid.UUID(int=rng.getrandbits(128)))
        message = {
            "id": id,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": start + 20 * len(mapping),
            "update_time": None,
            "content": {"content_type": "text", "parts": [" ".join(rng.choices(pool, k=size))]},
            "status": "finished_successfully",
            "end_turn": True,
            "weight": 1.0,
            "metadata": {"model_slug": "gpt-4o", "request_id": id, "parent_id": parent},
            "recipient": recipient,
        }
        mapping[id] = {"id": id, "message": message, "parent": parent, "children": []}
        mapping[parent].setdefault("children", []).append(id)
        return id

    last = add("root", "system", 0)
    for _ in range(min(int(rng.paretovariate(1.2) * 2), 1500)):
        last = add(last, "user", rng.randint(1, 5))
        if rng.random() < 0.2:
            last = add(add(last, "assistant", 1, "browser"), "tool", 80)
        if rng.random() < 0.1:
            add(last, "assistant", 20)  # regenerated
        last = add(last, "assistant", rng.randint(5, 40))
    title = rng.choice(pool)[:40]
    return {
        "title": title,
        "create_time": start,
        "mapping": mapping,
        "current_node": last,
        "id": last,
    }


def generate(path: Path, size: int) -> None:
    rng = random.Random(0)
    pool = sentences(rng)
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        written = 0
        while written < size:
            text = json.dumps(conversation(rng, pool, 1.7e9 + written / size * 6e7))
            written += file.write(f"{', ' if written else '['}{text}".encode())
        file.write(b"]")


def measure(*arguments: str) -> str:
    """In a process of its own, so that the peak is that of the work alone."""
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("The import failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.monotonic() - start:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB at the peak"


def main() -> None:
    for megabytes in map(int, sys.argv[1:] or ["50"]):
        with tempfile.TemporaryDirectory() as folder:
            export, config = Path(folder, "export.zip"), Path(folder, "config.toml")
            config.write_text('workspace = "workspace"\n')
            generate(export, megabytes * 10**6)
            result = measure(
                "-m",
                "ghost",
                "import",
                str(export),
                "--config",
                str(config),
                "--workspace",
                f"{folder}/workspace",
            )
            print(f"{megabytes} MB: {result}", flush=True)


if __name__ == "__main__":
    main()
