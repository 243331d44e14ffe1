import contextlib
import json
import re
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.base.errors import InputError
from ghost.memory import markdown
from ghost.memory.markdown import Link, read_front_matter, split_front_matter, wiki_links
from ghost.tools.note_links import relinked


@pytest.mark.parametrize(
    ("text", "front", "body"),
    [
        ("---\na: 1\n---\nBody\n---\n", "a: 1\n", "Body\n---\n"),
        ("\ufeff---\r\na: 1\r\n---\r\nBody\r\n", "a: 1\r\n", "Body\r\n"),
        ("\n--- \na: 1\n---  ", "a: 1\n", ""),
        ("---\n---\nBody", "", "Body"),
        ("---\na: |\n  ---\n---\n", "a: |\n  ---\n", ""),
        ("---\nnever closed", None, "---\nnever closed"),
        ("\ufeffBody\n---\na\n---\n", None, "Body\n---\na\n---\n"),
    ],
)
def test_split(text, front, body):
    assert split_front_matter(text) == (front, body)


def test_values_stay_as_typed():
    front = "a: No\nb: 007\nc: 1.10\nd: 2026-02-30\ne: 5\nf: '5'\ng:\nh: [true, 0.5]\n1: 12:30\n"
    assert read_front_matter(front) == {
        **{"a": "No", "b": "007", "c": "1.10", "d": "2026-02-30", "e": 5, "f": "5"},
        **{"g": None, "h": [True, 0.5], "1": "12:30"},
    }
    assert read_front_matter("# only a comment\n") == {}
    assert read_front_matter("a: &x [1]\nb: *x\n") == {"a": [1], "b": [1]}
    assert read_front_matter("created: {{date}}\n") == {"created": {"date": None}}
    assert read_front_matter("a: !!python/name:os.getcwd x\n") == {"a": "x"}


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("a: 1\nsource: see: chapter 2\n", "line 3: .*mapping values"),
        ("a: 1\na: 2\n", "line 3: .*twice"),
        ("- a\n", "key: value"),
        ("a: 1\nb: \x01\n", "line 3: .*character"),
        ("a: &a [*a]\n", "undefined alias"),
        pytest.param(BOMB, "expand", id="bomb"),
        pytest.param(CHAIN, "nested", id="chain"),
        pytest.param("a: " + "[" * 100_000, "nest", id="deep"),
        pytest.param("a: " + "x" * 2**21, "longer", id="long"),
    ],
)
def test_bad_front_matter(front, message):
    with pytest.raises(InputError, match=message):
        read_front_matter(front)


@given(st.text("ab1:-[]{},&*!?|>'\"#%\n \t\ud800"))
def test_any_text_gives_plain_data_or_a_clear_error(front):
    with contextlib.suppress(InputError):
        fields = read_front_matter(front)
        assert json.loads(json.dumps(fields)) == fields


FILES = ["My Note", "x/B c", "../É"]


@pytest.mark.parametrize(
    ("body", "links"),
    [
        ("[[Kiln]] [[Kiln|it]] ![[Kiln#Use]] [[Kiln#^b1]] [[ Kiln.md ]]", [Link("Kiln")]),
        (
            "[[fired in>Kiln|it]] [[part_of > a/B]]",
            [Link("Kiln", "fired in"), Link("a/B", "part_of")],
        ),
        ("[[C#]] [[C# basics#Types]] [[C##Types]]", [Link("C#"), Link("C# basics")]),
        ("[[A|b > c]] [[A#b > c]] [[x -> y]] [[#Here]] [[]]", [Link("A"), Link("x -> y")]),
        ("| [[Kiln\\|it]] |\n|--|", [Link("Kiln")]),
        ("`[[Kiln]]`\n\n```\n[[Clay]]\n```\n[[Glaze]]", [Link("Glaze")]),
        ("> ~~~\n> [[A]]\n> ~~~\n\n    [[B]]\n\n``a ` [[C]]`` \\[[D]]", []),
        ("- a\n\t- [[a_b_*c*]](x)\n\n<div>\n[[B]]\n</div>", [Link("a_b_*c*"), Link("B")]),
        ("[a](My%20Note.md#Use) [b](<x/B c.md> 't') ![](../É.MD)", [*map(Link, FILES)]),
        ("[a](https://x.org/a.md) [b](mailto:a@x.org) ![](a.png) [c](#Here) [d](dir/)", []),
        ("[[1]](https://x.org) `[a](A.md)` [b](www.x.org/b) <https://x.org/[[c]]>", []),
        ("Text[^1]\n\n[^1]: [[A]]\n\n`x` [see [[B]]](https://x.org)", [Link("A"), Link("B")]),
        ("[it][k] [B][] [c]\n\n[K]: A.md\n[b]: <B.md> 't'\n[d]: D.md", [Link("A"), Link("B")]),
        ("[a][^1] [b] [[c]]\n\n[^1]: A\n\n[b]: [[B]]\n\n[c]: D", [Link("c"), Link("B")]),
        ("[[Blue\u00a0Glaze]]", [Link("Blue Glaze")]),
        ("[[[A]]] [[B [draft] 2]]", [Link("A"), Link("B [draft] 2")]),
    ],
)
def test_links(body, links):
    assert list(dict.fromkeys(wiki_links(body))) == links


PIECES = ["[[A]]", "![[B|b]]", "[[", "]]", "[", "]", "(", ")", "](https://x.org)", "](C.md)", "`"]
PIECES += ["\n", "\r", " ", "  ", "> ", "- ", "# ", "1. ", "!", "<", "|", "a", "~~~", "\\", "==="]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_the_quick_path_reads_as_the_parser_does(body):
    quick = wiki_links(body)
    with mock.patch.object(markdown, "_NEEDS_PARSER", re.compile("")):
        assert wiki_links(body) == quick


def test_a_rename_follows_a_reference_and_leaves_a_footnote():
    text = "[it][k]\r\n\r\n[k]: {}#Use 't'\r\n[^1]: Kiln\r\n[Ines]: Kiln is hot\r\n"
    moved = relinked(text.format("Kiln.md"), "a.md", Link("Kiln").__eq__, "b/Oven.md", "Oven")
    assert moved == text.format("b/Oven.md")
