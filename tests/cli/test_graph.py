import subprocess
import sys

import networkx as nx
import pytest
from command import ghost, ghost_json

from ghost import Ghost

OLD, NEW = "references/pots/x.org/cones.md", "references/pots/x.org/cones-2.md"
PAGE = "---\nurl: https://x.org/cones\ntitle: Cones\nfetched: 2026-03-10\n---\nText."
FILES = {
    "notes/Kiln.md": f'---\ncited: ["[[{OLD[:-3]}]]"]\n---\n[[fires>Blue glaze]] [[Wheel]]',
    "notes/Blue glaze.md": f'---\ncited: ["[[{NEW[:-3]}]]", "[[clay]]"]\n---\n',
    "notes/Alone.md": "",
    OLD: PAGE,
    NEW: PAGE,
    "references/pots/x.org/clay.md": PAGE.replace("cones", "cones/clay"),
}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    root = tmp_path / "w"
    Ghost(root).close()
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    monkeypatch.setenv("GHOST_WORKSPACE", str(root))
    return root


def test_summary_and_node_link_data(root):
    assert "Links: 4 (cited 3, fires 1)" in ghost("graph").stdout
    printed = nx.node_link_graph(ghost_json("graph"), edges="edges")
    with Ghost(root) as memory:
        assert isinstance(memory.graph(), nx.MultiDiGraph)
        assert nx.utils.graphs_equal(printed, memory.graph())


def test_queries():
    fires = {"source": "notes/Kiln.md", "target": "notes/Blue glaze.md", "type": "fires"}
    assert ghost_json("graph", "backlinks", "blue", "glaze") == [fires]
    assert len(ghost_json("graph", "neighbours", "Blue glaze")) == 3
    assert ghost_json("graph", "path", "Blue glaze", "Kiln")["edges"] == [fires]
    assert "<- notes/Kiln.md  (fires)" in ghost("graph", "path", "Blue glaze", "Kiln").stdout
    assert "No links" in ghost("graph", "path", "Alone", "Kiln").stderr
    assert ghost("graph", "--json", "orphans").stdout.split() == ["[", '"notes/Alone.md"', "]"]
    assert ghost("graph", "unresolved").stdout == "notes/Kiln.md -> Wheel  (link)\n"
    assert "Did you mean 'notes/Kiln.md'?" in ghost("graph", "backlinks", "Kilm", code=1).stderr


def test_a_url_covers_its_versions_and_a_path_is_one_file():
    both = ["notes/Blue glaze.md", "notes/Kiln.md"]
    for url in ("https://X.org/cones/?utm_source=a#top", "x.org/cones"):
        assert [edge["source"] for edge in ghost_json("graph", "cites", url)] == both
    assert [edge["source"] for edge in ghost_json("graph", "cites", OLD)] == ["notes/Kiln.md"]
    assert ghost_json("graph", "cites", "Alone") == []
    error = ghost("graph", "cites", "https://x.org/cone", code=1).stderr
    assert "Did you mean 'https://x.org/cones'?" in error
    assert [source["cited_by"] for source in ghost_json("graph", "sources")] == [both, both[:1]]
    assert ghost("graph", "sources", "--limit", 1).stdout == "   2  Cones  https://x.org/cones\n"


def test_export_of_a_part():
    xml = ghost("graph", "export", "GraphML", "--around", "Kiln").stdout
    assert set(nx.parse_graphml(xml)) == {"notes/Kiln.md", "notes/Blue glaze.md", OLD}
    assert ghost("graph", "export", "mermaid").stdout.count("-->") == 4


def test_networkx_waits_until_a_graph_is_asked_for():
    script = "import sys, ghost.cli; ghost.Ghost().search('a'); sys.exit('networkx' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
