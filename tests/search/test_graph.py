import json
import xml.etree.ElementTree as ET

import networkx as nx
import pytest

from ghost.base.errors import InputError
from ghost.search import export, queries

PAGE = "---\nurl: {url}\ntitle: {title}\nfetched: 2026-03-10T09:00:00+00:00\n---\n{body}"


def build(memory, files):
    for path, text in files.items():
        memory.write(path, text)
    return memory.index.graph()


def edges(graph):
    return sorted(graph.edges(data="type"))


def dangling(graph):
    return [link["target"] for link in graph.graph["unresolved"]]


VAULT = {
    "Top.md": "",
    "notes/Top.md": "",
    "notes/Kiln.md": "---\naliases: [The Oven, Clay]\n---\n",
    "notes/Clay.md": "",
    "notes/Blue glaze.md": "",
    "notes/Cafe\u0301.md": "",
    "notes/Node.js.md": "",
    "notes/here/Twin.md": "",
    "notes/x/Twin.md": "",
    "notes/x/Far.md": "",
    "notes/longer/Far.md": "",
    "notes/20260310.md": "---\ntitle: Firing log\n---\n",
    "notes/C.md": "",
    "notes/C sharp.md": "---\ntitle: C#\n---\n",
    "notes/F sharp.md": "",
    "notes/a b.md": "---\ntitle: 'a:b'\n---\n",
    "notes/a b 2.md": "---\ntitle: a/b\n---\n",
    "notes/Issue.md": "",
    "notes/Issue 12.md": "---\ntitle: 'Issue #12'\n---\n",
    "notes/Clay Kiln.md": "---\ntitle: Clay > Kiln\n---\n",
    "notes/Untitled.md": "",
}


@pytest.mark.parametrize(
    ("link", "path"),
    [
        ("[[Kiln|it]] [[kILN#Use]] ![[Kiln#^b1]] [[Kiln.md]] [[Kiln# Use]]", "notes/Kiln.md"),
        ("[[notes/Kiln]] [[/notes/Kiln]] [[../Kiln]] [x](../Kiln.md#Use)", "notes/Kiln.md"),
        ("[[the oven]]", "notes/Kiln.md"),
        ("[[Clay]]", "notes/Clay.md"),
        ("[x](Blue%20glaze.md) [y](<Blue glaze.md>)", "notes/Blue glaze.md"),
        ("[[Caf\u00e9]]", "notes/Cafe\u0301.md"),
        ("[[Node.js]]", "notes/Node.js.md"),
        ("[[Top]]", "Top.md"),
        ("[[Twin]] [[./Twin]]", "notes/here/Twin.md"),
        ("[[x/Twin]]", "notes/x/Twin.md"),
        ("[[Far]]", "notes/x/Far.md"),
        ("[[Firing log]]", "notes/20260310.md"),
        ("[[C#]] [[C##Types]] [[c#|it]]", "notes/C sharp.md"),
        ("[[F#]]", "notes/F sharp.md"),
        ("[[a/b]]", "notes/a b 2.md"),
        ("[[Issue #12]] [[Issue #12|it]] [[Issue #12#Fix]]", "notes/Issue 12.md"),
        ("[[Issue#Fix]]", "notes/Issue.md"),
        ("[[Clay > Kiln]]", "notes/Clay Kiln.md"),
    ],
)
def test_link_forms(memory, link, path):
    graph = build(memory, VAULT | {"notes/here/From.md": link})
    assert edges(graph) == [("notes/here/From.md", path, "link")]
    assert dangling(graph) == []


def test_what_is_missing_is_listed_and_attachments_are_not(memory):
    missing = ["./Kiln", "/Kiln", "???", "C# basics", "Vue.js", "otes/Kiln", "y/Kiln"]
    text = " ".join(f"[[{name}]]" for name in missing) + " ![[a.PNG]] [[b.pdf#page=2]] [[c.base]]"
    graph = build(memory, VAULT | {"notes/here/From.md": text})
    assert (edges(graph), dangling(graph)) == ([], missing)
    assert len(graph) == len(VAULT) + 1


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_types_and_what_is_no_link(memory, newline):
    note = """---
archetype: concept
tags: "#pots, fire"
cited: ["[[references/pots/x.org/Cones]]"]
up: [[B]]
evidence:
  - quote: "see [[C]]"
---
[[B]] [[B|again]] [[fired in>B]] `[[C]]`

```
[[C]]
```
"""
    page = PAGE.format(url="https://x.org/c", title="'[[C]]'", body="[[C]] [[Nowhere]] [c](C.md)")
    files = {"A.md": "\ufeff" + note.replace("\n", newline), "B.md": "", "C.md": ""}
    files |= {
        "references/pots/x.org/Cones.md": page,
        ".trash/D.md": "[[C]]",
        "skills/e/SKILL.md": "",
    }
    graph = build(memory, files)
    assert edges(graph) == [
        ("A.md", "B.md", "fired in"),
        ("A.md", "B.md", "link"),
        ("A.md", "B.md", "up"),
        ("A.md", "references/pots/x.org/Cones.md", "cited"),
    ]
    assert (len(graph), dangling(graph)) == (4, [])
    assert graph.nodes["A.md"] == {
        "title": "A",
        "kind": "notes",
        "archetype": "concept",
        "tags": ["pots", "fire"],
        "aliases": [],
    }
    assert graph.nodes["references/pots/x.org/Cones.md"]["url"] == "https://x.org/c"


def test_a_stored_page_draws_no_links_but_a_persons_reference_has_them(memory):
    page = PAGE.format(url="https://x.org", title="Bank", body="")
    files = {"references/p.md": page, "references/mine.md": "[[A]]", "A.md": "[[Bank]]"}
    graph = build(memory, files)
    assert (edges(graph), dangling(graph)) == ([("references/mine.md", "A.md", "link")], ["Bank"])


def test_bad_front_matter_costs_no_link_and_makes_none(memory):
    front = 'source: see: 2\ntags: [B]\nup: "[[B]]"\nevidence: ["[[C]]"]'
    graph = build(memory, {"A.md": f"---\n{front}\n---\n[[B]]", "B.md": "", "C.md": ""})
    assert edges(graph) == [("A.md", "B.md", "link"), ("A.md", "B.md", "up")]
    assert "A.md" in memory.warnings[0]


def test_hand_edits_show_at_once_and_the_index_can_be_deleted(memory):
    assert dangling(build(memory, {"A.md": "[[B]] [[C]]", "C.md": "[[A]]"})) == ["B"]
    (memory.root / "C.md").rename(memory.root / "B.md")
    graph = build(memory, {"B.md": "[[of>A]]"})
    assert edges(graph) == [("A.md", "B.md", "link"), ("B.md", "A.md", "of")]
    assert dangling(graph) == ["C"]
    (memory.workspace.state / "index.db").unlink()
    assert export.as_json(memory.index.graph()) == export.as_json(graph)


def test_secrets_and_removed_links_are_not_kept(memory):
    key = "sk-test-EXAMPLE0000EXAMPLE0000EXAMPLE"
    build(memory, {"A.md": f"---\ntags: [{key}]\n---\n[[{key}]] [[B|{key}]] [[Zanzibar]]"})
    assert key.encode() not in memory.stored_bytes()
    (memory.root / "A.md").unlink()
    memory.index.purge()
    assert b"Zanzibar" not in memory.stored_bytes()


def test_paths_orphans_and_names(memory):
    files = {"Kiln.md": "[[Clay]]", "Clay.md": "", "Glaze.md": "[[on>Clay]]", "SOUL.md": ""}
    graph = build(memory, files | {"Alone.md": "[[Alone]] [[Nobody]]"})
    assert queries.path_between(graph, "kiln", "[[Glaze|it]]") == ["Kiln.md", "Clay.md", "Glaze.md"]
    assert queries.path_between(graph, "Kiln", "Alone") == []
    assert queries.orphans(graph) == ["Alone.md"]
    assert list(queries.around(graph, "Kiln", 1)) == ["Clay.md", "Kiln.md"]
    with pytest.raises(InputError, match=r"Did you mean 'Glaze\.md'"):
        queries.find(graph, "glase")


def test_titles_stay_text_in_exports(memory):
    title = 'a"] --> x["<b>&`#1;` %% direction LR \x01 陶'
    note = f'---\ntitle: {json.dumps(title)}\ntags: [a, b]\n"k\\"|": "[[B]]"\n---\n[[B]]'
    graph = build(memory, {"A.md": note, "B.md": "[[A]]"})
    assert edges(nx.node_link_graph(json.loads(export.as_json(graph)), edges="edges")) == edges(
        graph
    )

    xml = export.as_graphml(graph)
    read = nx.parse_graphml(xml)
    assert edges(read) == edges(graph)
    assert read.nodes["A.md"]["title"] == title.replace("\x01", "\\u0001")
    assert read.nodes["A.md"]["tags"] == "a, b"
    assert len({edge.get("id") for edge in ET.fromstring(xml).findall(".//{*}edge")}) == 3

    assert export.as_mermaid(graph).split("\n    ") == [
        "flowchart LR",
        'n0["a#34;#93; #45;#45;#62; x#91;#34;#60;b#62;#38;#96;#35;1#59;#96; #37;#37; '
        'direction#32;LR #1; 陶"]',
        'n1["B"]',
        'n0 -->|"k#34;#124;"| n1',
        "n0 --> n1",
        "n1 --> n0",
    ]
