"""One review: what it is shown, and the block that it writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Any

from ghost.base.errors import Refusal
from ghost.base.paths import real_path
from ghost.base.text import clip
from ghost.chats.scores import Scores
from ghost.chats.store import ChatStore
from ghost.memory import reviews
from ghost.memory.changes import ChangeSet
from ghost.memory.evidence import Source
from ghost.memory.facts import Fact
from ghost.memory.merge import plain
from ghost.store.runs import Run, to_json
from ghost.store.statements import Receipt
from ghost.store.store import Store

DETAIL_TOKENS = 500  # of each thing that is shown of a run
_LINE = {"type": "string", "maxLength": 500}
SCHEMA = {
    "type": "object",
    "properties": {
        "outcome": {**_LINE, "minLength": 1},
        "score": {"type": "integer", "minimum": 0, "maximum": 10},
        **{kind: {"type": "array", "items": _LINE, "maxItems": 10} for kind in reviews.KINDS},
    },
    "required": ["outcome", "score"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Reviewer:
    store: Store
    chats: ChatStore
    scores: Scores
    run: Run
    messages: Callable[[], list[dict[str, Any]]]  # those that the run covers

    def subject(self) -> dict[str, Any] | None:
        if not (review := self.store.reviews.get(self.run.id)):
            return None
        chat = self.chats.get(self.run.chat) if self.run.chat else None
        if self.run.chat and (not chat or chat.private):
            return {"title": "", "messages": []}
        if review.subject:
            return _of_run(self.store, review.subject)
        assert chat
        scores = {vote.message: vote.score for vote in self.scores.of_chat(chat.id)}
        messages = [m | {"score": scores.get(m["id"])} for m in self.messages()]
        return {"title": chat.title or chat.id, "messages": messages}

    def unwritten(self, changes: ChangeSet) -> dict[str, Any]:
        """The subject. Raises Refusal if there is none, or its block is written already."""
        found = self.subject()
        if not found or not found["title"]:
            raise Refusal("this run has nothing to review. ctx:queue_reviews starts those that do.")
        if any(reviews.is_review(fact.path) for fact in changes.facts):
            raise Refusal("a review has one block")
        return found

    def save(
        self,
        subject: dict[str, Any],
        review: dict[str, Any],
        changes: ChangeSet,
        today: date,
        receipt: Receipt | None,
    ) -> str:
        """`review` fits SCHEMA. Returns the path of the day's file."""
        chat, own, votes = self.run.chat, self.store.reviews.get(self.run.id), []
        if chat and own and not own.subject:
            votes = self.store.reviews.scores(chat, own.position)
            for earlier in self.store.reviews.runs_at(chat, own.position):
                self._remove_block(earlier, changes)
        lines = reviews.lines_of(review["outcome"], votes, review["score"], review)
        named = ("chat", chat) if chat else ("run", self.run.id)
        path = real_path(changes.root, reviews.path_for(today))
        changes.append(
            path, reviews.block(subject["title"], lines, *named), header=f"{_header(path)}\n"
        )
        staged = (changes.read(path) or "").split("\n")[-len(lines) - 2 : -2]  # as masked
        changes.facts.append(Fact(path, "\n".join(staged), [receipt] if receipt else []))
        return path

    def _remove_block(self, run: str, changes: ChangeSet) -> None:
        """That of another review of the same messages. One that a person has edited stays."""
        for edit in self.store.edits.of_run(run):
            if not (reviews.is_review(edit.path) and (text := changes.read(edit.path))):
                continue
            before, after = plain(edit.before or ""), plain(edit.after or "")
            for block in reviews.added(before, after):
                if block.marked and block in reviews.blocks(text):
                    rest = reviews.without(text, block)
                    changes.write(edit.path, None if rest.strip() == _header(edit.path) else rest)
                    changes.facts.append(Fact(edit.path, "", [], [block.text], replaced_run=run))


def _header(path: str) -> str:
    return f"# {PurePosixPath(path).stem}"


def _of_run(store: Store, id: str) -> dict[str, Any]:
    run, steps = store.runs.get(id), store.steps.of_run(id)
    tools = [step.data for step in steps if step.kind == "tool"]
    replies = [step.data["reply"].get("text", "") for step in steps if step.kind == "model"]
    details = {
        "status": run.status,
        "tools": ", ".join(t["name"] + " (refused)" * ("refusal" in t) for t in tools),
        "files": ", ".join(run.files),
        "last reply": replies[-1] if replies and replies[-1] != run.result else "",
        "result": "" if run.result is None else to_json(run.result),
        "error": run.error,
    }
    text = "\n".join(f"{k}: {clip(v, DETAIL_TOKENS)}" for k, v in details.items() if v)
    return {"title": f"{run.agent}, {run.created:%Y-%m-%d %H:%M}", "messages": [], "run": text}


def votes_near(chats: ChatStore, scores: Scores, source: Source) -> list[Receipt]:
    """The votes on the replies just before and after a message of the user."""
    votes = {v.message: v for v in scores.of_chat(source.chat)} if source.chat else {}
    messages = chats.messages(source.chat or "") if votes else []
    near: list[str] = []
    passed = False
    for message in messages:
        if message.role != "user":
            near.append(message.id)
        elif passed:
            break
        elif message.id == source.message:
            passed = True
        else:
            near = []
    return [
        Receipt(f"{v.score}/10", "vote", v.time.isoformat(timespec="seconds"), v.chat, v.message)
        for v in (votes[id] for id in near if passed and id in votes)
    ]
