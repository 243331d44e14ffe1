"""The main text of an HTML page, as Markdown."""

from __future__ import annotations

import trafilatura


def read_html(text: str, url: str) -> tuple[str, str, str]:
    tree = trafilatura.load_html(text)
    if tree is None:
        return "", "", ""
    title = tree.findtext(".//title") or ""
    markdown = trafilatura.extract(
        tree, url=url, output_format="markdown", include_links=True, include_comments=False
    )
    return title, markdown or "", ""
