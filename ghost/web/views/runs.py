"""The list of runs, one run, and what a person decides about it."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from starlette.responses import PlainTextResponse, Response

from ghost.admin.run_pages import PAGE_STEPS, RunDetail
from ghost.base.errors import Conflict, InputError
from ghost.base.text import count, one_line
from ghost.memory.diffs import file_diffs
from ghost.web import links
from ghost.web.rendering import outcome
from ghost.web.routing import Routes, ViewRequest

if TYPE_CHECKING:
    from ghost.store.runs import Run
    from ghost.store.steps import Step

routes = Routes()
_deciding = threading.Lock()  # so that the second of two clicks sees what the first did
_TRIGGERS = {
    "idle": "a quiet chat",
    "cron": "the schedule",
    "after": "another run's end",
    "changed": "a changed file",
    "spawn": "another run",
    "manual": "a request",
    "chat": "a message",
    "removal": "removing an item",
    "edit": "your own change",
}


@routes.get("/runs")
def runs(request: ViewRequest) -> Response:
    only = {
        name: request.query.get(name, "").strip() for name in ("status", "agent", "chat", "saved")
    }
    only["status"] = only["status"].lower()
    before, after = request.query.get("before"), request.query.get("after")
    page = request.dashboard.run_page(**only, before=before, after=after)
    return request.render("runs/list.html", page=page, only=only)


@routes.get("/runs/{id}")
def run(request: ViewRequest) -> Response:
    detail = _detail(request, request.number("until", 0) or None)
    return request.render(
        "runs/one.html",
        detail=detail,
        run=detail.run,
        ended=request.dashboard.ended_by(detail.run.id),
        subject=request.dashboard.subject(detail.run.id),
        move=request.dashboard.move(detail.run.id),
        seen=links.stamp(detail.run),
        cause=_TRIGGERS.get(detail.run.trigger, detail.run.trigger),
        log_days=request.ghost.config.limits.log_days,
        page_steps=PAGE_STEPS,
        sections=_sections,
        as_text=_as_text,
    )


@routes.get("/runs/{id}/diff")
def whole_diff(request: ViewRequest) -> Response:
    report = request.ghost.show(request.path["id"])
    return _plain(report.diff or "No file changed.")


@routes.get("/runs/{id}/step")
def whole_step(request: ViewRequest) -> Response:
    number = request.number("number", 1)
    if not (step := _detail(request, number).steps.get(number)):
        raise InputError(f"This run has no step {number}, or it is no longer kept.")
    return _plain("\n\n".join(f"{label}:\n{text}" for label, text in _sections(step)))


@routes.post("/runs/{id}/approve")
def approve(request: ViewRequest) -> Response:
    def act(run: Run) -> str:
        (done,) = request.ghost.approve(run.id, wait=False)
        return f"Approved. {count(len(done.files), 'file')} changed." if done.files else "Approved."

    return _decide(request, act, lambda run: run.status == "done")


@routes.post("/runs/{id}/reject")
def reject(request: ViewRequest) -> Response:
    def act(run: Run) -> str:
        request.ghost.reject(run.id)
        return "Rejected. No file changed."

    return _decide(request, act, lambda run: run.status == "undone")


@routes.post("/runs/{id}/dismiss")
def dismiss(request: ViewRequest) -> Response:
    def act(run: Run) -> str:
        request.ghost.dismiss(run.id)
        return "Dismissed."

    return _decide(request, act, lambda run: run.status == "undone")


@routes.post("/runs/{id}/undo")
def undo(request: ViewRequest) -> Response:
    def act(run: Run) -> str:
        undone = request.ghost.undo(run.id)
        words = f"Undone: {run.agent}."
        if subject := request.dashboard.subject(run.id):
            words = f"Undone: “{one_line(subject)[:120]}” is back."
        elif undone.files:
            more = f" and {len(undone.files) - 3} more" if undone.files[3:] else ""
            words += f" Changed back: {', '.join(undone.files[:3])}{more}."
        if undone.cancelled:
            words += f" Cancelled {count(len(undone.cancelled), 'run')} that it had started."
        if undone.finished:
            names = ", ".join(sorted({child.agent for child in undone.finished}))
            words += f" What it started has finished, and stands until you undo that too: {names}."
        return words

    return _decide(request, act, lambda run: run.status == "undone")


@routes.post("/runs/{id}/retry")
def retry(request: ViewRequest) -> Response:
    def act(run: Run) -> str:
        request.ghost.retry(run.id, wait=False)
        return "Started again."

    return _decide(
        request,
        act,
        lambda run: run.status == "running" or (run.status, run.error) == ("queued", None),
    )


@routes.post("/retry")
def retry_all(request: ViewRequest) -> Response:
    with _deciding:
        runs = request.ghost.retry(wait=False)
    return request.done(f"Started {count(len(runs), 'run')} again.")


def _detail(request: ViewRequest, until: int | None) -> RunDetail:
    detail, private = request.dashboard.run_detail(request.path["id"], until=until), request.private
    if not private.chats:
        return detail
    run = private.run(detail.run)
    diffs = file_diffs(private.changes(run.id))
    detail = replace(detail, run=run, diffs=diffs, facts=private.facts(detail.facts))
    if not private.was_read_by(run.id):
        return detail
    args = detail.args if run.trigger == "chat" else {}  # a turn's only name its message
    spawns: list[tuple[str, dict[str, Any]]] = [(agent, {}) for agent, _ in detail.spawns]
    detail = replace(detail, left_out=[])
    return replace(detail, args=args, steps={}, step_count=0, refusals=0, refused=[], spawns=spawns)


def _decide(
    request: ViewRequest, act: Callable[[Run], str], is_so: Callable[[Run], bool]
) -> Response:
    with _deciding:
        run = request.dashboard.run_detail(request.path["id"], until=1).run
        if is_so(run):
            return request.done(f"That run is {outcome(run)} already.")
        # Nobody should approve a diff that they have not seen, nor pay twice for a double click.
        if request.form.get("seen", links.stamp(run)) != links.stamp(run):
            raise Conflict(
                f"This run has changed since the page showed it, and is {run.status} now. "
                "Nothing was changed. Look at it again."
            )
        return request.done(act(run))


def _sections(step: Step) -> Iterator[tuple[str, str]]:
    """A step's texts, each with a label."""
    data = step.data
    if step.kind == "model":
        if data.get("system"):
            yield "System prompt", data["system"]
        for turn in data.get("turns", ()):
            if turn.get("content"):
                yield f"Sent as {turn['role']}", turn["content"]
        if text := data["reply"].get("text"):
            yield "Reply", text
        for call in data["reply"].get("tool_calls", ()):
            yield f"Asks for {call['name']}", _as_text(call["arguments"])
    elif step.kind == "tool":
        yield "Arguments", _as_text(data["arguments"])
        if "refusal" in data:
            yield "Refused", data["refusal"]
        else:
            yield "Result", _as_text(data["result"])
    else:
        yield step.kind.capitalize(), _as_text(data.get("text", data))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _plain(text: str) -> Response:
    return PlainTextResponse(text.encode(errors="replace"))
