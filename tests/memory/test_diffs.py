import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.memory import diffs
from ghost.memory.diffs import file_diffs

LINES = st.lists(st.sampled_from(["a", "b", "c", "d", "", "+x", "--- y"]), max_size=25)


def text(lines):
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize("compared", [0, 400])
@given(LINES, LINES)
def test_the_lines_are_numbered_rightly_and_account_for_the_change(compared, old, new):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diffs, "COMPARED_LINES", compared)
        (diff,) = file_diffs([("a.md", text(old), text(new))])
    for side, lines in (("old", old), ("new", new)):
        shown = [(getattr(line, side), line.text) for line in diff.lines if getattr(line, side)]
        assert all(lines[number - 1] == words for number, words in shown)
        assert [number for number, _ in shown] == sorted({number for number, _ in shown})
    removed = {line.old for line in diff.lines if line.kind == "removed"}
    added = {line.new for line in diff.lines if line.kind == "added"}
    assert [x for n, x in enumerate(old, 1) if n not in removed] == [
        x for n, x in enumerate(new, 1) if n not in added
    ]
    assert (diff.added, diff.removed, diff.cut) == (len(added), len(removed), False)


def test_line_ends_and_a_bom_are_no_change():
    (diff,) = file_diffs([("a.md", "\ufeffone\r\ntwo\r\n", "one\ntwo\nthree")])
    assert [(line.kind, line.text) for line in diff.lines if line.kind != "same"] == [
        ("added", "three")
    ]


def test_two_far_changes_in_a_long_file_are_two_lines():
    old = [f"line {n}" for n in range(50_000)]
    (diff,) = file_diffs([("a.md", text(old), text(["first", *old, "last"]))])
    assert (diff.added, diff.removed, diff.cut, len(diff.lines)) == (2, 0, False, 9)


def test_every_bound_says_that_it_cut():
    wide, long = ("wide.md", None, "x" * 10**6), ("long.md", "line\n" * 10_000, None)
    found = file_diffs([wide, *[long] * 200])
    assert len(found) == diffs.MAX_FILES and all(diff.cut for diff in found)
    assert sum(len(diff.lines) for diff in found) == diffs.TOTAL_LINES
    assert len(found[0].lines[0].text) == diffs.LINE_CHARACTERS
    assert (found[-1].kind, found[-1].removed) == ("deleted", 10_000)
