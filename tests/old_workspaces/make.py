"""Make a lived-in workspace with a released Ghost, for tests/runtime/test_upgrade.py.

    PYTHONPATH=OLD:OLD/tests python tests/old_workspaces/make.py ARCHIVE.tar.xz

OLD is a checkout of d7504bd (format version 1) or e4024d1 (3), whose test harness plays the model.
Its dependencies must be installed.
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import World, call, diary, once
from nights import Nights, day, lesson
from researching import note, research
from websites import Website, article

from ghost import ProviderError

OVERFLOWING = [
    f"Owns the {colour} {thing} that stands in the long cold corridor behind the old studio, "
    f"next to the {thing} shelf, and wants to keep it there for as long as the lease runs."
    for colour in ("red", "blue", "green", "black")
    for thing in ("wheel", "bench", "bucket", "ladder", "trolley")
]

CAREFUL = """review = true, tools = { "note_write" },
build = function(ctx) return { system_prompt = ctx:filter_transcript() } end"""
COUNTER = """run = function(ctx)
  ctx:set("count", tostring((tonumber(ctx:get("count")) or 0) + 1))
  return ctx:get("count")
end"""
MOVER = """review = true, tools = { "file_write" }, run = function(ctx)
  local said = { ctx:new_messages()[1].content }
  local entry = { file = "OPERATOR.md", text = "Lives in Hull.", evidence = said }
  entry.replaces = "Lives in York."
  ctx:call_tool("identity_update", entry)
  ctx:call_tool("diary_append", { summary = "Moved to Hull." })
  ctx:call_tool("file_write", { path = "moves.txt", content = "Hull" })
  ctx:spawn_agent("counter", {})
end"""
CRONTAB = """return {
  { idle_minutes = 30, run = "chat-reflection" },
  { cron = "0 7 * * MON", run = "counter" },
}"""


def write(title, body, said, action="append", **more):
    return call("note_write", action=action, title=title, body=body, evidence=[said], **more)


def about(text, said, file="OPERATOR.md", **more):
    return call("identity_update", file=file, text=text, evidence=[said], **more)


def live(world):
    """Returns the ids of the runs that the tests name."""
    ghost, root, runs = world.ghost, world.root, {}

    def chat(name, number, said, *made):
        world.say(said, chat=name, time=day(number))
        world.play = once(*made, diary(f"Talked about {name}."))
        run = ghost.run("chat-reflection", chat=name, now=day(number, 10))
        assert run.status == "done" and not world.refusals, (name, run.error, world.refusals)
        runs[name] = run.id

    def fact(name, number, title, said, **more):
        chat(name, number, said, write(title, f"- {said}", said, **more))

    def retype(path, old, new):
        assert old in world.read(path)
        world.write(path, world.read(path).replace(old, new))

    nights = Nights(world)
    nights.chat("tables", 0, "Always compare kilns in a table.", lesson("Compare kilns in a table"))
    nights.chat("brief", 0, "Be brief from now on.", lesson("Be brief"))
    nights.night(1)
    (root / "agents/crontab.lua").write_text("return {}")

    fact("porto", 1, "Rita", "Rita lives in Porto.")
    fact("nurse", 2, "Rita", "Rita is a nurse.")
    said = "I live in Leeds. Always answer in English."
    rule = about("Always answer in English.", said, "BOOT.md")
    chat("leeds", 2, said, about("Lives in Leeds.", "I live in Leeds."), rule)
    fact("braga", 3, "Rita", "Rita lives in Braga.", replaces="Rita lives in Porto.")
    said = "I live in York now."
    chat("york", 4, said, about("Lives in York.", said, replaces="Lives in Leeds."))
    said = "Rita is a nurse at the harbour clinic."
    read = call("file_read", path="notes/Rita.md")
    body = f"- Rita lives in Braga.\n- {said}"
    chat("clinic", 5, said, read, write("Rita", body, said, "update"))
    fact("again", 6, "Rita", "Rita lives in Braga.")

    said = "The kiln fires at cone 6. The kiln stands in the shed."
    chat("kiln", 6, said, write("Kiln", said, said, "create"))
    retype("notes/Kiln.md", "in the shed.", "in the garage.\n\n- Spare elements are in the drawer.")
    fact("timer", 7, "Kiln", "The kiln has a digital timer.")

    said = "The glaze is a celadon that turns green in reduction."
    chat("glaze", 7, said, write("Glaze", said.replace(" that ", " that\n"), said, "create"))
    for name in ("first", "second"):  # two entries in the same words, of which the second goes
        world.say("Nice weather.", chat=name, time=day(7))
        world.play = once(diary("Made small talk."))
        runs[name] = ghost.run("chat-reflection", chat=name, now=day(7, 10)).id
    runs["diary removal"] = ghost.remove(ghost.learned().items[0].id).run.id

    fact("cello", 7, "Tomas", "Tomas plays the cello.")
    fact("bees", 8, "Tomas", "Tomas keeps bees.")
    fact("rows", 8, "Tomas", "Tomas rows on Sundays.")
    (root / "notes/people").mkdir()
    (root / "notes/Tomas.md").rename(root / "notes/people/Tomas.md")
    fact("goats", 9, "Tomas", "Tomas keeps goats.", replaces="Tomas keeps bees.")
    fact("ines", 9, "Ines", "Ines teaches chemistry.")
    (root / "notes/Ines.md").rename(root / "notes/people/Ines Costa.md")

    fact("undone", 10, "Rita", "Rita drives a tractor.")
    ghost.undo(runs["undone"])
    fact("parrot", 10, "Rita", "Rita owns a parrot.")
    (item,) = (item for item in ghost.learned().items if item.text == "Rita owns a parrot.")
    runs["removal"] = ghost.remove(item.id).run.id
    for start in range(0, len(OVERFLOWING), 5):
        entries = OVERFLOWING[start : start + 5]
        quotes = [entry.replace("Owns", "I own") for entry in entries]
        chat(f"things-{start}", 11, " ".join(quotes), *map(about, entries, quotes))
    fact("private", 12, "Rita", "Rita takes insulin.")
    world.say("Keep that between us.", chat="private", time=day(12, 11), remember=False)
    fact("forgotten", 13, "Rita", "Rita owes money to Zoltan.")
    ghost.forget(chat="forgotten").apply()
    return runs


def unfinished(world):
    """Leaves state, a score, a crontab, an unread chat, and held, failed and queued runs."""
    ghost, runs = world.ghost, {}
    world.agent("counter", COUNTER)
    ghost.run("counter", now=day(15))
    world.say("Noted.", chat="porto", role="assistant", time=day(1, 10))
    ghost.score("porto", 9, at=day(1, 11))

    world.agent("careful", CAREFUL)
    world.say(said := "Rita lives in Faro.", chat="faro", time=day(15))
    world.play = once(write("Rita", f"- {said}", said, replaces="Rita lives in Braga."))
    runs["held"] = ghost.run("careful", chat="faro", now=day(15, 10))
    world.agent("mover", MOVER)
    world.say("I live in Hull now.", chat="hull", time=day(15))
    runs["held script"] = ghost.run("mover", chat="hull", now=day(15, 10))
    world.agent("broken", 'run = function() error("Not written yet.") end')
    runs["failed"] = ghost.run("broken", now=day(15, 10))

    world.write("agents/crontab.lua", CRONTAB)
    os.utime(world.root / "agents/crontab.lua", (day(15).timestamp(),) * 2)
    world.play = once(call("nothing_to_save"))
    ghost.tick(day(15, 11))
    world.say("The wheel squeaks.", chat="waiting", time=day(15, 12))
    world.play = lambda request: ProviderError("It is down.")
    (runs["queued"],) = ghost.tick(day(15, 13))
    world.say("The clay is dry.", chat="unread", time=day(15, 14))
    assert [run.status for run in runs.values()] == ["held", "held", "failed", "queued"]
    return {name: run.id for name, run in runs.items()}


def main(archive):
    with tempfile.TemporaryDirectory() as folder, Website({}) as site:
        world = World(root := Path(folder, "workspace"), nights=True, web=site.web())
        runs = live(world)
        site.add("/kilns", article("Kilns", note().arguments["body"], "Kilns differ a lot. " * 60))
        research(world, site, note(sources=[site.url("/kilns")]), now=day(14))
        assert (root / "notes/Electric kilns.md").exists()

        runs |= unfinished(world)
        world.ghost.close()
        (root / ".state/runs.json").write_text(json.dumps(runs))

        def anonymous(member):
            dropped = "index.db" in member.name
            owner = {"uid": 0, "gid": 0, "uname": "", "gname": "", "mtime": day(16).timestamp()}
            return None if dropped else member.replace(**owner, deep=False)

        with tarfile.open(archive, "w:xz") as tar:
            for path in sorted(root.iterdir()):
                tar.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
