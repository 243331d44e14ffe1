"""A memory file as blocks that hold statements, and the block ids that mark them.

The ids are Obsidian's: ` ^k3f9a2` ends a paragraph or a list item, and stands on a line of its own
after a quote, a table or fenced code. All texts here are plain: no BOM, and \\n for line ends.
"""

import random
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from ghost.base import fences
from ghost.base.paths import IDENTITY_FILES, is_playbook, section_of
from ghost.memory import identity, playbook
from ghost.memory.conflicts import original_of
from ghost.memory.layout import LINK, statements, table_heads
from ghost.memory.markdown import split_front_matter, visible_lines
from ghost.memory.reviews import is_review
from ghost.memory.words import sentences, strip_bullet, without

# Kinds of file that runs only add to, and in which a repeated sentence is a new statement.
LOGS = ("diary", "review")

OWN_ID = r"[g-z]\d[a-z\d]{4}"
# A person who types at the end of a line leaves Ghost's id in the middle of it.
_ID = re.compile(rf"(?:^|(?<![ \t])[ \t]++)\^(?:([A-Za-z\d-]++)[ \t]*$|({OWN_ID})(?=[ \t]))")
# Editing also leaves one after another kind of space or none, in a quote, or two on one line.
_STRAY_ID = re.compile(rf"[^\S\n]?(?<![#\\])\^({OWN_ID})(?!\S)")
_ID_LINE = re.compile(r"[ \t]*\^([A-Za-z\d-]+)[ \t]*")
_HEADING = re.compile(r" {0,3}(?:#{1,6}(?:\s|$)|([-=*_])(?: *\1){2,} *$)")  # or a rule
_CACHED_CHARS = 2**14
_RANDOM = random.SystemRandom()


@dataclass(frozen=True)
class Block:
    form: str  # text (a paragraph or list item), structure (quote, table, code, math) or heading
    start: int  # its lines are [start:end]; an id on a line of its own lies in [end:stop]
    end: int
    stop: int
    source: str  # those lines, without the id
    id: str | None
    statements: tuple[str, ...] = ()


def kind_of(path: str) -> str | None:
    """identity, playbook, diary, review or note. None for a file that holds no statements."""
    if path in IDENTITY_FILES:
        return "identity"
    if is_playbook(path):
        return "playbook"
    if is_review(path):
        return "review"
    outside = section_of(path) in ("reflection", "references") or path.startswith(("/", "."))
    if outside or not path.lower().endswith(".md") or original_of(path):
        return None
    return "diary" if section_of(path) == "diary" else "note"


def new_id() -> str:
    """It starts with a letter past f and a digit, unlike a word or a hexadecimal id."""
    tail = _RANDOM.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=4)
    return "".join([_RANDOM.choice("ghijklmnopqrstuvwxyz"), _RANDOM.choice("0123456789"), *tail])


def has_own_id(text: str) -> bool:
    return bool(re.search(rf"\^{OWN_ID}\b", text))


def own_ids(text: str) -> set[str]:
    return set(re.findall(rf"\^({OWN_ID})\b", text))


def is_own_id(id: str | None) -> bool:
    return bool(re.fullmatch(OWN_ID, id or ""))


@lru_cache(maxsize=8)  # a commit reads each version of a file several times
def parse(kind: str, text: str) -> tuple[Block, ...]:
    shown = visible_lines(text)
    return tuple(
        replace(block, statements=_statements(kind, block, shown[block.start : block.end]))
        for block in _blocks(text.split("\n"), shown)
    )


def statements_in(kind: str, text: str) -> list[str]:
    return [statement for block in parse(kind, text) for statement in block.statements]


def _blocks(lines: list[str], shown: list[str]) -> Iterator[Block]:
    code = {span.start: span.stop for span in fences.blocks(shown, nested=True)}
    in_code = {number for span in code.items() for number in range(*span)}
    marks = [n for n, line in enumerate(shown) if line.strip() == "$$" and n not in in_code]
    code |= {first: last + 1 for first, last in zip(marks[::2], marks[1::2], strict=False)}
    start = 0
    while start < len(lines):
        end, first = start + 1, shown[start].lstrip()[:1]
        if not first:
            start = end
            continue
        if start in code or first in ">|" or _heads_table(shown, start):
            end = code.get(start, end)
            while start not in code and end < len(lines) and _goes_on(first, shown[end]):
                end += 1
            at = end + (end < len(lines) and not lines[end].strip())
            found = _ID_LINE.fullmatch(lines[at]) if at < len(lines) else None
            source, stop = "\n".join(lines[start:end]), at + 1 if found else end
            block = Block("structure", start, end, stop, source, found[1] if found else None)
        elif _HEADING.match(shown[start]):
            block = Block("heading", start, end, end, lines[start], None)
        else:
            while end < len(lines) and end not in code and _continues(shown, start, end):
                end += 1
            last, id = lines[end - 1], None
            if found := _ID.search(shown[end - 1]):
                cut = found.end() - len(found[0].lstrip())
                last, id = last[:cut].rstrip() + last[found.end() :], found[1] or found[2]
            block = Block("text", start, end, end, "\n".join([*lines[start : end - 1], last]), id)
        if start not in code and (stray := _STRAY_ID.search(block.source)):
            block = replace(block, source=_STRAY_ID.sub("", block.source), id=block.id or stray[1])
        yield block
        start = block.stop


def _heads_table(shown: list[str], number: int) -> bool:
    return "|" in shown[number] and bool(table_heads("\n".join(shown[number : number + 2])))


def _goes_on(first: str, line: str) -> bool:
    """Whether a line belongs to the quote or table that starts with this character."""
    return line.lstrip()[:1] == first if first in ">|" else "|" in line and not is_item(line)


def _continues(shown: list[str], start: int, number: int) -> bool:
    line = shown[number]
    if not line.strip() or line.lstrip()[0] in ">|" or _HEADING.match(line) or is_item(line):
        return False
    if _heads_table(shown, number):
        return False
    return not _ID.search(shown[number - 1]) and (line[0] in " \t" or not is_item(shown[start]))


def is_item(line: str) -> bool:
    return strip_bullet(line) != line.strip()


def _statements(kind: str, block: Block, shown: list[str]) -> tuple[str, ...]:
    if block.form == "text":
        shown[-1] = _ID.sub("", shown[-1], count=1)
    text = "\n".join(shown)
    is_verbatim = _STRAY_ID.search(block.source)  # as code is
    return _statements_in_block(kind, block.form, text if is_verbatim else _STRAY_ID.sub("", text))


@lru_cache(maxsize=512)  # a file's next version has nearly all the same blocks
def _statements_in_block(kind: str, form: str, text: str) -> tuple[str, ...]:
    if kind == "note" or (kind == "diary" and form != "heading"):
        return tuple(statements(text))
    if form == "heading" or identity.continuation(text):
        return ()
    if kind == "playbook":
        return tuple(filter(None, [playbook.entry_of("", strip_bullet(text)).text]))
    return tuple(sentences(text))


def without_ids(text: str) -> str:
    """What prompts, hits and tools get to see."""
    if "^" not in text:
        return text
    front, body = split_front_matter(text)
    # Receipts are most of a note, and have no ids: empty front matter stands in for them.
    head, rest = ("", text) if front is None else ("---\n---\n", body)
    strip = _without_ids if len(rest) < _CACHED_CHARS else _long_without_ids
    return text.removesuffix(rest) + strip(head + rest).removeprefix(head)


@lru_cache(maxsize=128)  # a write to a long note reads all its parts, which seldom change
def _without_ids(text: str) -> str:
    found = _blocks(text.split("\n"), visible_lines(text))
    return with_blocks(text, {block: block.source for block in found if block.id})


_long_without_ids = lru_cache(maxsize=2)(_without_ids.__wrapped__)


def as_text(text: str) -> str:
    """A caller's text, so that none of it passes for an id. Ghost's own ids are dropped."""
    lines = text.split("\n")
    for number, is_code in enumerate(fences.in_code(lines, nested=True)):
        while not is_code and (found := _ID.search(line := lines[number])):
            kept = "" if is_own_id(found[1] or found[2]) else found[0].replace("^", "\\^")
            lines[number] = line[: found.start()] + kept + line[found.end() :]
    return "\n".join(lines)


def marked(block: Block, id: str | None, source: str | None = None) -> str:
    """The block's lines, or those of `source` in its place, with that id."""
    source = block.source if source is None else source
    if not (id and source.strip()) or block.form == "heading":
        return source
    return f"{source}\n\n^{id}" if block.form == "structure" else f"{source.rstrip()} ^{id}"


def with_blocks(text: str, changed: Mapping[Block, str | None]) -> str:
    """`text` with other lines for these blocks. A block that goes takes one blank line with it."""
    lines = text.split("\n")
    for block in sorted(changed, key=lambda block: -block.start):
        new, at = changed[block], block.start
        lines[at : block.stop] = [] if new is None else new.split("\n")
        if block.form == "structure" and new and new != block.source and "\n\n^" in new[-40:]:
            after = at + new.count("\n") + 1
            lines[after:after] = [""] * bool(after < len(lines) and lines[after].strip())
        elif new is None and at == len(lines):  # the last line had no end of its own
            lines.append("")
        elif new is None and not lines[at].strip() and (at == 0 or not lines[at - 1].strip()):
            del lines[at - 1 if 0 < at == len(lines) - 1 else at]
    return "\n".join(lines)


def with_ids_of(kind: str, text: str, old: str) -> str:
    """`text`, which has no ids, with those of `old` on the blocks that both have."""
    lines, same = old.split("\n"), defaultdict(list)
    for block in reversed(parse(kind, old)):
        same[block.source].append(block)
    twins = {block: same[block.source].pop() for block in parse(kind, text) if same[block.source]}
    changed = {new: "\n".join(lines[was.start : was.stop]) for new, was in twins.items() if was.id}
    # A block of links has no record to give it a person's id back once its links have changed.
    left = (block for found in same.values() for block in found if not block.statements)
    ids = {LINK.sub("", block.source): block.id for block in left if block.id}
    for block in parse(kind, text) if ids else ():
        if block not in twins and (id := ids.pop(LINK.sub("", block.source), None)):
            changed[block] = marked(block, id)
    return with_blocks(text, changed)


def cut(kind: str, text: str, going: Mapping[Block, Collection[str]]) -> str:
    """`text` less these statements of these blocks."""
    changed: dict[Block, str | None] = {}
    for block, unwanted in going.items():
        left = block.source
        for statement in unwanted:
            # A comment may stand where the sentence would end.
            shorter = without(left, statement)
            left = left.replace(statement, "", 1) if shorter == left else shorter
        if len(unwanted) < len(block.statements):
            changed[block] = marked(block, block.id, left)
        else:  # only a person's comment is worth keeping
            changed[block] = left if kind != "playbook" and "<!--" in left else None
    rest = with_blocks(text, changed)
    # An identity entry brings no blank line to the end of its file, so it takes none away.
    return rest + "\n" * (kind == "identity" and text.startswith(rest + "\n"))


def with_statement(block: Block, old: str, new: str) -> str:
    """The block's lines with `new` in the place of one of its statements."""
    start = 0
    for earlier in block.statements[: block.statements.index(old)]:
        start = max(block.source.find(earlier, start), 0) + len(earlier)
    return block.source[:start] + block.source[start:].replace(old, new, 1)


def insert(kind: str, text: str, statement: str, earlier: str | None) -> str:
    """`text` with a statement back in the place that it had in an `earlier` version."""
    old, new = parse(kind, earlier or ""), parse(kind, text)
    number = next((n for n, block in enumerate(old) if statement in block.statements), None)
    if number is None:
        return f"{text and text.removesuffix(chr(10)) + chr(10)}- {statement}\n"
    was, lines = old[number], text.split("\n")
    present = {block.id or block.source: block for block in new} | {b.source: b for b in new}
    rest = present.get(was.id or "") or present.get(without(was.source, statement))
    if rest and statement not in rest.statements and set(rest.statements) <= set(was.statements):
        absent = set(was.statements) - {statement, *rest.statements}
        source = was.source
        for other in absent:
            source = without(source, other)
        return with_blocks(text, {rest: marked(rest, rest.id, source)})
    source = was.source
    for other in set(was.statements) - {statement}:
        source = without(source, other)
    before = next((present[b.source] for b in reversed(old[:number]) if b.source in present), None)
    at = before.stop if before else new[0].start if new else len(lines) - (lines[-1] == "")
    added = source.split("\n")
    is_list = is_item(added[0])
    tight = is_list and number and old[number - 1].stop == was.start
    if before and not tight and not (is_list and is_item(before.source.partition("\n")[0])):
        added.insert(0, "")
    if at < len(lines) and lines[at].strip() and not (is_list and is_item(lines[at])):
        added.append("")
    return "\n".join([*lines[:at], *added, *(lines[at:] or [""])])


def without_layout(kind: str, text: str, written: Collection[str]) -> str:
    """`text` less those of these blocks that hold no statement, unless they still head one."""
    going: dict[Block, str | None] = {}
    below: list[Block] = []  # what stays after the block at hand, the nearest last
    for block in reversed(parse(kind, text)):
        if block.statements or block.source not in written or _heads(block, below):
            below.append(block)
        else:
            going[block] = None
    return with_blocks(text, going)


def _heads(block: Block, below: list[Block]) -> bool:
    def level(heading: Block) -> int:
        return heading.source.strip().partition(" ")[0].count("#")

    if not below:
        return False
    following = below[-1]
    if block.form == "heading":
        return following.form != "heading" or not 0 < level(following) <= level(block)
    return block.source.rstrip("*_ ").endswith(":") and is_item(following.source.split("\n")[0])
