import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import uvicorn.server
from messengers import SECRETS, TelegramServer, WhatsAppServer, until

from ghost import channels
from ghost.base.config import Channels, Reflection, Scoring
from ghost.channels import delivery
from ghost.channels.whatsapp import WhatsAppService

# A turn of the stock agent takes twice as long, for prompts and memory that few tests here read.
BARE_AGENT = """run = function(ctx)
  local messages = {}
  for n, m in ipairs(ctx:history(50000)) do messages[n] = { role = m.role, content = m.content } end
  return ctx:ask({ messages = messages })
end"""


class Line:
    """A world with one channel. Its model repeats the last message."""

    def __init__(self, make_world, service, senders=None, scoring=False, stock=False, **config):
        self.service, self.said, self._stack = service, [], ExitStack()
        table = service.settings([service.me] if senders is None else senders)
        self.world = make_world(
            channels=Channels(**{service.surface: table}),
            reflection=Reflection(scoring=Scoring(**{service.surface: scoring})),
            **config,
        )
        if not stock:
            self.world.agent("chat", BARE_AGENT)
        self.world.play = lambda request: f"Re: {request.turns[-1].content}"

    def start(self):
        self._stack.enter_context(channels.start(self.world.ghost, self.said.append))
        return self

    def stop(self):
        self._stack.close()

    def restart(self):
        self.stop()
        self.world.restart()
        self.start()

    def ask(self, text, **options):
        """The next message that comes back."""
        before = len(self.service.shown)
        self.service.write(text, **options)
        self.service.texts(before + 1)
        self.rest()
        return self.service.shown[before]

    def rest(self):
        """Until all that has come in is answered and sent, and the tables hold no text but that of
        a WhatsApp notice, which may yet fail.
        """
        until(lambda: not getattr(self.service, "updates", None))
        sql = (
            "SELECT 1 FROM inbox WHERE coalesce(text, name) NOT NULL UNION ALL "
            "SELECT 1 FROM outbox WHERE state != 'done' "
            "OR text NOT NULL AND (start NOT NULL OR person NOT GLOB 'whatsapp-*')"
        )
        until(lambda: not self.world.runtime.store.db.rows(sql))

    def told(self, words):
        return until(lambda: [line for line in self.said if words in line])

    def chats(self):
        ghost = self.world.ghost
        return [
            (chat.private, [m.content for m in ghost.messages(chat.id) if m.role == "user"])
            for chat in sorted(ghost.chats(), key=lambda chat: self._first(chat.id))
        ]

    def _first(self, chat):
        return self.world.runtime.store.db.value(
            "SELECT min(seq) FROM messages WHERE chat = ?", chat
        )

    def votes(self):
        sql = (
            "SELECT content, score FROM votes v JOIN messages m ON v.chat = m.chat AND message = id"
        )
        return dict(map(tuple, self.world.runtime.store.db.rows(sql)))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(delivery, "FIRST_PAUSE_SECONDS", 0.005)
    monkeypatch.setattr(delivery, "LONGEST_PAUSE_SECONDS", 0.05)
    for name, seconds in {"settle": 0, "report": 0.02, "pair": 0.02}.items():
        monkeypatch.setattr(WhatsAppService, f"{name}_seconds", seconds)
    # uvicorn sleeps for a tenth of a second twice at each stop.
    hurried = vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)}
    monkeypatch.setattr(uvicorn.server, "asyncio", SimpleNamespace(**hurried))


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def whatsapp():
    with WhatsAppServer() as server:
        yield server


@pytest.fixture(params=["telegram", "whatsapp"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def connect(make_world):
    lines = []

    def connect(service, **options):
        lines.append(Line(make_world, service, **options))
        return lines[-1].start()

    yield connect
    for line in lines:
        line.stop()
        print(*line.said, sep="\n")  # shown if the test has failed
        for table in ("inbox", "outbox"):
            print(*map(tuple, line.world.runtime.store.db.rows(f"SELECT * FROM {table}")), sep="\n")
