import time

from command import ghost, ghost_json
from wire import error

from ghost import Ghost


def test_chat_streams_safely_scores_and_resumes(server):
    server.play = lambda request: "Cone \x1b[2J6.\r\nHot."
    result = ghost("chat", input="\ufeffHow hot\r\n\n8\n/quit\nUnread\n")
    assert result.stdout == "Cone �[2J6.\nHot.\n" and "Scored 8." in result.stderr
    chat = result.stderr.split()[-1]
    assert "> How hot" in ghost("chat", "--resume", chat, input="More\n").stderr
    assert ghost_json("score", chat, "٣")["score"] == 3
    with Ghost() as opened:
        assert [vote.score for vote in opened.scores(chat)] == [8, 3]
        assert opened.messages(chat)[0].content == "How hot"
    assert "0 to 10" in ghost("score", chat, "-1", code=2).stderr
    assert "no chat" in ghost("score", "other", "1", code=1).stderr
    assert "no chat" in ghost("chat", "--resume", "other", code=1).stderr


def test_a_provider_fault_is_one_line(server):
    server.play = lambda request: error(401, "No.")
    lines = ghost("chat", input="Hi\n", code=1).stderr.splitlines()
    (line,) = (line for line in lines if "API key" in line)
    assert line.startswith("No reply:") and line.endswith("Your message is kept.")


def test_idle_chats_are_reflected_while_it_is_open(server, monkeypatch):
    with Ghost() as opened:
        opened.record("kiln", "user", "We fire at cone 6.", time="2026-03-10T09:00:00Z")

        def wait(terminal):
            deadline = time.monotonic() + 30
            while time.monotonic() < deadline and not list(opened.workspace.glob("diary/*.md")):
                time.sleep(0.02)
            raise EOFError

        monkeypatch.setattr("ghost.cli.chat._Terminal.read", wait)
        ghost("chat")
        assert (opened.workspace / "diary/2026-03-10.md").exists()
