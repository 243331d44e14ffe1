import json
import os
import zipfile

import pytest
from exported import chatgpt

from ghost.base.errors import InputError
from ghost.chats import files
from ghost.chats.files import zstd

TALK = "User: Hi\nAssistant: Hello"
PROMPT = {
    "type": "user",
    "sessionId": "s",
    "uuid": "1",
    "message": {"role": "user", "content": "Hi"},
}
FILES = {
    "export/conversations-000.json": json.dumps([chatgpt("a")]),
    "export/conversations-001.json": json.dumps([chatgpt("b")]),
    "export/message_feedback.json": '[{"content": "{}"}]',
    "export/users.json": '[{"name": "Ines", "role": "owner"}]',
    "export/file-AbCdEfGhIjKlMnOpQr-play.txt": TALK,
    "export/chat.html": "<html>",
    "code/s.jsonl": json.dumps(PROMPT),
    "code/agent-1.jsonl": json.dumps(PROMPT | {"uuid": "2", "isSidechain": True}),
    "code/s/tool-results/1.txt": TALK,
    "bad.jsonl": '{"role": "user", "content": "a"}\n{oops\n',
    "README.md": f"An example.\nIt shows labels.\nTry it.\n{TALK}",
    "tsconfig.json": "{ // comment\n}",
    ".hidden/talk.txt": TALK,
}


def pack(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_or_zip_gives_its_chats_and_counts_the_rest(store, tmp_path, packed):
    path = tmp_path / "all"
    if packed:
        pack(path, FILES)
    else:
        for name, text in FILES.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(text)
    shares = []
    found = store.import_file(path, lambda _, share: shares.append(share))
    assert (sorted(found.chats), found.added, found.skipped) == (["a", "b", "s"], 5, 8)
    [error] = found.errors
    assert "all/bad.jsonl:2" in error and found.warnings == []
    assert shares == sorted(shares) and shares.count(1) == 1 < len(shares)
    assert store.import_file(path).added == 0


def test_odd_things_in_a_folder_hold_up_nothing(store, tmp_path):
    folder = tmp_path / "all"
    (folder / "workspace/.state").mkdir(parents=True)
    (folder / "workspace/.state/ghost.db").touch()
    (folder / "workspace/note.md").write_text("User: old\nAssistant: news")
    os.mkfifo(folder / "pipe.txt")
    (folder / "loop").symlink_to(folder)
    (folder / "broken.zip").write_bytes(b"PK\3\4 and no more")
    (folder / "broken.jsonl.zst").write_bytes(b"not packed")
    pack(folder / "good.zip", {"talk.txt": TALK})
    found = store.import_file(folder)
    assert found.added == 2 and ["cannot be unpacked" in e for e in found.errors] == [True] * 2


def test_bombs_are_refused(store, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALL_BYTES", 10**5)
    text = '{"role": "user", "content": "Hi"}' + " " * 10**6
    (tmp_path / "a.jsonl.zst").write_bytes(zstd.compress(text.encode()))
    for path in (pack(tmp_path / "a.zip", {"a.jsonl": text}), tmp_path / "a.jsonl.zst"):
        with pytest.raises(InputError, match=f"{path.name}.*unpacks to over"):
            store.import_file(path)
    assert store.chats() == []


@pytest.mark.parametrize("size", [99, 3000], ids=["in its first block", "in a later one"])
def test_a_packed_file_that_is_cut_short_is_named(store, tmp_path, size):
    lines = "".join(json.dumps({"role": "user", "content": str(n**9)}) + "\n" for n in range(size))
    (tmp_path / "a.jsonl.zst").write_bytes(zstd.compress(lines.encode())[:-20])
    with pytest.raises(InputError, match="cut short"):
        store.import_file(tmp_path / "a.jsonl.zst")
