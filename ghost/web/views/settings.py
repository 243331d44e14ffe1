"""The nightly hour, the quiet window and the scoring switches."""

from __future__ import annotations

from dataclasses import asdict

from starlette.datastructures import QueryParams
from starlette.responses import Response

from ghost.admin.settings import HOURS, QUIET_HOURS, SURFACES
from ghost.admin.timetable import Timetable
from ghost.base.clock import system_clock
from ghost.base.errors import InputError
from ghost.web.routing import Routes, ViewRequest

routes = Routes()


@routes.get("/settings")
def settings(request: ViewRequest) -> Response:
    found, table = request.dashboard.settings(), request.dashboard.timetable()
    return request.render(
        "settings/settings.html",
        settings=found,
        scoring=asdict(found.saved.scoring),
        now=system_clock(),
        hour_problem=_hour_problem(table, found.in_force.hour),
        hours=HOURS,
        quiet_hours=QUIET_HOURS,
        nightly=next((e for e in table.entries if e.when == "review"), None),
    )


@routes.post("/settings")
def save(request: ViewRequest) -> Response:
    form = request.form
    saved = request.dashboard.save_settings(
        hour=_number(form, "hour"),
        quiet_hours=_number(form, "quiet_hours"),
        scoring={name: name in form for name in SURFACES if _changed(form, name) is not None},
    )
    problem = _hour_problem(request.dashboard.timetable(), saved.in_force.hour)
    message = f"Saved. {problem}" if problem else "Saved, and in force now."
    return request.done(message, go="/settings")


def _hour_problem(table: Timetable, hour: int) -> str | None:
    """Only the crontab can put the nightly hour in force."""
    if table.error:
        return "The crontab has an error, so the nightly hour is not in force until that is mended."
    hours = [(entry.cron or "").split()[1] for entry in table.entries if entry.when == "review"]
    if not hours:
        return "The crontab has no review, so the hour and the quiet window have no effect."
    if any(each.isdigit() and int(each) == hour for each in hours):
        return None
    return "No review in the crontab uses config.reflection.hour, so the hour has no effect."


def _changed(form: QueryParams, name: str) -> str | None:
    """None unless it differs from what the form showed, since the file may have a newer value.

    A box that is not ticked sends nothing.
    """
    value = form.get(name, "")
    return None if value == form.get(f"was_{name}", "") else value


def _number(form: QueryParams, name: str) -> int | None:
    text = _changed(form, name)
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError(f"`{name}` must be a whole number.")
    return None if text is None else int(text)
