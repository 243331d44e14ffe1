"""The graph in other programs' formats. Titles, paths and relations stay text in each."""

from __future__ import annotations

import io
import json
import re

import networkx as nx

from ghost.search.graph import Graph

MERMAID_EDGES, MERMAID_CHARS = 500, 50_000  # what Mermaid draws unless it is configured for more

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Mermaid takes `direction LR` for a statement wherever it stands, even inside quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w ]|_|(?<=direction) ")


def as_json(graph: Graph) -> str:
    return json.dumps(nx.node_link_data(graph, edges="edges"), indent=2)


def as_graphml(graph: Graph) -> str:
    """GraphML has no lists and no null: tags and aliases are joined, empty values left out."""
    flat: Graph = nx.MultiDiGraph()
    for path, node in graph.nodes(data=True):
        values = {k: ", ".join(v) if isinstance(v, list) else v for k, v in node.items() if v}
        flat.add_node(_xml(path), **{key: _xml(value) for key, value in values.items()})
    for number, (source, target, kind) in enumerate(graph.edges(keys=True)):
        # The key becomes the edge's id, which must be unique in the file.
        flat.add_edge(_xml(source), _xml(target), f"e{number}", type=_xml(kind))
    written = io.BytesIO()
    nx.write_graphml_xml(flat, written)
    return written.getvalue().decode().rstrip()


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_mermaid(graph: Graph) -> str:
    ids = {path: f"n{number}" for number, path in enumerate(graph)}
    lines = ["flowchart LR"]
    for path, node in graph.nodes(data=True):
        label = _label(node["title"].strip() or path)
        lines.append(ids[path] + (f"([{label}])" if "url" in node else f"[{label}]"))
    for source, target, kind in graph.edges(keys=True):
        label = "" if kind == "link" else f"|{_label(kind)}|"
        lines.append(f"{ids[source]} -->{label} {ids[target]}")
    return "\n    ".join(lines)


def _label(text: str) -> str:
    coded = _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", " ".join(text.split()))
    return f'"{coded}"'


FORMATS = {"json": as_json, "graphml": as_graphml, "mermaid": as_mermaid}
