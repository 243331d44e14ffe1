"""Forgetting in two steps: a plan to look at, and applying it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ghost.base.clock import system_clock
from ghost.base.errors import Conflict, GhostError, InputError, StorageError
from ghost.base.paths import IDENTITY_FILES, section_of
from ghost.memory import blocks, receipts
from ghost.memory.merge import plain
from ghost.memory.places import MemoryFile
from ghost.memory.revision import Revision
from ghost.memory.words import Vocabulary, content_words, sentences
from ghost.provenance.forget import choosing
from ghost.provenance.forget.files import Cleaner, body_sentences, removed
from ghost.provenance.forget.matching import Test, Traces, blanked
from ghost.provenance.forget.paraphrases import paraphrases
from ghost.provenance.forget.records import UNFINISHED, Records
from ghost.runtime.dry_run import remove_dead
from ghost.runtime.runtime import Runtime
from ghost.store.edits import Edit
from ghost.store.statements import Record
from ghost.store.store import Store

# Given the chat, if any, and a test for sentences: how to erase each copy outside the workspace.
Outside = Callable[[str | None, Test], list[Callable[[], None]]]


@dataclass(frozen=True)
class FileLoss:
    path: str
    deleted: bool
    removed: list[str]


@dataclass(frozen=True)
class MessageLoss:
    chat: str
    message: str
    removed: list[str]


@dataclass(frozen=True)
class Kept:
    """Text that looks related and stays."""

    place: str
    text: str


@dataclass(frozen=True)
class Plan:
    """What would go. Nothing has gone until `apply` is called."""

    chat: str | None
    text: str | None
    files: list[FileLoss]
    messages: list[MessageLoss]
    titles: list[str]  # the chats that lose their title
    runs: list[str]  # whose log, arguments, result, undo data or held changes lose text
    ended: list[str]  # unfinished runs of the chat
    kept: list[Kept]
    is_empty: bool
    _apply: Callable[[Plan], None] = field(repr=False, compare=False)

    def apply(self) -> None:
        """Raises Conflict, and changes nothing, if more would go by now than this plan shows."""
        self._apply(self)


def plan(runtime: Runtime, text: str | None, chat: str | None, outside: Outside) -> Plan:
    if (text is None) == (chat is None):
        raise InputError("Name one thing to forget: a text or note, or a chat.")

    def apply(shown: Plan) -> None:
        runtime.hand_edits.take_in(system_clock().timestamp())
        with runtime.writer.locked():
            changes = _Changes(runtime, text, chat)
            if _losses(changes.files, changes.messages) - _losses(shown.files, shown.messages):
                raise Conflict("More would go now than was shown. Nothing was changed. Ask again.")
            if not shown.is_empty:
                for erase in outside(changes.scope.chat, changes.holds):
                    erase()
                changes.write()

    runtime.hand_edits.take_in(system_clock().timestamp())
    with runtime.writer.locked():
        _finish(runtime)
        changes = _Changes(runtime, text, chat)
        touched = dict.fromkeys(update.run for update in changes.records.updates())
    lost = changes.files or changes.messages or changes.titles or changes.scope.going or touched
    if phrase := changes.scope.phrase:
        listed = {kept.text for kept in changes.kept}
        similar = paraphrases(runtime.index, phrase.text, lambda s: s in listed or changes.holds(s))
        changes.kept += [Kept(place, sentence) for place, sentence in similar]
    runs = runtime.store.redactor.runs_of(changes.scope.chat)
    return Plan(
        chat=changes.scope.chat,
        text=text,
        files=changes.files,
        messages=changes.messages,
        titles=changes.titles,
        runs=[run for run in touched if run],
        ended=[run.id for run in runs if run.status in UNFINISHED],
        kept=changes.kept,
        is_empty=not (lost or outside(changes.scope.chat, changes.holds)),
        _apply=apply,
    )


def clear_private(runtime: Runtime) -> None:
    """Take what rests on private chats out of memory. What fails is left for the next tick."""
    store = runtime.store
    try:
        runtime.hand_edits.take_in(system_clock().timestamp())
        with runtime.writer.locked():
            cleared: set[str] = set()
            while waiting := store.chats.newly_private() - cleared:  # one may make another private
                cleared.add(chat := min(waiting))
                _Changes(runtime, None, chat, keeps_messages=True).write()
            _finish(runtime)
    except GhostError as error:
        runtime.notify(f"Private or forgotten text is not all removed yet: {error}")


def _finish(runtime: Runtime) -> None:
    """An earlier forgetting may have been cut short after its commit."""
    if runtime.store.settings.get("unswept"):
        _remove_copies(runtime)


def _losses(files: list[FileLoss], messages: list[MessageLoss]) -> set[tuple[str, ...]]:
    return {
        *((loss.path,) for loss in files if loss.deleted),
        *((loss.path, text) for loss in files for text in loss.removed),
        *((loss.chat, loss.message, text) for loss in messages for text in loss.removed),
    }


class _Changes:
    """All that one forgetting changes, worked out with the workspace locked."""

    def __init__(
        self, runtime: Runtime, text: str | None, chat: str | None, *, keeps_messages: bool = False
    ) -> None:
        self._runtime = runtime
        revision = Revision(runtime.store, runtime.workspace.root, system_clock().timestamp())
        self.scope = scope = (
            choosing.of_text(runtime, revision, text or "")
            if chat is None
            else choosing.of_chat(runtime, revision, chat, keeps_messages=keeps_messages)
        )
        for name in scope.whole.intersection(IDENTITY_FILES):
            raise InputError(f"{name} cannot go whole. Give the line to forget.")
        self.kept = [Kept(path, f"not checked: {why}") for path, why in scope.files.unread.items()]
        self.messages = self._messages()
        self.titles = self._titles()
        self._cleaner = Cleaner(scope)
        copies = {path for path in scope.files.texts if section_of(path) == "reflection"}
        edits = [self._edit(path) for path in scope.files.texts if path not in copies]
        self._cleaner.traces = Traces(self._gone(edits))
        self._cleaner.traces.spare(self._staying(edits))
        self.edits = self._with_records([*edits, *map(self._edit, sorted(copies))])
        self.files = [
            FileLoss(edit.path, edit.after is None, removed(edit.before or "", edit.after))
            for edit in self.edits
            if section_of(edit.path) != receipts.FOLDER
        ]
        self._lost = [] if keeps_messages else self._lost_databases()
        self.files += [FileLoss(f".state/{path.name}", True, []) for path in self._lost]
        deleted = {edit.path for edit in self.edits if edit.after is None}
        self.records = Records(runtime.store, scope, self._cleaner, deleted)

    def holds(self, sentence: str) -> bool:
        return self.scope.tells(sentence) or self._cleaner.traces.matches(sentence)

    def _lost_databases(self) -> list[Path]:
        """What is left of a lost database cannot be edited, so it goes whole if it has the text."""
        scope, found = self.scope, []
        for path in sorted(self._runtime.workspace.state.glob("lost-*")):
            texts = [*self._gone([]), scope.phrase.text if scope.phrase else scope.chat]
            try:
                held = path.read_bytes().decode(errors="replace").casefold()
            except OSError as error:
                self.kept.append(Kept(f".state/{path.name}", f"not checked: {error.strerror}"))
                continue
            if any(text and text.casefold() in held for text in texts):
                found.append(path)
        return found

    def _with_records(self, cleaned: list[Edit]) -> list[Edit]:
        """Change the records, and give the files the ids and receipts of what is left."""
        revision, edits = self.scope.revision, {edit.path: edit for edit in cleaned}
        files = {}
        records = (*self.scope.going, *self.scope.staying)
        for path in {record.path for record in records if record.id}:
            if path in edits and edits[path].before != edits[path].after:
                with suppress(InputError):  # an unmerged file is only cleaned
                    files[path] = revision.file(path)
        back = choosing.revise(self.scope)
        for path, file in files.items():
            file.text = (after := edits[path].after) and plain(after)
        for record in back:
            if record.path in files:
                self._put_back(record, files[record.path])
        for made in revision.edits(files):
            edits |= {edit.path: edit for edit in made}
        return [edit for edit in edits.values() if edit.before != edit.after]

    def _put_back(self, record: Record, file: MemoryFile) -> None:
        if file.text is None:  # it was all that the note had left
            self._cleaner.emptied.discard(file.path)
            file.text = plain(self._cleaner.clean(file.path, file.raw) or "")
        file.text = blocks.insert(file.kind, file.text, record.text, None)

    def _messages(self) -> list[MessageLoss]:
        scope = self.scope
        whole = self._runtime.chats.messages(scope.chat) if scope.chat else []
        found = [
            MessageLoss(r.chat, r.message, r.removed) for _, r in sorted(scope.messages.items())
        ]
        return [MessageLoss(m.chat, m.id, [m.content]) for m in whole] + found

    def _titles(self) -> list[str]:
        """A title sums up its chat, so one word in common with what goes is enough."""
        scope = self.scope
        return [
            chat.id
            for chat in self._runtime.store.chats.all()
            if chat.title
            and chat.id != scope.chat
            and (
                scope.tells(chat.title)
                or Vocabulary(*scope.said.get(chat.id, ())).shared(chat.title)
            )
        ]

    def _edit(self, path: str) -> Edit:
        before = self.scope.files.texts[path]
        after = self._cleaner.clean(path, before)
        if after is not None and after != before and self._cleaner.is_spent(path, after):
            self._cleaner.emptied.add(path)
            after = None
        return Edit(path, before, after)

    def _gone(self, edits: list[Edit]) -> Iterator[str]:
        scope = self.scope
        for edit in edits:
            if edit.after is None and section_of(edit.path) != "diary":
                yield edit.path
                yield PurePosixPath(edit.path).stem
        lost: list[Iterable[str]] = [*scope.said.values()]
        lost += [body_sentences(scope.files.texts.get(path)) for path in scope.whole]
        lost += [record.wordings for record in scope.going]
        lost += [extras.layout for extras in self._cleaner.extras.values()]
        for sentence in (sentence for group in lost for sentence in group):
            # "Thanks." tells nothing, and stands in many logs.
            if content_words(sentence) and (len(sentence) > 10 or not sentence[:-1].isalpha()):
                yield sentence

    def _staying(self, edits: list[Edit]) -> Iterator[str]:
        """Each sentence that stays. Those that resemble the fact are noted on the way."""
        scope, traces = self.scope, self._cleaner.traces

        def look(place: str, found: list[str]) -> Iterator[str]:
            for sentence in found:
                if (scope.phrase and scope.phrase.resembles(sentence)) or (
                    traces.matches(sentence) and len(content_words(sentence)) > 2
                ):
                    self.kept.append(Kept(place, sentence))
                yield sentence

        for edit in edits:
            if edit.after is not None and section_of(edit.path) != receipts.FOLDER:
                if scope.tells(PurePosixPath(edit.path).stem):
                    self.kept.append(Kept(edit.path, "its name, as it holds other text"))
                yield from look(edit.path, body_sentences(edit.after))
        for row in self._runtime.store.redactor.messages():
            if row.chat == scope.chat:
                continue
            redaction = scope.messages.get(row.seq)
            text = blanked(row.content, redaction.spans) if redaction else row.content
            yield from look(f"chat {row.chat}, message {row.id}", sentences(text))
        for chat in self._runtime.store.chats.ids() if scope.phrase else ():
            if scope.tells(chat):
                self.kept.append(Kept(f"chat {chat}", "its id"))

    def write(self) -> None:
        for path in self._lost:  # first, since only the records tell what to look for in them
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise StorageError(f"Cannot delete {path}: {error.strerror}.") from error
        self._runtime.writer.write(self.edits, self._record)
        # A run that began as the files were moved into place may have read the old ones.
        _outdate_running(self._runtime.store)
        _remove_copies(self._runtime)
        if self._runtime.store.settings.get("unswept"):
            self._runtime.notify("A dry run is under way. Its copy of the text goes when it ends.")

    def _record(self) -> None:
        store, chats, scope = self._runtime.store, self._runtime.chats, self.scope
        running = store.redactor.running()  # the updates end those of a forgotten chat
        self.records.is_applied = True
        for update in self.records.updates():
            update.apply()
        scope.revision.save()
        if scope.chat and scope.keeps_messages:
            chats.mark_cleared(scope.chat)
        elif scope.chat and chats.get(scope.chat):
            if len(chats.messages(scope.chat)) + len(scope.messages) != len(self.messages):
                raise Conflict("The chat has gone on meanwhile. Nothing was changed. Ask again.")
            chats.forget(scope.chat)
        # Redacting a message clears its chat's title, which may have nothing to do with it.
        redacted = (store.chats.get(r.chat) for r in scope.messages.values())
        titles = {chat.id: chat.title for chat in redacted if chat}
        for r in scope.messages.values():
            chats.redact(r.chat, r.message, blanked(r.content, r.spans))
        for id, title in (titles | dict.fromkeys(self.titles, "")).items():
            store.chats.set_title(id, title)
        _outdate_running(store, running)
        store.settings.set("unswept", 1)


def _outdate_running(store: Store, ended: Iterable[str] = ()) -> None:
    """Runs under way may have read the text. They log nothing more, and will be repeated."""
    with store.transaction():
        store.settings.increase("chats_revision")
        store.redactor.outdate([*ended, *store.redactor.running()])


def _remove_copies(runtime: Runtime) -> None:
    """Remove the copies that lie outside the transaction. Safe to repeat."""
    state = runtime.workspace.state
    try:
        runtime.index.purge()
        remove_dead(runtime.workspace)
        for pattern in ("*.prefix", "prefix.part"):
            for saved in (state / "model").glob(pattern):
                saved.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot delete {error.filename}: {error.strerror}. Delete it by hand."
        ) from error
    finally:
        truncated = runtime.store.redactor.truncate_log()
    if not truncated:
        raise StorageError(
            f"Another program is reading {runtime.workspace.database}, so forgotten text is "
            "still in its log. Close that program and run the same command again."
        )
    # A dry run may be killed before it has deleted its copy, so each tick looks again.
    runtime.store.settings.set("unswept", int(any((state / "rehearsals").glob("*"))))
