"""Remembering, correcting and removing on the caller's own word. Each is an undoable run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count

from ghost.base.errors import Conflict, InputError, Refusal
from ghost.base.paths import IDENTITY_FILES, OWN_FOLDER, is_users_file, real_path
from ghost.base.secrets import mask
from ghost.base.text import one_line
from ghost.memory import blocks, facts, identity, playbook
from ghost.memory.changes import ChangeSet
from ghost.memory.facts import Fact
from ghost.memory.landing import land
from ghost.memory.note import Note, extended, file_name
from ghost.memory.revision import Revision
from ghost.memory.words import strip_bullet
from ghost.provenance.leftovers import drop_if_empty, drop_layout
from ghost.runtime.runtime import Event as RunEvent
from ghost.runtime.runtime import Runtime
from ghost.store.edits import BY_HAND, REMOVAL, Edit
from ghost.store.runs import Run, new_run_id
from ghost.store.statements import Event, Receipt, Record
from ghost.tools.note_lookup import NoteLookup
from ghost.tools.note_manage import NoteManager

MAX_CHARACTERS = 10_000
MAX_TITLE_CHARACTERS = 300
OPERATOR = "operator"

_Edits = tuple[list[Edit], list[Edit]]


@dataclass(frozen=True)
class Removed:
    run: Run  # its parent is the run that saved the statement
    path: str
    deleted: bool  # nothing was left in the file, so it went too
    replaced: list[str]  # what the statement had taken the place of, which does not come back


def remember(
    runtime: Runtime, text: str, note: str | None, now: datetime, by: str = OPERATOR
) -> Run:
    """Without a `note` it is about the operator. `by` is who says so, if not they themselves."""
    text = _checked(text)
    path, title = _note_path(runtime, note) if note is not None else ("OPERATOR.md", None)

    def change(revision: Revision, run: str) -> _Edits:
        _check_rights(runtime, path, by)
        _check_front_matter(revision, path)
        changes = ChangeSet(revision)
        old, standing = changes.read(path), changes.standing(path)
        texts = _statements(path, text)
        same = {new: next(iter(facts.same_as(path, new, standing)), None) for new in texts}
        fresh = "\n".join(f"- {new}" for new in texts if not same[new])
        frame = None
        if old is None and title:
            fields = {"title": title, "archetype": "topic", "trust": 5, "created": f"{now:%F}"}
            aliases = {} if path.endswith(f"/{title}.md") else {"aliases": [title]}
            old = frame = Note.parse("").rewritten(fields | aliases, "\n")
        changes.write(path, extended(old or "", fresh), frame=frame)
        said = [
            Fact(path, (known.text if known else new), [_receipt(by, now)])
            for new, known in same.items()
        ]
        return land(revision, run, list(changes.changes.values()), said)

    return as_run(runtime, "remember", BY_HAND, None, now, change)


def correct(runtime: Runtime, id: str, text: str, now: datetime, by: str = OPERATOR) -> Run:
    text = _checked(text)

    def change(revision: Revision, run: str) -> _Edits:
        record = _standing(runtime, revision, id, by)
        file = revision.file(record.path)
        texts = _statements(record.path, _in_form_of(record.text, text))
        if texts == [record.text]:
            raise InputError(f"{record.path} says this already.")
        place = next(place for place in revision.places(file) if place.record is record)
        source = blocks.with_statement(place.block, record.text, " ".join(texts))
        if file.kind == "playbook":
            source = f"- {playbook.Entry('', text, playbook.SAID, now.date()).line}"
        is_alone = len(place.block.statements) == 1
        if not file.is_log and any(other.text in texts for other in revision.standing(file.path)):
            revision.cut(file, [record])
            texts = [
                new for new in texts if any(o.text == new for o in revision.standing(file.path))
            ]
        else:
            line = blocks.marked(place.block, None if is_alone else place.block.id, source)
            file.text = blocks.with_blocks(file.text or "", {place.block: line})
        time = max(now.timestamp(), record.said)
        cited = (_receipt(by, now),)
        heirs = [
            facts.save(revision, file.path, Event("saved", time, s, run, cited)) for s in texts
        ]
        record.events.append(Event("corrected", time, "", run, cited, heirs[0].id))
        facts.account_for(revision, run, file)
        return revision.edits([file.path])

    return as_run(runtime, "correct", BY_HAND, id, now, change)


def remove(runtime: Runtime, id: str, now: datetime, by: str = OPERATOR) -> Removed:
    """A statement of the diary takes the rest of its entry along."""
    found: list[tuple[str, bool, list[str]]] = []

    def change(revision: Revision, run: str) -> _Edits:
        record = _standing(runtime, revision, id, by)
        file, saver = revision.file(record.path), record.supports[0]
        going = [record]
        if file.is_log and saver.run:
            entry = (saver.run, saver.receipts)
            others = revision.standing(file.path)
            going = [r for r in others if (r.supports[0].run, r.supports[0].receipts) == entry]
        revision.cut(file, going)
        for each in going:
            each.events.append(Event("removed", max(now.timestamp(), each.said), run=run))
        if file.is_log and saver.run:
            edit = revision.store.edits.get(saver.run, file.path)
            drop_layout(revision, file, [edit] if edit else [])
        drop_if_empty(revision.store, file)
        older = [r for r in revision.predecessors(record) if r.ending and r.ending.kind != "merged"]
        found.append((file.path, file.text is None, [r.text for r in older]))
        return revision.edits([file.path])

    run = as_run(runtime, "remove-item", REMOVAL, id, now, change)
    return Removed(run, *found[0])


def manage_note(runtime: Runtime, action: str, title: str, into: str, now: datetime) -> Run:
    """`note_manage`, for the operator."""
    if not (isinstance(title, str) and isinstance(into, str)):
        raise InputError("Give a note's title or path as text.")
    title, into = (text.encode(errors="replace").decode() for text in (title, mask(into)))
    told: list[str] = []

    def change(revision: Revision, run: str) -> _Edits:
        changes = ChangeSet(Revision(runtime.store, revision.root, revision.now))
        lookup = NoteLookup(runtime.index, changes)
        manager = NoteManager(lookup, runtime.workspace, by_operator=True)
        told.append(manager.perform(action, title, into))
        return land(revision, run, list(changes.changes.values()), changes.facts)

    return replace(as_run(runtime, f"{action}-note", BY_HAND, None, now, change), result=told[0])


def as_run(
    runtime: Runtime,
    name: str,
    trigger: str,
    statement: str | None,
    now: datetime,
    change: Callable[[Revision, str], _Edits],
) -> Run:
    """`name` is what the list of runs calls it. No script is behind it."""
    store, id = runtime.store, new_run_id()
    runtime.hand_edits.take_in(now.timestamp())
    with runtime.writer.locked():
        revision = Revision(store, runtime.workspace.root, now.timestamp())
        try:
            edits, side_edits = change(revision, id)
        except Refusal as refusal:
            raise InputError(str(refusal)) from None
        subject = revision.get(statement)
        parent = subject.supports[0].run if subject and trigger == REMOVAL else None

        def record() -> None:
            args = {"item": statement} if statement else {}
            store.runs.add(name, trigger, args, now, parent=parent, id=id)
            # A family of its own, so that it counts toward nothing that an agent did.
            store.runs.update(id, root=id, depth=0, span=None, files=[edit.path for edit in edits])
            store.runs.update(id, status="done", started=now, ended=now)
            store.edits.add(id, edits)
            revision.save()

        runtime.writer.write(edits + side_edits, record)
    run = store.runs.get(id)
    runtime.emit(RunEvent("ended", run))
    return run


def _checked(text: str) -> str:
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise InputError(f"Give a text of up to {MAX_CHARACTERS:,} characters.")
    line = strip_bullet(one_line(text.encode(errors="replace").decode()))
    # One list item, which opens no comment, heading, quote, table or fence.
    return re.sub(r"^(?=[#>|]|```|~~~)", r"\\", re.sub("<!-+", "<!-", blocks.as_text(mask(line))))


def _in_form_of(old: str, text: str) -> str:
    """A correction of a table's row, a quote or a heading is one too. `text` has been checked."""
    if text.startswith(f"\\{old[:1]}") and old[:1] in "|>#":
        return text[1:]
    marker = re.match(r"\| ?|(?:> ?)+|#+ ", old)
    return marker[0] + text if marker and text else text


def _statements(path: str, text: str) -> Sequence[str]:
    if texts := facts.statements_of(path, text):
        return texts
    raise InputError("That text states nothing. Give a sentence.")


def _receipt(by: str, now: datetime) -> Receipt:
    return Receipt("", by, now.isoformat(timespec="seconds"))


def _note_path(runtime: Runtime, note: str) -> tuple[str, str]:
    title = one_line(note).removeprefix("[[").removesuffix("]]").strip()
    if not title or len(title) > MAX_TITLE_CHARACTERS:
        raise InputError(f"A note's title has 1 to {MAX_TITLE_CHARACTERS} characters.")
    if title in IDENTITY_FILES:
        return title, ""
    lookup = NoteLookup(
        runtime.index, ChangeSet(Revision(runtime.store, runtime.workspace.root, 0))
    )
    found = next(iter(lookup.meant(title)), None)
    if found and not is_users_file(found):
        return found, title
    if title.lower().endswith(".md") and not found:
        raise InputError(f"There is no note at {title}. Give a title to make one.")
    name, root = file_name(title) + f" ({OWN_FOLDER})" * bool(found), runtime.workspace.root
    paths = (real_path(root, f"notes/{name}{f' {n}' * (n > 1)}.md") for n in count(1))
    return next(path for path in paths if not (root / path).exists()), title


def _standing(runtime: Runtime, revision: Revision, id: str, by: str) -> Record:
    record = revision.get(id.strip().removeprefix("^")) if isinstance(id, str) else None
    if not record:
        raise Conflict(
            "That statement is not in memory: the id is mistyped, its run was undone, or it was "
            "forgotten. Nothing was changed."
        )
    _check_rights(runtime, record.path, by)
    _check_front_matter(revision, record.path)
    if not record.stands:
        raise Conflict(
            f"That text no longer stands in {record.path}: it was edited or removed meanwhile. "
            "Nothing was changed."
        )
    return record


def _check_front_matter(revision: Revision, path: str) -> None:
    """A note's receipts are there, and must change with its statements."""
    file = revision.file(path)
    try:
        Note.parse(file.text or "" if file.kind == "note" else "")
    except InputError as error:
        raise InputError(f"{path} cannot be changed until it is mended by hand: {error}") from None


def _check_rights(runtime: Runtime, path: str, by: str) -> None:
    if is_users_file(path):
        raise InputError(f"{path} is your own file, and Ghost does not change it.")
    if by != OPERATOR and (
        blocks.kind_of(path) in ("identity", "playbook")
        or identity.is_continuation([path], runtime.index.text, runtime.index.find_note)
    ):
        raise InputError(f"Only the operator's own words can change {path}. Name a note.")
