"""The crontab's entries, and running one now."""

from __future__ import annotations

import re

from starlette.responses import Response

from ghost.base.clock import system_clock
from ghost.base.text import one_line
from ghost.web.rendering import in_words
from ghost.web.routing import Routes, ViewRequest

SHOWN_CHARACTERS = 240

routes = Routes()


@routes.get("/schedule")
def schedule(request: ViewRequest) -> Response:
    now = system_clock()
    table = request.dashboard.timetable(now)
    return request.render("schedule/schedule.html", table=table, now=now, brief=_brief)


@routes.post("/schedule/{id}/run")
def run_now(request: ViewRequest) -> Response:
    return request.done(request.dashboard.run_now(request.path["id"]).message)


@routes.post("/reflect")
def reflect_now(request: ViewRequest) -> Response:
    waiting = [entry for entry in request.dashboard.timetable().entries if entry.pending]
    said = [request.dashboard.run_now(entry.id).message for entry in waiting]
    return request.done(" ".join(said) or "No chat has new messages.")


def _brief(value: object) -> str:
    text = one_line(re.sub(r"\n(?=\w)", " · ", in_words(value)))
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
