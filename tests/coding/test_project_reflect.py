"""Project reflection with a model: what it is given, and how its answer lands."""

import json
import re
from datetime import timedelta

import pytest
from harness import LATER, T0, text_of

from ghost.base.config import Review
from ghost.base.errors import InputError, ProviderError, StorageError
from ghost.coding.project.handoffs import condensed

KEY = "sk-ant-api03-" + "aB3dE6gH9jK2mN5pQ8sT" * 4
ANSWER = json.dumps(
    {"conventions": [], "retries": [], "architecture": []}
    | {"gotchas": [{"text": "Seed the ledger first.", "sources": [1]}]}
)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def repo(tmp_path):
    put(tmp_path / "shop/CLAUDE.md", "# Shop\r\n")
    text = f"## Intent\nPay.\n## Gotchas & Surprises\n- Seed the ledger. {KEY}\n"
    put(tmp_path / "shop/.ghost/projects/pay/handoffs/2026-03-01-session.md", text)
    return tmp_path / "shop"


def reflect(world, repo, **options):
    world.play = lambda request: ANSWER
    return world.ghost.reflect_project(repo, now=T0, **options)


def given(world):
    """Each label's kind and the rest of it, with the text below."""
    prompt = world.requests[-1].turns[-1].content
    return re.findall(r"(?ms)^=== \[\d+\] ([\w ]+): (.*?) ===\n(.*?)(?=^===|\Z)", prompt)


def test_it_writes_the_repository_and_nothing_of_personal_memory(world, repo):
    put(repo / ".ghost/agents/project-reflection/agent.lua", "error('loaded')")
    put(repo / ".ghost/config.toml", "broken")
    before = world.files()
    result = reflect(world, repo)
    assert result.path == repo / ".ghost/resources/reflections/2026-03-10-shop.md"
    text = result.path.read_text()
    assert "## Gotchas\n\n- Seed the ledger first. (2026-03-01)" in text and text.count("## ") == 4
    assert world.files() == before and not world.ghost.search("ledger") and not world.ghost.chats()
    assert KEY not in text_of(world.requests[0]) and not world.holders(KEY)
    assert "+- Seed the ledger first." in world.ghost.show(result.run).diff
    again = reflect(world, repo)
    assert (again.status, again.path) == ("nothing_new", None)


def test_material_is_labelled_dated_and_in_order(world, repo, tmp_path):
    put(repo / ".wai/projects/old/handoffs/2025-01-01.md", "Ancient.")
    put(repo / ".ghost/projects/pay/handoffs/z.md", "\ufeff---\r\nDate: 2026/3/5\r\n---\r\nNew.")
    for number, folder in enumerate(("plans", "designs", "research"), 1):
        put(repo / f".ghost/projects/pay/{folder}/2026-02-0{number}.md", folder)
    put(repo / ".wai/resources/reflections/2026-01-01-shop.md", "Earlier.")
    result = reflect(world, repo, conversation=put(tmp_path / "talk.log", "{any text"))
    kinds, labels, texts = zip(*given(world), strict=True)
    assert kinds == ("Conversation", *["Handoff"] * 3, *["Document"] * 3, "Earlier reflection")
    assert "(2026-03-05)" in labels[1] and "(2026-03-01)" in labels[2] and "{any text" in texts[0]
    assert [n for n, label in enumerate(labels) if "possibly stale" in label] == [3]
    assert texts[2].startswith("## Gotchas & Surprises") and not result.cuts
    counts = {p.parent.name: p.read_text()[-2] for p in repo.glob(".ghost/*/*/.reflect-meta")}
    assert counts == {"shop": "3", "pay": "2", "old": "1"} and result.sessions_analyzed == 3

    narrow = reflect(world, repo, project="old")
    assert [kind for kind, *_ in given(world)][:2] == ["Handoff", "Earlier reflection"]
    assert narrow.sessions_analyzed == 1


@pytest.mark.parametrize(("window", "word"), [(128_000, "word "), (8192, "word "), (8192, "言葉")])
def test_limits_hold_and_cuts_are_told(make_world, repo, tmp_path, window, word):
    world = make_world(window=window)
    for day in range(60):
        name, text = f"{T0 - timedelta(days=day):%F}.md", f"{word * 20}\n" * 20
        for folder in ("projects/pay/handoffs", "projects/pay/plans", "resources/reflections"):
            put(repo / ".ghost" / folder / name, text)
    talk = put(tmp_path / "talk.txt", "OLDEST\n" + f"{word * 9}\n" * 9000 + "NEWEST")
    result = reflect(world, repo, conversation=talk)
    prompt = world.requests[0].turns[-1].content
    assert len(prompt) <= 100_000 and "NEWEST" in prompt and "OLDEST" not in prompt
    for kind, limit in {"Conversation": 30_000, "Handoff": 40_000, "Document": 30_000}.items():
        size = sum(len(text) for other, _, text in given(world) if other == kind)
        assert size <= limit and (window == 8192 or size > limit / 2)
    assert ("Earlier reflection" in prompt) and "handoffs/2026-03-10.md" in prompt
    assert len(result.cuts) == 4 and set(result.cuts) <= set(world.warnings)
    assert result.sessions_analyzed == prompt.count("] Handoff: ") < 61
    assert f"sessions_analyzed: {result.sessions_analyzed}\n" in result.path.read_text()


def test_a_transcript_is_read_as_its_messages(world, repo, tmp_path):
    rows = [{"role": "user", "content": "Use pnpm."}, {"role": "system", "content": "Noise."}]
    reflect(world, repo, conversation=put(tmp_path / "t.jsonl", "\n".join(map(json.dumps, rows))))
    assert given(world)[0][2].strip() == "user: Use pnpm." and not world.ghost.chats()
    reflect(world, repo, conversation=put(tmp_path / "empty.txt", "\n"))
    assert "empty.txt: holds no messages" in world.warnings[-1]
    with pytest.raises(InputError, match=r"gone\.txt"):
        reflect(world, repo, conversation=tmp_path / "gone.txt")


@pytest.mark.parametrize(
    "heading",
    ["# GOTCHAS AND SURPRISES", "**Gotchas & Surprises:**", "##Gotchas", "Gotchas\n-------"],
)
def test_a_weighty_heading_is_found_however_it_is_typed(heading):
    text = f"## Intent\nPay.\n## Empty\n<!-- a\nhint -->\n{heading}\n- One.\n"
    assert condensed(text) == "## Gotchas & Surprises\n- One.\n\n## Intent\nPay."


def test_with_nothing_to_read_no_model_is_called(world, tmp_path):
    put(tmp_path / "bare/AGENTS.md", "")
    put(tmp_path / "bare/.ghost/projects/a/plans/a.md", "A plan alone.")
    assert reflect(world, tmp_path / "bare").status == "nothing_to_read" and not world.requests


def test_an_outage_writes_nothing_and_leaves_nothing_to_pay_for(world, repo):
    before = files(repo)
    world.play = [ProviderError("Down.")]
    with pytest.raises(ProviderError, match="Nothing was written"):
        world.ghost.reflect_project(repo, now=T0)
    assert files(repo) == before and world.tick(LATER + timedelta(days=1)) == []
    assert reflect(world, repo).status == "written"


def test_writes_land_together_and_an_answer_is_not_paid_for_twice(world, repo):
    before = files(repo)
    (repo / "CLAUDE.md").chmod(0o444)
    with pytest.raises(StorageError, match="read-only"):
        reflect(world, repo)
    assert files(repo) == before
    (repo / "CLAUDE.md").chmod(0o644)
    assert reflect(world, repo).path.exists() and len(world.requests) == 1


def test_a_commit_cut_short_is_finished_at_the_next_start(world, repo, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ghost.memory.writer._swap", die)
        reflect(world, repo)
    world.restart()
    names = {path.name for path in files(repo)}
    assert names == {"CLAUDE.md", ".reflect-meta", "2026-03-01-session.md", "2026-03-10-shop.md"}
    assert "GHOST:REFLECT" in (repo / "CLAUDE.md").read_text()


def test_edits_during_the_run_and_after_it_are_kept(world, repo):
    world.play = lambda request: put(repo / "CLAUDE.md", "# Mine\r\n") and ANSWER
    result = world.ghost.reflect_project(repo, now=T0)
    (repo / "CLAUDE.md").write_bytes(b"Top\r\n" + (repo / "CLAUDE.md").read_bytes())
    world.ghost.undo(result.run)
    assert (repo / "CLAUDE.md").read_bytes() == b"Top\r\n# Mine\r\n" and not result.path.exists()


def test_undo_follows_no_link_made_since(world, repo, tmp_path):
    result = reflect(world, repo)
    outside = (repo / "CLAUDE.md").rename(tmp_path / "outside.md")
    (repo / "CLAUDE.md").symlink_to(outside)
    with pytest.raises(StorageError, match="link"):
        world.ghost.undo(result.run)
    assert "GHOST:REFLECT" in outside.read_text() and result.path.exists()


def test_no_other_way_of_running_it_reaches_the_repository(world, repo):
    result = reflect(world, repo)
    before = files(repo)
    args = world.ghost.show(result.run).args
    assert world.ghost.run("project-reflection", args).status == "done"
    world.ghost.replay(result.run)
    assert files(repo) == before


def test_review_holds_the_writes(make_world, repo):
    world = make_world(review=Review(all=True))
    before = files(repo)
    result = reflect(world, repo)
    assert result.status == "held" and files(repo) == before
    world.ghost.approve(result.run)
    assert result.path.exists()
    assert (repo / "CLAUDE.md").read_bytes().startswith(b"# Shop\r\n\r\n<!-- GHOST")
