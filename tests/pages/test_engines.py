from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from ddgs.exceptions import DDGSException, TimeoutException

from ghost.base.config import Web, load_config
from ghost.base.errors import ConfigError, Refusal
from ghost.pages import engines
from ghost.pages.engines import Result, search_web

BRAVE = Web(brave_api_key_env="SEARCH_KEY")


@pytest.fixture
def brave(site, monkeypatch):
    monkeypatch.setattr(engines, "BRAVE_URL", site.url("/brave"))
    monkeypatch.setenv("SEARCH_KEY", "the-key\n")
    return site


@pytest.mark.parametrize("ending", ["", "/", "/search", "/search?q=x"])
def test_searxng_needs_no_place_in_allow_hosts(site, ending):
    found = search_web("celadon & glaze", Web(searxng_url=site.address + ending), limit=1)
    assert [(each.title, each.url) for each in found] == [("Celadon glazes", site.url("/glazes"))]
    assert site.queries == ["celadon & glaze"]


def test_results_are_web_pages_each_once(site):
    site.results = ["/kilns", "/kilns/#top", "magnet:?xt=1", "/clay"]
    found = search_web("x", site.web())
    assert [each.url for each in found] == [site.url("/kilns"), site.url("/clay")]


def test_the_query_is_masked_and_bounded(site):
    assert search_web("sk-test-EXAMPLE0000EXAMPLE0000EXAMPLE", site.web()) == []
    for query in (" ", "a " * 51, "a" * 401):
        with pytest.raises(Refusal, match="query is"):
            search_web(query, site.web())
    assert site.queries == ["[secret]"]


@pytest.mark.parametrize(
    ("status", "body", "fix"),
    [
        (403, "", r"Add json to search\.formats"),
        (429, "", r"server\.limiter"),
        (502, "", "Check its log"),
        (200, "<html>", "no search results in JSON"),
        (200, {"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]}, "CAPTCHA"),
    ],
)
def test_searxng_failures(site, status, body, fix):
    site.routes["/search"] = (status, {}, body)
    with pytest.raises(Refusal, match=fix):
        search_web("kiln", site.web())


def test_a_searxng_that_is_down_is_not_replaced(site, fence):
    fence.down.add("127.0.0.1")
    with pytest.raises(Refusal, match="Check that it is running"):
        search_web("kiln", site.web())


def test_brave(brave):
    row = {"title": "Pots &amp; pans", "url": "https://a.example", "description": "It&#x27;s hot"}
    brave.add("/brave", {"type": "search", "web": {"results": [row]}})
    assert search_web("pots", BRAVE, 99) == [Result("Pots & pans", row["url"], "It's hot")]
    assert brave.received[0].headers["x-subscription-token"] == "the-key"
    assert parse_qs(urlsplit(brave.received[0].path).query)["count"] == ["20"]
    brave.add("/brave", {"type": "search"})
    assert search_web("pots", BRAVE) == []


@pytest.mark.parametrize(
    ("status", "code", "fix"),
    [
        (422, "SUBSCRIPTION_TOKEN_INVALID", "refused the key"),
        (429, "", "quota"),
        (500, "", "later"),
    ],
)
def test_brave_failures(brave, status, code, fix):
    brave.routes["/brave"] = (status, {}, {"error": {"code": code}})
    with pytest.raises(Refusal, match=fix):
        search_web("pots", BRAVE)


def test_brave_without_its_key(brave, monkeypatch):
    monkeypatch.delenv("SEARCH_KEY")
    with pytest.raises(Refusal, match="variable SEARCH_KEY"):
        search_web("pots", BRAVE)


def test_ddgs_is_the_default_even_with_a_key_in_the_environment(monkeypatch):
    def text(query, max_results):
        return [{"title": query, "href": "https://a.example", "body": f"{max_results}\n rows"}]

    monkeypatch.setenv("BRAVE_API_KEY", "the-key")
    monkeypatch.setattr("ddgs.DDGS", lambda timeout: SimpleNamespace(text=text))
    assert search_web("pots", Web()) == [Result("pots", "https://a.example", "8 rows")]


@pytest.mark.parametrize("error", [DDGSException("No results found."), TimeoutException("late")])
def test_ddgs_failures(monkeypatch, error):
    def text(query, max_results):
        raise error

    monkeypatch.setattr("ddgs.DDGS", lambda timeout: SimpleNamespace(text=text))
    with pytest.raises(Refusal, match="wait a minute, or set searxng_url"):
        search_web("pots", Web())


@pytest.mark.parametrize("line", ['searxng_url = "wiki.lan:8"', 'brave_api_key_env = "BSAx1y2"'])
def test_bad_settings_name_their_line(tmp_path, line):
    (tmp_path / "c.toml").write_text(f"[web]\n{line}\n")
    with pytest.raises(ConfigError, match=r"c\.toml:2: 'web\.") as error:
        load_config(tmp_path / "c.toml")
    assert "BSAx" not in str(error.value)
