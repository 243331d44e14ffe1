"""Count what is caught in reports with swapped, denied and dead sources, on the real judge.

    python bench/reports.py FOLDER

FOLDER holds the saved pages that bench/reports.toml names, and is served on loopback. The claims
make one report in each vendor's shape. A scripted small model names the notes.

The claims are model-labelled, and no threshold was fitted on them. The true ones take turns at
being cited rightly, with a swapped source, and with a dead link whose page other claims cite.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from ghost import Ghost
from ghost.base.config import Config, Search

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from websites import Website, article

FILED = json.dumps({"title": "Claims", "kind": "topic", "tags": ["bench"]})


def perplexity(claims, urls):
    body = " ".join(f"{text}[^{urls.index(url) + 1}]" for text, url in claims)
    notes = "\n\n".join(f"[^{number}]: {url}" for number, url in enumerate(urls, 1))
    logo = '<img src="https://r2cdn.perplexity.ai/logo.png"/>'
    return f'{logo}\n\n# Claims\n\n## Overview\n\n{body}\n\n<div align="center">⁂</div>\n\n{notes}'


def gemini(claims, urls):
    body = " ".join(f"{text}{urls.index(url) + 1}" for text, url in claims)
    works = "\n".join(f"{n}. A, accessed May 3, 2026, [{u}]({u})" for n, u in enumerate(urls, 1))
    return f"# **Claims**\n\n## **Overview**\n\n{body}\n\n#### **Works cited**\n\n{works}"


def chatgpt(claims, urls):
    cited = "{} \ue200cite\ue202turn0search1\ue201 ([site]({}?utm_source=chatgpt.com#:~:text=a))"
    return "# Claims\n\n" + " ".join(cited.format(*claim) for claim in claims)


def planted(cases, site, turn):
    """Each claim's kind, the page that says it, and the address that it cites.

    The true claims take turns, so that over three reports each is cited rightly, swapped and dead.
    """
    pages = [site.url(f"/{name}") for name in cases]
    for number, (page, kinds) in enumerate(zip(pages, cases.values(), strict=True)):
        for place, text in enumerate(kinds["true"], turn):
            kind = ("right", "swapped", "dead")[place % 3]
            wrong = (
                pages[number - 1] if kind == "swapped" else site.url(("/gone", "/wall")[place % 2])
            )
            yield text, kind, page, page if kind == "right" else wrong
        yield from (
            (text, kind, page, page) for kind in ("denied", "unsaid") for text in kinds[kind]
        )


def outcome(text, page, statements, found):
    if text in statements:
        return "cites its page" if statements[text] == {page} else "CITES ANOTHER"
    if f"Unverified: {text}" in statements:
        return "unverified"
    return "kept out" if text in [claim.text for claim in found.denied] else "GARBLED"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    cases = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    pages = {f"/{name}": (folder / name).read_text() for name in cases}
    pages["/wall"] = article("Just a moment...", "Verify that you are human.")
    counts = Counter()
    with Website(pages) as site:
        config = Config(web=site.web(), search=Search(embeddings=False))
        for turn, shape in enumerate((perplexity, gemini, chatgpt)):
            claims = list(planted(cases, site, turn))
            cited = [(text, url) for text, _, _, url in claims]
            report = shape(cited, list(dict.fromkeys(url for _, url in cited)))
            with tempfile.TemporaryDirectory() as root, Ghost(root, config=config) as ghost:
                ghost.add_model(lambda request: FILED, small=True)
                start = time.monotonic()
                found = ghost.research(findings=report)
                print(f"{shape.__name__}: {len(claims)} claims in {time.monotonic() - start:.0f} s")
                statements = {s.text: {r.url for r in s.receipts} for s in ghost.statements()}
            for text, kind, page, _ in claims:
                counts[kind, result := outcome(text, page, statements, found)] += 1
                if result != {"denied": "kept out", "unsaid": "unverified"}.get(
                    kind, "cites its page"
                ):
                    print(f"  {kind}, {result}: {text}")
    for (kind, result), number in sorted(counts.items()):
        print(f"{kind:8} {result:15} {number}")


if __name__ == "__main__":
    main()
