"""The manual, held against the product."""

import re
from pathlib import Path

import click
import pytest

from ghost.base.config import load_config
from ghost.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    return [text for language, text in FENCED.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unknown_words(line):
    """What `ghost` would not know of a command line: a command, or an option."""
    command, words = cli, re.sub(r"""".*?"|'.*?'| #.*|[\[\]]""", " ", line).split()[1:]
    wrong = []
    while words:
        word = words.pop(0)
        if word.startswith("-") and word != "-":
            options = command.get_params(click.Context(command))
            found = [o for o in options if word.split("=")[0] in o.opts + o.secondary_opts]
            wrong += [word] * (not found)
            if found and not found[0].is_flag and words and not words[0].startswith("-"):
                words.pop(0)
        elif isinstance(command, click.Group) and word.islower():
            if word not in command.commands:
                return [*wrong, word]
            command = command.commands[word]
    return wrong


@each_page
def test_links_lead_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert set(PAGES[1:]) <= listed


@each_page
def test_commands_and_their_options_exist(page):
    lines = re.findall(r"`(ghost\s[^`|]*)`", prose(page))
    lines += re.findall(r"(?m)^(?:\$ )?(ghost [^|>;\n]*)", "".join(blocks(page, "sh", "console")))
    assert {line: wrong for line in lines if (wrong := unknown_words(line))} == {}


def test_a_stale_command_would_be_noticed():
    assert unknown_words("ghost --workspace w agent replay 3fa9 --live # or --dead") == []
    assert unknown_words("ghost agent rerun") == ["rerun"]
    assert unknown_words('ghost search "a --b" --deep') == ["--deep"]


@each_page
def test_config_examples_load(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "config.toml").write_text(text)
        assert load_config(tmp_path / "config.toml").path, text


def test_the_architecture_names_real_files_and_every_package():
    named = set(re.findall(r"`([\w/.-]+)`", prose(ROOT / "docs/architecture.md")))
    files = {name for name in named if name.endswith((".py", ".lua"))}
    assert {
        f for f in files if not (ROOT / f).exists() and not (ROOT / "ghost" / f).exists()
    } == set()
    assert {path.parent.name for path in ROOT.glob("ghost/*/__init__.py")} <= named
