"""Stand-ins on loopback for Telegram's Bot API and WhatsApp's Cloud API.

Each keeps its service's documented limits, and answers a bad request as the service would. Such a
request also fails the test when the block ends. `faults` holds what the next sends meet: an error,
LOST (it arrives, and the answer breaks off), BROKEN (neither) or None.
"""

import hashlib
import hmac
import itertools
import json
import socket
import threading
import time
from dataclasses import dataclass

import httpx
from wire import Loopback

from ghost.base.config import Telegram, WhatsApp

LOST, BROKEN = "lost", "broken"
CUT_OFF = 200, {"content-length": 99}, "{"
BOT_TOKEN = "7000001:stand-in_token-0123456789"
SECRETS = {
    "BOT_TOKEN": BOT_TOKEN,
    "WA_TOKEN": "EAAstandin0123",
    "WA_SECRET": "0f" * 16,
    "WA_VERIFY": "open sesame",
}


@dataclass
class Shown:
    """A message on someone's phone."""

    to: str
    text: str
    id: object
    label: str = ""


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.005)
    return found


def units(text):
    return len(text.encode("utf-16-le")) // 2


class StandIn(Loopback):
    def __init__(self):
        super().__init__(self._answer)
        self.shown, self.reactions, self.typing = [], [], []
        self.faults, self.invalid, self.tries = [], [], []
        self.on_shown = lambda shown: None
        self._numbers = itertools.count(1)

    def __exit__(self, *error):
        super().__exit__(*error)
        assert not self.invalid

    def texts(self, count=0, to=None):
        def found():
            return [shown.text for shown in self.shown if to in (None, shown.to)]

        until(lambda: len(found()) >= count)
        return found()

    def _send(self, deliver):
        self.tries.append(time.monotonic())
        fault = self.faults.pop(0) if self.faults else None
        if fault not in (None, LOST):
            return CUT_OFF if fault == BROKEN else fault
        answer = deliver()
        return CUT_OFF if fault else answer

    def _show(self, *fields):
        self.shown.append(shown := Shown(*fields))
        self.on_shown(shown)


class TelegramServer(StandIn):
    surface, me, other = "telegram", "111", "222"

    def __init__(self):
        super().__init__()
        self.updates, self.poll_faults = [], []
        self.update_ids = itertools.count(5000)
        self.token, self.has_webhook = BOT_TOKEN, False
        self._changed, self._poller = threading.Condition(), None
        self._theirs = {}

    def __exit__(self, *error):
        with self._changed:
            self._poller = None
            self._changed.notify_all()
        super().__exit__(*error)

    def settings(self, senders):
        return Telegram("BOT_TOKEN", senders, self.address)

    @staticmethod
    def error(code, words, **parameters):
        body = {"ok": False, "error_code": code, "description": words}
        return code, {}, body | ({"parameters": parameters} if parameters else {})

    def rate_limit(self, seconds=0.01):
        return self.error(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)

    def write(self, text=None, *, sender=me, reply_to=None, at=None, **more):
        """Returns the message, which `deliver` takes again."""
        message = {
            "message_id": next(self._numbers),
            "date": int(at or time.time()),
            "from": {"id": int(sender), "is_bot": False, "first_name": "Ines"},
            "chat": {"id": int(sender), "type": "private"},
            **({"text": text} if text else {}),
            **({"reply_to_message": {"message_id": reply_to}} if reply_to else {}),
            **more,
        }
        self._theirs[message["message_id"]] = message["id"] = message["message_id"]
        self.deliver(message)
        return message

    def forward(self, text):
        return self.write(text, forward_origin={"type": "hidden_user", "sender_user_name": "X"})

    def photo(self, caption=None, **more):
        return self.write(photo=[{"file_id": "f"}], **({"caption": caption} if caption else more))

    def in_group(self, text):
        return self.write(text, chat={"id": -100123, "type": "supergroup"})

    def edit(self, message, text):
        self.deliver(message | {"text": text, "edit_date": int(time.time())}, "edited_message")

    def deliver(self, message, kind="message"):
        with self._changed:
            self.updates.append({"update_id": next(self.update_ids), kind: message})
            self._changed.notify_all()

    def _bad(self, words):
        self.invalid.append(words)
        return self.error(400, f"Bad Request: {words}")

    def _answer(self, request):
        _, bot, method = request.path.split("/")
        if bot != f"bot{self.token}":
            return self.error(401, "Unauthorized")
        return getattr(self, f"_{method}")(**request.body)

    def _getUpdates(self, timeout, allowed_updates, offset=0):
        if self.has_webhook:
            return self.error(409, "Conflict: can't use getUpdates method while webhook is active")
        if self.poll_faults:
            return self.poll_faults.pop(0)
        with self._changed:
            self.updates = [update for update in self.updates if update["update_id"] >= offset]
            self._poller = mine = object()
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.updates or self._poller is not mine, timeout)
            if self._poller is not mine:
                return self.error(409, "Conflict: terminated by other getUpdates request")
            found = [
                u for u in self.updates if u["update_id"] >= offset and {*allowed_updates} & {*u}
            ]
            return 200, {}, {"ok": True, "result": found[:100]}

    def _sendMessage(self, chat_id, text, link_preview_options):
        if not text.strip() or units(text) > 4096:
            return self._bad("message text is empty, or too long")
        if link_preview_options != {"is_disabled": True}:
            return self._bad("a preview was allowed")

        def deliver():
            self._show(str(chat_id), text, id := next(self._numbers))
            return 200, {}, {"ok": True, "result": {"message_id": id}}

        return self._send(deliver)

    def _setMessageReaction(self, chat_id, message_id, reaction):
        if reaction != [{"type": "emoji", "emoji": "\u270d"}] or message_id not in self._theirs:
            return self._bad("REACTION_INVALID")
        return self._send(lambda: self.reactions.append(message_id) or (200, {}, {"ok": True}))

    def _sendChatAction(self, chat_id, action):
        self.typing.append(str(chat_id))
        return 200, {}, {"ok": True, "result": True}


class WhatsAppServer(StandIn):
    surface, me, other = "whatsapp", "12025550143", "12025550199"
    NUMBER = "100200300"

    def __init__(self):
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.webhook = f"http://127.0.0.1:{self.port}/whatsapp"
        self.client = httpx.Client(trust_env=False, verify=False, headers={"connection": "close"})
        self.token, self.last_heard = SECRETS["WA_TOKEN"], {}
        self._theirs = set()

    def __exit__(self, *error):
        self.client.close()
        super().__exit__(*error)

    def settings(self, senders):
        names = "WA_TOKEN", "WA_SECRET", "WA_VERIFY"
        return WhatsApp(self.NUMBER, *names, senders, self.port, f"{self.address}/v25.0")

    @staticmethod
    def error(code, words="", status=400):
        return status, {}, {"error": {"code": code, "error_data": {"details": words}}}

    def rate_limit(self):
        return self.error(130429, "Cloud API message throughput has been reached.")

    def compose(self, text=None, *, sender=me, reply_to=None, at=None, **more):
        at = int(at or time.time())
        self.last_heard[sender] = max(at, self.last_heard.get(sender, 0))
        self._theirs.add(id := f"wamid.IN{next(self._numbers)}==")
        return {
            "from" if sender.isdecimal() else "from_user_id": sender,
            "id": id,
            "timestamp": str(at),
            **({"type": "text", "text": {"body": text}} if text else {}),
            **({"context": {"from": "15550100", "id": reply_to}} if reply_to else {}),
            **more,
        }

    def write(self, text=None, **options):
        self.deliver(message := self.compose(text, **options))
        return message

    def forward(self, text):
        return self.write(text, context={"forwarded": True})

    def photo(self, caption=None):
        return self.write(
            type="image", image={"id": "1"} | ({"caption": caption} if caption else {})
        )

    def in_group(self, text):
        return self.write(text, group_id="G1")

    def edit(self, message, text):
        new = {"type": "text", "text": {"body": text}}
        self.write(type="edit", edit={"original_message_id": message["id"], "message": new})

    def payload(self, *values, number=NUMBER):
        metadata = {"metadata": {"phone_number_id": number}}
        entries = [{"changes": [{"field": "messages", "value": metadata | v}]} for v in values]
        return json.dumps({"object": "whatsapp_business_account", "entry": entries}).encode()

    def post(self, body, secret=SECRETS["WA_SECRET"]):
        signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {"x-hub-signature-256": signature}
        return self.client.post(self.webhook, content=body, headers=headers).status_code

    def _insist(self, value):
        def is_taken():
            try:
                return self.post(self.payload(value)) == 200
            except httpx.TransportError:
                return False

        until(is_taken)

    def deliver(self, message):
        contacts = [{"wa_id": message.get("from"), "profile": {"name": "Ines"}}]
        self._insist({"contacts": contacts, "messages": [message]})

    def report(self, shown, status, code=None):
        errors = {"errors": [{"code": code, "message": "It failed"}]} if code else {}
        fields = {"id": shown.id, "status": status, "biz_opaque_callback_data": shown.label}
        self._insist({"statuses": [fields | errors]})

    def _bad(self, words):
        self.invalid.append(words)
        return self.error(100, words)

    def _answer(self, request):
        body = request.body
        if request.headers["authorization"] != f"Bearer {self.token}":
            return self.error(190, f"Malformed token {request.headers['authorization']}", 401)
        if (request.path, body["messaging_product"]) != (
            f"/v25.0/{self.NUMBER}/messages",
            "whatsapp",
        ):
            return self._bad("unknown path or product")
        if "typing_indicator" in body:
            self.typing.append(body["message_id"])
            return 200, {}, {"success": True}
        to = body["recipient"] if "recipient" in body else str(int(body["to"]))
        if time.time() - self.last_heard.get(to, 0) > 24 * 3600:
            self.tries.append(time.monotonic())
            return self.error(131047, "More than 24 hours have passed.")
        id, content = f"wamid.OUT{next(self._numbers)}==", body[body["type"]]
        taken = 200, {}, {"messages": [{"id": id}]}
        if body["type"] == "reaction":
            if content["emoji"][0] != "\u270d" or content["message_id"] not in self._theirs:
                return self._bad("no such message or emoji")
            return self._send(lambda: self.reactions.append(content["message_id"]) or taken)
        if not content["body"].strip() or units(content["body"]) > 4096 or content["preview_url"]:
            return self._bad("the text is empty or too long, or allows a preview")
        label = body["biz_opaque_callback_data"]
        return self._send(lambda: self._show(to, content["body"], id, label) or taken)
