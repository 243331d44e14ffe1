from __future__ import annotations

from itertools import count
from pathlib import PurePosixPath
from typing import Any

from ghost.base.errors import InputError, Refusal
from ghost.base.text import one_line
from ghost.base.workspace import IDENTITY_FILES
from ghost.memory import identity, note
from ghost.memory.evidence import Quote, is_layout, receipts_for
from ghost.memory.ledger import Fact, check_order
from ghost.memory.markdown import split_front_matter
from ghost.memory.note import Note
from ghost.memory.words import Vocabulary, content_words, normalise, sentences, without
from ghost.tools.tool import EVIDENCE, TEXT, TEXTS, Scope, Tool, schema

MAX_BODY_CHARACTERS = 200_000


class _Titles(dict[str, str]):
    """The paths of the notes that this run has made, which the index does not know yet."""


def _write(scope: Scope, args: dict[str, Any]) -> str:
    title = one_line(args["title"])
    if not title:
        raise Refusal("`title` is empty.")
    path = _locate(scope, title)
    text = scope.changes.read(path)
    if text is None and not args.get("body", "").strip():
        raise Refusal(f'There is no note "{title}" yet, so give it a `body`.')
    try:
        old = Note.parse(text or "")
        quotes = scope.evidence.find(args.get("evidence", []))
        body, kept = _new_body(scope, args, path, old, quotes)
        facts = _facts(scope, path, title, old, body, quotes)
        if text is None and args.get("archetype") == "person" and quotes:
            _check_person(scope, title)
        values = _fields(scope, args, old, title if text is None else None, path)
        frame = old.rewritten(values, "\n") if text is None else None
        receipts = [quote.receipt for quote in quotes] if body != old.body else []
        values["evidence"] = old.evidence_after(body, receipts) or None
        new = old.rewritten(values, body)
    except InputError as error:
        raise Refusal(f"{path} cannot be changed until it is mended by hand: {error}") from error
    scope.changes.write(path, new, frame=frame)
    scope.changes.facts += facts
    if text is None:
        scope.kept(_Titles, _Titles)[normalise(title)] = path
        scope.seen.add(path)
        return f"Created {path}."
    if new == text:
        return f"{path} says this already."
    left = "".join(f"\n- {sentence}" for sentence in kept)
    return f"Updated {path}." + (left and f" These stay unless you name one in `replaces`:{left}")


def _locate(scope: Scope, title: str) -> str:
    """The note with this title, or a free path for it."""
    found = scope.kept(_Titles, _Titles).get(normalise(title)) or scope.index.find_note(title)
    if found:
        return found
    # A title can lose characters on its way to a file name, and meet another title there.
    name = note.file_name(title)
    staged = {path.casefold() for path in scope.changes.changes}
    for number in count(1):
        stem = name if number == 1 else f"{name} {number}"
        path = f"notes/{stem}.md"
        if path.casefold() not in staged and (stem == title or not scope.index.find_note(stem)):
            break
    return path


def _new_body(
    scope: Scope, args: dict[str, Any], path: str, old: Note, quotes: list[Quote]
) -> tuple[str, list[str]]:
    """The body to save, and the old sentences in it that the caller had left out."""
    given: str = args.get("body", "")
    if args["action"] == "update":
        given = split_front_matter(given.lstrip())[1]  # models echo what they read
    body = old.body
    if args.get("replaces", "").strip():
        body = without(body, identity.find_named(sentences(body), args["replaces"]))
    if not given.strip():
        return body, []
    if args["action"] != "update" or not old.body.strip():
        # `create` on a title that exists adds to that note: no twin, and nothing overwritten.
        present = [content_words(sentence) for sentence in sentences(body)]
        for sentence in sentences(given):
            if not is_layout(sentence) and content_words(sentence) in present:
                given = without(given, sentence)
        return note.extended(body, given if note.missing_from(body, given) else ""), []
    new = "\n" * old.body.startswith("\n") + given.strip("\n") + "\n"
    if not scope.by_model:
        return new, []
    subject = f"{args['title']} {scope.evidence.speakers}"
    said = " ".join(quote.text for quote in quotes)
    kept = note.overlooked(body, new, said, subject, has_read=path in scope.seen)
    if not kept:
        return new, []
    # Build on the old body, so that what stays also keeps its place and its layout.
    for sentence in note.missing_from(new, body):
        if sentence not in kept and not is_layout(sentence):
            body = without(body, sentence)
    for sentence in set(sentences(new)) - set(note.missing_from(old.body, new)):
        new = without(new, sentence)
    return note.extended(body, new), kept


def _facts(
    scope: Scope, path: str, title: str, old: Note, body: str, quotes: list[Quote]
) -> list[Fact]:
    """Check what the new body adds and removes, and give each statement its receipts."""
    added = note.missing_from(old.body, body)
    gone = [s for s in note.missing_from(body, old.body) if not is_layout(s)]
    reworded = Vocabulary(*gone)
    claims = [s for s in added if not is_layout(s) and reworded.coverage(s) < 1]
    if scope.by_model or quotes:
        known = f"{title}\n{old.body}" if old.body.strip() else ""
        if claims or (gone and not added):
            scope.evidence.check(claims or gone, quotes, known=known, title=title)
        elif not old.body.strip():
            raise Refusal("The note says nothing yet. Give it a statement and its evidence.")
        _refuse_recalled(scope, claims, quotes)
    history = scope.history(path)
    statements = [s for s in added if not is_layout(s)] or ([""] if gone else [])
    facts = {s: Fact(path, s, receipts_for(s, quotes)) for s in statements}
    for sentence in gone:
        words = Vocabulary(sentence)
        heir = facts[max(statements, key=words.shared)]
        if Vocabulary(heir.text).coverage(sentence) < 1:
            heir.replaced.append(sentence)
        else:  # it says all that the old one did, so it rests on the old one's words too
            heir.receipts.extend(r for f in history if f.text == sentence for r in f.receipts)
    for fact in facts.values():
        check_order(history, fact)
    # Said again by a person, a statement no longer rests on its first chat alone.
    again = [
        Fact(path, sentence, [quote.receipt])
        for quote in quotes
        if quote.source.role == "user" and not added
        for sentence in sentences(body)
        if not is_layout(sentence)
        and Vocabulary(quote.text, title, scope.evidence.speakers).coverage(sentence) >= 0.75
    ]
    return [*facts.values(), *again]


def _refuse_recalled(scope: Scope, claims: list[str], quotes: list[Quote]) -> None:
    """What only the assistant said, and memory holds already, was recalled rather than learned."""
    fresh = Vocabulary(*(q.text for q in quotes if q.source.role not in ("assistant", "tool")))
    for claim in claims:
        if fresh.shared(claim):
            continue
        memory = {path: scope.changes.read(path) or "" for path in IDENTITY_FILES}
        for hit in scope.index.search(claim, within=["notes", "diary"], limit=5):
            memory.setdefault(hit.path or "", f"{hit.title}\n{hit.text}")
        for path, text in memory.items():
            context = f"{PurePosixPath(path).stem} {scope.evidence.speakers}"
            if any(Vocabulary(s, context).coverage(claim) >= 0.75 for s in sentences(text)):
                raise Refusal(f'"{claim}" was recalled from {path}. It is not new.')


def _check_person(scope: Scope, title: str) -> None:
    said = Vocabulary(scope.evidence.speakers, *(source.text for source in scope.evidence.sources))
    if not said.shared(title) and content_words(title):
        raise Refusal(f"Nobody called {title} is mentioned. Use the name that the source gives.")


def _fields(
    scope: Scope, args: dict[str, Any], old: Note, title: str | None, path: str
) -> dict[str, Any]:
    """The front matter to set. `title` is given for a new note."""
    values: dict[str, Any] = {}
    if title:
        values = {"title": title, "archetype": "topic", "tags": None, "trust": 5}
        values["created"] = scope.occasion().time.date().isoformat()
        if PurePosixPath(path).stem != title:
            values["aliases"] = [title]
    replacing = bool(title) or args["action"] == "update"
    for key in ("archetype", "trust"):
        if key in args and (replacing or key not in old.fields):
            values[key] = args[key]
    if "tags" in args:
        tags = [tag for tag in map(note.clean_tag, args["tags"]) if tag]
        # A model that has not read the note cannot mean to drop its tags.
        knows = replacing and (not scope.by_model or path in scope.seen)
        values["tags"] = _joined([] if knows else old.fields.get("tags"), tags)
    if args.get("sources"):
        values["sources"] = _joined(old.fields.get("sources"), _sources(scope, args["sources"]))
    return values


def _sources(scope: Scope, urls: list[str]) -> list[str]:
    for url in urls if scope.by_model else ():
        if not any(url == s.url or url.rstrip("/") in s.text for s in scope.evidence.sources):
            raise Refusal(f"The source {url} is in no message or page of this run. Leave it out.")
    return urls


def _joined(old: Any, new: list[str]) -> list[Any] | None:
    items = note.as_list(old)
    return items + [item for item in dict.fromkeys(new) if item not in items] or None


NOTE_WRITE = Tool(
    "note_write",
    "Save a note on one subject. `append` adds sentences; `update` takes the whole new body.",
    schema(
        {
            "action": {"type": "string", "enum": ["create", "append", "update"]},
            "title": {**TEXT, "maxLength": 300},
        },
        body={**TEXT, "maxLength": MAX_BODY_CHARACTERS},
        archetype={"type": "string", "enum": list(note.ARCHETYPES)},
        tags=TEXTS,
        sources={**TEXTS, "description": "URLs"},
        trust={"type": "integer", "minimum": 1, "maximum": 10},
        evidence=EVIDENCE,
        replaces={**TEXT, "description": "An old sentence of the note that this corrects."},
    ),
    _write,
)
