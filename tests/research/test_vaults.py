"""An Obsidian vault as the workspace, and as a read-only folder."""

import pytest
from harness import T0, World, call
from researching import note, research

from ghost import Ghost
from ghost.base.config import Search, load_config
from ghost.base.errors import ConfigError
from ghost.base.workspace import Workspace

THEIRS = {
    "Notes/Kiln.md": "Their kiln. [[Cones]]\r\n",
    "References/Cones.md": "Cones for a kiln.",
    "Diary/2026-03-10.md": "A kiln day.",
    "Research/Plan.md": "A kiln plan.",
    "Agents/Estate agent.md": "Sold a kiln.",
    "skills/Throwing.md": "Before the kiln.",
    "soul.md": "Soul music by the kiln.",
}
SAID = "The kiln is a Rohde."
NOTE = call("note_write", action="create", title="Kiln", body=SAID, evidence=[SAID])


@pytest.fixture
def vault(tmp_path):
    for path, text in {**THEIRS, ".obsidian/a.md": "kiln"}.items():
        (tmp_path / "vault" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "vault" / path).write_bytes(text.encode())
    return tmp_path / "vault"


@pytest.fixture
def inside(vault, site):
    Workspace.at(vault).create()
    world = World(vault, web=site.web())
    yield world
    world.ghost.close()


def is_intact(vault):
    names = [str(path).casefold() for path in vault.rglob("*")]
    same = all((vault / path).read_bytes() == text.encode() for path, text in THEIRS.items())
    return same and len(names) == len(set(names))


def test_as_the_workspace_nothing_of_theirs_changes(inside, site, vault):
    before = inside.files()
    assert {hit.path for hit in inside.ghost.search("kiln")} == set(THEIRS)
    assert set(THEIRS) <= set(inside.ghost.graph())
    rule = "Call yourself Pip."
    soul = call("identity_update", file="SOUL.md", text=rule, evidence=[rule])
    first = inside.reflect(f"{SAID} {rule}", NOTE, soul)
    assert "rename soul.md" in inside.refusals[0]
    assert sorted(first.files) == ["Diary/Ghost/2026-03-10.md", "Notes/Ghost/Kiln (Ghost).md"]
    more = "The kiln is blue."
    second = inside.reflect(
        more, call("note_write", action="append", title="kiln", body=more, evidence=[more])
    )
    assert sorted(second.files) == sorted(first.files)
    assert [hit.path for hit in inside.ghost.search("talked", within=["diary"])] == [
        "Diary/Ghost/2026-03-10.md"
    ]
    assert "Talked." in inside.ghost.context() and "music" not in inside.ghost.context()

    found = research(inside, site, note(sources=[site.url("/kilns")]))
    assert found.references == ["References/Ghost/pottery/127.0.0.1/electric-kilns.md"]
    assert found.path.startswith("Research/Ghost/")
    assert inside.ghost.graph().has_edge("Notes/Ghost/Electric kilns.md", found.references[0])
    assert is_intact(vault)
    for run in [*reversed(found.runs), second, first]:
        if run.files:
            inside.ghost.undo(run.id)
    left = {path: data for path, data in inside.files().items() if ".web-cache" not in path}
    assert left == before and is_intact(vault)


@pytest.mark.parametrize("path", ["soul.md", "Notes/Kiln.md", "Notes/Ghost/a.md", "Agents/a.lua"])
def test_file_write_spares_them(inside, vault, path):
    body = f'ctx:call_tool("file_write", {{ path = "{path}", content = "x" }})'
    inside.write(
        "Agents/w/agent.lua",
        'return { name = "w", description = "A test.", tools = { "file_write" },'
        f" run = function(ctx) {body} end }}",
    )
    assert "cannot write" in inside.ghost.run("w").error and is_intact(vault)


def test_forgetting_a_chat_takes_only_ghosts_files(inside, vault):
    inside.reflect(SAID, NOTE, chat="one", time=T0)
    inside.ghost.forget(chat="one").apply()
    assert inside.holders("Rohde") == inside.holders("Talked.") == [] and is_intact(vault)


def test_as_a_read_only_folder(make_world, vault):
    world = make_world(search=Search(embeddings=False, folders=[str(vault)]))
    world.write("Cones.md", "Ours. [[Plan]]")
    hits = world.ghost.search("kiln")
    assert {(h.path, h.folder) for h in hits} == {(f"{vault}/{p}", str(vault)) for p in THEIRS}
    graph = world.ghost.graph()
    assert set(graph.edges()) == {
        (f"{vault}/Notes/Kiln.md", f"{vault}/References/Cones.md"),
        ("Cones.md", f"{vault}/Research/Plan.md"),
    }
    assert graph.nodes[f"{vault}/soul.md"]["folder"] == str(vault)
    assert "folder" not in graph.nodes["Cones.md"]

    def tool(name, path, more=""):
        return world.script(f'return ctx:call_tool("{name}", {{ path = "{path}"{more} }})', name)

    assert tool("file_read", vault / "soul.md").result == THEIRS["soul.md"]
    assert "closed" in tool("file_read", vault / ".obsidian/a.md").error
    assert "read-only" in tool("file_write", vault / "new.md", ', content = "x"').error
    assert "notes/Kiln.md" in world.reflect(SAID, NOTE).files
    (world.root / "notes/Link.md").symlink_to(vault / "soul.md")
    add = 'ctx:call_tool("note_write", { action = "append", title = "Link", body = "More." })'
    assert "read-only" in world.script(add, "note_write").error
    world.ghost.forget("kiln").apply()
    assert is_intact(vault) and not (vault / "new.md").exists()


def test_folders_in_the_config(tmp_path, vault):
    config = tmp_path / "config.toml"
    config.write_text('[search]\nembeddings = false\nfolders = ["vault", "vault/Notes", "gone"]\n')
    warnings = []
    with Ghost(vault / "Memory", config=load_config(config), notify=warnings.append) as ghost:
        (ghost.workspace / "notes/a.md").write_text("kiln")
        assert len(ghost.search("kiln")) == len(THEIRS) + 1
    assert "gone" in warnings[0]
    with pytest.raises(ConfigError, match="part of the workspace"):
        Ghost(vault, config=config)
