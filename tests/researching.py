"""Playing the model in both research agents."""

from harness import LATER, call, calls

from ghost.memory.note import Note

QUESTION = "How long does an electric kiln take?"
HOURS = "An electric kiln reaches cone 6 in about eight hours."
IRON = "Celadon gets its green from iron oxide fired in reduction."


def note(title="Electric kilns", body=HOURS, **more):
    more = {"evidence": [body], "tags": ["pottery"], **more}
    return call("note_write", action="create", title=title, body=body, **more)


def both(researching, reflecting):
    """Each is a list of turns, and a turn is a list of calls, or what the model says or raises."""

    def play(request):
        turns = researching if any(t.name == "web_fetch" for t in request.tools) else reflecting
        number = sum(turn.role == "assistant" for turn in request.turns)
        turn = turns[number] if number < len(turns) else "Done."
        return calls(*turn) if isinstance(turn, list) else turn

    return play


def research(world, site, *notes, read=("/kilns",), cite=None, report=HOURS, **more):
    """Search, fetch `read`, report with `cite` as sources, and write `notes`."""
    site.results = list(read)
    sources = [{"url": site.url(path)} for path in (read if cite is None else cite)]
    world.play = both(
        [
            [call("web_search", query="kilns")],
            [call("web_fetch", url=site.url(path)) for path in read] or "None.",
            [call("report_findings", report=report, sources=sources)],
        ],
        more.pop("reflecting", [list(notes) or [call("nothing_to_save")]]),
    )
    return world.ghost.research(QUESTION, **{"now": LATER, **more})


def fields(world, title="Electric kilns"):
    return Note.parse(world.read(f"notes/{title}.md")).fields


def under(world, folder):
    return sorted(path for path in world.files() if path.startswith(f"{folder}/"))
