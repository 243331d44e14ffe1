"""Taking back one run's changes, and nothing else."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from ghost.base.errors import Conflict, InputError
from ghost.base.paths import section_of
from ghost.memory import blocks, reviews
from ghost.memory.changes import holds_statements
from ghost.memory.merge import merge, plain, restyle
from ghost.memory.places import MemoryFile
from ghost.memory.retraction import retract_run
from ghost.memory.revision import Revision
from ghost.memory.writer import read_raw
from ghost.provenance.leftovers import drop_if_empty, drop_layout
from ghost.provenance.moves import move_back
from ghost.runtime.runtime import Runtime
from ghost.store.edits import Edit
from ghost.store.runs import Run
from ghost.store.store import Store


@dataclass(frozen=True)
class Undone:
    run: Run
    files: list[str]
    cancelled: list[Run]  # descendants that had not finished
    finished: list[Run]  # descendants whose changes stand until they are undone too


def undo(runtime: Runtime, id: str, now: float) -> Undone:
    """The run's mark and its agent's state stay, so that the work is not done again by itself."""
    store, runs = runtime.store, runtime.store.runs
    runtime.hand_edits.take_in(now)
    with runtime.writer.locked():
        run = runs.find(id)
        if run.status != "done":
            advice = " Use `ghost reject`." if run.status == "held" else ""
            raise InputError(f"Run {run.id} is {run.status}, so it has nothing to undo.{advice}")
        revision = Revision(store, runtime.workspace.root, now)
        own = [edit for edit in store.edits.of_run(run.id) if not _is_shared(store, run, edit)]
        moved = {path for move in store.moves.of_run(run.id) for path in (move.old, move.new)}
        stated = {e.path: e for e in own if e.path in moved or holds_statements(store, e.path)}
        changed = _take_back(revision, run.id, move_back(revision, run.id, stated))
        edits, side_edits = revision.edits(dict.fromkeys([*changed, *sorted(moved)]))
        edits += [_reversed(revision, run, edit) for edit in own if edit.path not in stated]
        cancelled: list[str] = []

        def record() -> None:
            runs.update(run.id, status="undone")
            revision.save()
            store.moves.undo(run.id)
            store.notices.dismiss(run.id)
            reason = f"Its statement is gone, since run {run.id}, which saved it, was undone."
            store.edits.undo_removals(run.id, reason)
            for child in runs.descendants(run.id):
                if child.status not in ("done", "undone"):
                    reason = f"Cancelled when run {run.id} was undone."
                    runs.update(child.id, status="undone", error=reason, held=None, files=[])
                    cancelled.append(child.id)

        runtime.writer.write(edits + side_edits, record)
    return Undone(
        runs.get(run.id),
        sorted(edit.path for edit in edits if edit.before != edit.after),
        [runs.get(child) for child in cancelled],
        [child for child in runs.descendants(run.id) if child.status == "done"],
    )


def _take_back(revision: Revision, run: str, edits: dict[str, Edit]) -> list[str]:
    """Retract the run's events, and make the files agree. Returns those files."""
    records = revision.track(revision.store.statements.of_run(run))
    near = [*records, *(older for record in records for older in revision.predecessors(record))]
    files = {path: revision.file(path) for path in [*edits, *(record.path for record in near)]}
    made = [r for r in records if any(e.kind == "saved" and e.run == run for e in r.events)]
    stood = {record: record.text for path in files for record in revision.standing(path)}
    retract_run(revision, records, run)
    changed = []
    for path, file in files.items():
        edit = edits.get(path)
        if edit or {(r, r.text) for r in revision.standing(path)} != {
            pair for pair in stood.items() if pair[0].path == path
        }:
            keeps = any(record.stands and record.path == path for record in made)
            _restore(revision, file, edit, keeps=keeps)
            changed.append(path)
    return changed


def _restore(revision: Revision, file: MemoryFile, edit: Edit | None, *, keeps: bool) -> None:
    """`keeps` says that a statement of the run stays, and so must what stands around it."""
    versions = [file.text, edit and edit.before and plain(edit.before)]
    is_reversed = bool(edit and not keeps and _reverse_layout(revision, file, edit))
    going = defaultdict(list)
    for place in revision.places(file):
        if not place.record:  # the run's own, or an older one that has been taken back since
            going[place.block].append(place.text)
    file.text = file.text and blocks.cut(file.kind, file.text, going)
    present = {place.record for place in revision.places(file)}
    for record in revision.standing(file.path):
        if record not in present:
            earlier = next((text for text in versions if text and record.text in text), None)
            start = file.text if file.text is not None else _frame(revision.store, file.path)
            file.text = blocks.insert(file.kind, start, record.text, earlier)
    if edit and not is_reversed:
        drop_layout(revision, file, [edit])
    drop_if_empty(revision.store, file)


def _frame(store: Store, path: str) -> str:
    return next(iter(store.edits.frames(path)), "")


def _reverse_layout(revision: Revision, file: MemoryFile, edit: Edit) -> bool:
    """Reverse the edit line by line, with its headings and front matter, if that is possible."""
    before = plain(edit.frame or "" if edit.before is None else edit.before)
    after = plain(edit.after or "")
    if file.raw == edit.after or file.text == after:
        file.text, file.like = before, edit.before or ""
        return True
    if file.text is None:
        return False
    if file.kind == "review" and not after.startswith(before):  # it removed an earlier block
        file.text = reviews.undone(file.text, before, after)
        return True
    if file.is_log:  # entries look alike, and a diff could pair the lines of different ones
        added, text = after.removeprefix(before), file.text
        if added == after or added not in text:
            return False
        start = len(before) if text.startswith(after) else text.rfind(added)
        file.text = text[:start] + text[start + len(added) :]
        return True
    with suppress(Conflict):
        revision.rewrite(file, merge(*map(blocks.without_ids, (after, before, file.text))))
        return True
    return False


def _is_shared(store: Store, run: Run, edit: Edit) -> bool:
    """Whether it made a reference that another run's note has cited since."""
    if section_of(edit.path) != "references":
        return False
    link = f"[[{edit.path.removesuffix('.md')}]]"
    others = (other for _, other in store.edits.of_other_runs(run.id))
    return any(link in (other.after or "") and link not in (other.before or "") for other in others)


def _reversed(revision: Revision, run: Run, edit: Edit) -> Edit:
    """For a file that holds no statements."""
    now = read_raw(revision.root / edit.path)
    try:
        text = _without(edit, now)
    except Conflict as conflict:
        later = revision.store.edits.later_runs(run.id, edit.path, 5)
        advice = f" Later runs on it, which you could undo first: {', '.join(later)}." * bool(later)
        raise Conflict(
            f"Cannot undo run {run.id} in {edit.path}: {conflict}. Nothing was changed.{advice}"
        ) from None
    frames = revision.store.edits.frames(edit.path, created=True)
    is_bare = text is not None and plain(text).strip() in map(str.strip, frames)
    return Edit(edit.path, now, None if is_bare else text)


def _without(edit: Edit, now: str | None) -> str | None:
    """The file as it would be, had the edit not been made."""
    if now == edit.after:
        return edit.before
    # A backup that has been overwritten since belongs to the later change.
    if now == edit.before or edit.path.endswith(".md.bak"):
        return now
    if now is None:
        raise Conflict("it was moved or deleted")
    if edit.after is None:
        raise Conflict("the run deleted it, and there is another file there now")
    if edit.before is None and edit.frame is None:
        raise Conflict("the run made it, and it has been edited since")
    before = plain(edit.frame or "" if edit.before is None else edit.before)
    return restyle(merge(plain(edit.after), before, plain(now)), now)
