import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.pages.urls import domain, find_urls, normalise

A = "https://a.example/kiln"
WIKI = "https://a.example/wiki/Cone_(pottery)"
PIECES = st.lists(st.sampled_from([*"ab/?&=#%.:@[]()é <>\\_", "%2F", "%28", "utm_x", "80"]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (A, "HTTPS://A.Example.:443/kiln/#top"),
        (A, f" {A}?utm_source=chatgpt.com&fbclid=1 "),
        (f"{A}?id=3", f"{A}/?UTM_Medium=x&id=3"),
        (WIKI, "https://a.example/wiki/Cone_%28pottery%29"),
        ("http://faß.example/Māori a", "http://xn--fa-hia.example:80/M%c4%81ori%20a"),
    ],
)
def test_spellings_of_one_page_are_equal(one, other):
    assert normalise(one) == normalise(other)


def test_different_pages_stay_different():
    ends = ["", "s", "/2", "?id=1", "?id=10", "?ref=main", "%2F2", "?a=1&b=2", "?a=1%26b=2"]
    urls = [A + end for end in ends] + ["https://a.example/Kiln", "https://a.example:80/kiln"]
    assert len(set(map(normalise, urls))) == len(urls)


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        (f"See {A}.", [A]),
        (f"(see {A}), or {WIKI}!", [A, WIKI]),
        (f"(as in {WIKI})", [WIKI]),
        (f'[a]({WIKI} "Title") [b]({A})[c]({A}2)', [WIKI, A, f"{A}2"]),
        (f"[{A}]({A}2)", [A, f"{A}2"]),
        (f"[a]({A}_Inc.).", [f"{A}_Inc."]),
        (f"[a](<{A} b>) <{WIKI}>", [f"{A}%20b", WIKI]),
        (r"[a](https://a.example/wiki/Cone\_\(pottery\))", [WIKI]),
        (f'[1]: {A} "Title"\r\n[^n]: Read {WIKI}.\r\n', [A, WIKI]),
        (f"{A}[1] and {A}.[^2] and {A}[1][2]", [A]),
        (f"**{A}** _{A}_ `{A}` '{A}' “{A}” ~~{A}~~ |{A}|", [A]),
        (f'<a href="{A}?a=1&amp;b=2&copy=3">', [f"{A}?a=1&b=2&copy=3"]),
        (f"{A}?a[]=1&b[0]=2", [f"{A}?a[]=1&b[0]=2"]),
        (f"见{A}。还有（{A}2）", [A, f"{A}2"]),
        (f"{A},{A}2; {A}—next", [A, f"{A}2"]),
        (f"https://b.example/2020/{A}", [f"https://b.example/2020/{A}"]),
        ("HTTP://[2001:db8::1]:8/a.", ["HTTP://[2001:db8::1]:8/a"]),
        ("Use https:// or http://..., not ftp://a.example", []),
    ],
)
def test_find_urls(text, urls):
    assert find_urls(text) == urls


def test_domain():
    assert domain("https://me@WWW.Example.org:8443/a") == "example.org"
    assert domain("http://bücher.example") == "xn--bcher-kva.example"
    assert domain("http://../") == domain("nothing") == domain("http://[") == "unknown"


@given(PIECES)
def test_any_text_is_handled(pieces):
    url = "https://" + "".join(pieces)
    assert re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", domain(url))
    assert all(found.startswith("https://") for found in find_urls(url))
    whole = "https://a.example/" + "".join(pieces)
    assert normalise(normalise(whole)) == normalise(whole)
