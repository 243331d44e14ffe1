"""What is particular to each service."""

import itertools
import logging
import time
import traceback

import pytest
from messengers import BOT_TOKEN, LOST, SECRETS, until

from ghost.channels import delivery
from ghost.channels import telegram as polling
from ghost.channels.service import SendError, ServiceClient
from ghost.channels.webhook import MAX_BODY_BYTES
from ghost.channels.whatsapp import WhatsAppService
from ghost.runtime.turn.mailbox import LATE


def test_telegram_is_left_alone_for_as_long_as_it_asks(connect, telegram):
    line = connect(telegram)
    telegram.faults = [telegram.rate_limit(0.4)]
    telegram.write("/help")
    line.told("rate limit")
    line.restart()
    telegram.texts(1)
    assert telegram.tries[1] - telegram.tries[0] >= 0.39


def test_update_ids_may_start_again_lower_and_the_bot_may_change(connect, telegram, monkeypatch):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0.02)
    line = connect(telegram)
    first = telegram.write("One.")
    line.rest()
    until(
        lambda: (
            "offset" not in telegram.received[-1].body and "timeout" in telegram.received[-1].body
        )
    )
    telegram.update_ids = itertools.count(7)
    assert line.ask("Two.").text == "Re: Two."
    telegram.token = "7000002:another"
    monkeypatch.setenv("BOT_TOKEN", telegram.token)
    line.restart()
    telegram.deliver(first | {"text": "Three."})
    assert telegram.texts(3)[2] == "Re: Three."


def test_an_offset_does_not_outlast_an_outage(connect, telegram):
    line = connect(telegram)
    until(lambda: telegram._poller)
    telegram.poll_faults = [telegram.error(502, "Bad Gateway")] * 10_000
    telegram.write("One.")
    telegram.texts(1)
    line.told("Bad Gateway")
    telegram.updates, telegram.update_ids = [], itertools.count(7)  # a week has passed
    telegram.write("Two.")
    telegram.poll_faults = []
    assert telegram.texts(2) == ["Re: One.", "Re: Two."]


def test_a_new_bot_waits_to_be_started_and_reacts_to_nothing_old(connect, telegram, monkeypatch):
    line = connect(telegram, scoring=True)
    line.ask("One.")
    telegram.faults = [telegram.rate_limit()] * 10_000
    telegram.write("8")
    telegram.write("/new")
    until(lambda: len(line.world.runtime.store.db.rows("SELECT * FROM outbox")) == 3)
    line.stop()
    telegram.token = "7000002:another"
    monkeypatch.setenv("BOT_TOKEN", telegram.token)
    telegram.faults = [telegram.error(400, "Bad Request: chat not found")]
    line.start().told("waits until they write again")
    assert line.ask("/start").text == "A new chat." and not telegram.reactions


def test_a_part_that_always_breaks_the_service_holds_up_nothing(connect, telegram, monkeypatch):
    monkeypatch.setattr(delivery, "MAX_DOUBTS", 3)
    line = connect(telegram)
    telegram.faults = [telegram.rate_limit()] * 3 + [telegram.error(500, "Internal")] * 3
    assert line.ask("One.").text.startswith("A part of a reply could not be sent.")
    assert line.ask("Two.").text == "Re: Two."


def test_a_closed_terminal_stops_nothing(connect, telegram):
    class Closed(list):
        def append(self, line):
            raise BrokenPipeError

    line = connect(telegram)
    line.stop()
    line.said = Closed()
    telegram.poll_faults = [telegram.error(502, "Bad Gateway")]
    assert line.start().ask("/new").text == "A new chat."


def test_polling_says_what_is_wrong_once_and_recovers(connect, telegram, caplog):
    caplog.set_level(logging.DEBUG)
    telegram.poll_faults = [
        telegram.error(409, "Conflict: terminated by other getUpdates request"),
        *[telegram.error(401, "Unauthorized")] * 3,
        telegram.error(500, f"No route to /bot{BOT_TOKEN}/getUpdates"),
    ]
    telegram.has_webhook = True
    line = connect(telegram)
    line.told("has a webhook")
    telegram.has_webhook = False
    telegram.deliver({"from": {"id": 111}, "chat": None})
    assert line.ask("One.").text == "Re: One."
    for words in ("Another program polls", "token is refused", "No route", "could not be read"):
        assert len(line.told(words)) == 1
    assert "/bot[secret]/getUpdates" in caplog.text
    assert "stand-in_token" not in f"{caplog.text}{line.said}"


def test_no_connection_is_no_doubt_and_shows_no_token(whatsapp):
    endpoint = ServiceClient(f"http://127.0.0.1:{whatsapp.port}/bot{BOT_TOKEN}", BOT_TOKEN)
    with pytest.raises(SendError) as caught:
        endpoint.post("sendMessage", {})
    endpoint.close()
    assert (caught.value.outcome, caught.value.__context__) == ("later", None)
    assert "stand-in_token" not in "".join(traceback.format_exception(caught.value))


def test_a_blocked_bot_waits_and_a_refused_part_is_told(connect, telegram):
    line = connect(telegram)
    telegram.faults = [telegram.error(403, "Forbidden: bot was blocked by the user")]
    telegram.write("One.")
    line.told("waits until they write again")
    line.ask("Two.")
    telegram.faults = [telegram.error(400, "Bad Request: odd")]
    assert line.ask("Three.").text.startswith("A part of a reply could not be sent.")
    assert telegram.texts()[:2] == ["Re: One.", "Re: Two."]


def test_an_album_gets_one_notice_and_a_pin_none(connect, telegram):
    line = connect(telegram)
    telegram.write(pinned_message={"message_id": 1})
    for _ in range(3):
        telegram.photo(media_group_id="9")
    telegram.write(voice={"file_id": "v"})
    line.rest()
    assert [text.split()[7] for text in telegram.texts()] == ["photo", "voice"]


def test_the_webhook_answers_meta_alone(connect, whatsapp):
    line, client = connect(whatsapp), whatsapp.client
    query = {"hub.mode": "subscribe", "hub.challenge": "1158201444"}
    good = client.get(whatsapp.webhook, params=query | {"hub.verify_token": SECRETS["WA_VERIFY"]})
    assert (good.status_code, good.text) == (200, "1158201444")
    for wrong in ({}, {"hub.verify_token": "é"}):
        assert client.get(whatsapp.webhook, params=query | wrong).status_code == 403
    for path in ("/", "/api/runs", "/whatsapp/"):
        assert client.get(f"http://127.0.0.1:{whatsapp.port}{path}").status_code == 404
    body = whatsapp.payload({"messages": [whatsapp.compose("Olá")]})
    assert client.post(whatsapp.webhook, content=body).status_code == 403
    assert whatsapp.post(body, secret="another") == 403
    assert whatsapp.post(body.ljust(MAX_BODY_BYTES + 1)) == 413
    assert [whatsapp.post(odd) for odd in (b"{", b"[]", b'{"entry": [1]}')] == [400, 200, 200]
    assert whatsapp.post(whatsapp.payload({"messages": [whatsapp.compose("x")]}, number="9")) == 200
    assert not line.world.runtime.store.db.rows("SELECT * FROM inbox")
    assert whatsapp.post(body.ljust(3 * 2**20)) == 200  # signed as it is, not as it parses
    assert whatsapp.texts(1) == ["Re: Olá"]


def test_a_batch_is_answered_in_the_order_of_sending(connect, whatsapp, monkeypatch):
    monkeypatch.setattr(WhatsAppService, "settle_seconds", 0.3)
    line, now = connect(whatsapp), time.time()
    two, one = whatsapp.compose("Two.", at=now), whatsapp.compose("One.", at=now - 2)
    thumb = whatsapp.compose(type="reaction", reaction={"message_id": "x", "emoji": "👍"})
    batch = whatsapp.payload({"messages": [two, {"from": 1}, thumb]}, {"messages": [one, two]})
    assert whatsapp.post(batch) == 200
    line.rest()
    assert whatsapp.texts() == ["Re: One.", "Re: Two."]


def test_a_late_message_goes_to_the_chat_that_it_was_sent_in(connect, whatsapp):
    line, then = connect(whatsapp), time.time() - 600
    line.ask("/private", at=then)
    line.ask("/new", at=then + 20)
    line.ask("/private", at=then + 40)
    line.ask("My diagnosis.", at=then + 10)
    line.ask("My kiln.", at=then + 30)
    assert line.ask("/new", at=then + 35).text == LATE
    line.ask("Still private.")
    assert line.chats() == [
        (True, ["My diagnosis."]),
        (False, ["My kiln."]),
        (True, ["Still private."]),
    ]


def test_what_overtakes_the_private_command_is_not_remembered(connect, whatsapp):
    line, then = connect(whatsapp), time.time() - 600
    line.ask("My kiln.", at=then)
    line.ask("My diagnosis.", at=then + 20)
    line.ask("/private", at=then + 10)
    ghost = line.world.ghost
    waiting = [m.content for chat in ghost.chats() for m in ghost.messages(chat.id) if m.position]
    assert waiting == ["My kiln.", "Re: My kiln."]
    assert "My diagnosis." not in ghost.context("diagnosis")
    assert not [hit for hit in ghost.search("diagnosis") if hit.role == "user"]


def test_a_reply_outside_the_24_hours_waits_for_their_next_message(connect, whatsapp):
    line = connect(whatsapp)
    for text in ("One.", "More."):
        whatsapp.write(text, at=time.time() - 3 * 86400)
    line.told("24 hours")
    line.restart()
    line.ask("Two.")
    assert whatsapp.texts() == ["Re: One.", "Re: More.", "Re: Two."] and len(whatsapp.tries) <= 6


def test_limits_and_a_bad_token_lose_nothing(connect, whatsapp):
    line = connect(whatsapp)
    whatsapp.faults = [whatsapp.error(code) for code in (131056, 80007, 131016, 131030)]
    whatsapp.token = "renewed"
    whatsapp.write("One.")
    line.told("access token is refused")
    whatsapp.token = SECRETS["WA_TOKEN"]
    line.rest()
    assert whatsapp.texts() == ["Re: One."] and SECRETS["WA_TOKEN"] not in str(line.said)


def test_a_status_settles_a_send_whose_answer_was_lost(connect, whatsapp, monkeypatch):
    monkeypatch.setattr(WhatsAppService, "report_seconds", 60)
    line = connect(whatsapp, scoring=True)
    whatsapp.faults = [LOST]
    whatsapp.write("One.")
    line.told("is delayed")
    line.restart()
    whatsapp.report(whatsapp.shown[0], "sent")
    line.ask("Two.")
    whatsapp.write("4", reply_to=whatsapp.shown[0].id)
    line.rest()
    assert (len(whatsapp.shown), line.votes()) == (2, {"Re: One.": 4})


def test_a_send_that_fails_later_goes_again_once(connect, whatsapp):
    line = connect(whatsapp)
    failed = line.ask("One.")
    for status, code in (("failed", 131047), ("sent", None), ("failed", 131047)):
        whatsapp.report(failed, status, code)
    assert line.ask("Two.").text == "Re: One."
    whatsapp.report(failed, "failed", 131047)
    whatsapp.report(whatsapp.shown[-1], "delivered")
    whatsapp.report(whatsapp.shown[-1], "failed", 131026)  # on a second device
    line.ask("Three.")
    assert whatsapp.texts()[1:] == ["Re: One.", "Re: Two.", "Re: Three."]


def test_a_notice_that_fails_later_goes_again(connect, whatsapp):
    line = connect(whatsapp)
    failed = line.ask("/help")
    whatsapp.report(failed, "sent")
    whatsapp.report(failed, "failed", 131047)
    again = line.ask("One.")
    assert again.text == failed.text
    whatsapp.report(again, "delivered")
    assert not line.world.runtime.store.db.value("SELECT max(text) FROM outbox")


def test_someone_without_a_phone_number_is_listed_by_user_id(connect, whatsapp):
    id = "US.13491208655302741918"
    assert connect(whatsapp, senders=[id]).ask("One.", sender=id).to == id
