"""The judge as its callers see it. Its language tables are imported at the first question."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from datetime import date
from functools import cache

from ghost.memory.judge.types import Citation, Claim, JudgeModel, Verdict
from ghost.memory.words import Vocabulary

ENDS, SURELY_ENDS = 0.65, 0.9
HEALTH = 0.1  # a statement that may be about health is guarded as one that is
SINGLE = ("home", "job")  # people have one at a time

_building = threading.Lock()


@cache
def _build_tables() -> None:
    from ghost.memory.judge.figures import compare

    compare("1", [("", date(2000, 1, 1))])


class Judge:
    """Each method raises ProviderError if it needs the model and cannot have it."""

    def __init__(self, model: JudgeModel) -> None:
        self.model = model

    def check(
        self, claim: Claim, quotes: Sequence[Citation], operator: str | None = None
    ) -> Verdict:
        """The quote closest to the claim decides, with the others as its context.

        `operator` is the operator's name, if it is known.
        """
        from ghost.memory.judge.case import Case

        with _building:  # it takes a second, which runs side by side would each spend
            _build_tables()
        if not quotes:
            return Verdict(False, "It has no quote.", "", None)
        return Case(claim, quotes, self.model, operator).verdict()

    def entails(self, premise: str, hypothesis: str, subject: str = "") -> bool:
        """Whether one statement says all that another does. Both are about `subject`."""
        from ghost.memory.judge.case import follows

        return follows(premise, hypothesis, subject, self.model)

    def topic(self, statement: str) -> str:
        """Its label by the classifier of statements, if it is taken to last."""
        chances = self.model.classify("statement", statement)
        if chances["health"] > HEALTH:
            return "health"
        return max((label for label in chances if label != "passing"), key=chances.__getitem__)

    def ends(self, new: str, old: str) -> bool:
        """Whether later words plainly make a statement untrue, and name it, or a home or job."""
        topic, is_named = self.topic(old), bool(Vocabulary(new).shared(old))
        if not is_named and (topic not in SINGLE or topic != self.topic(new)):
            return False
        bar = SURELY_ENDS if topic == "health" else ENDS
        return self.model.classify("change", old, new)["ends"] > bar

    def told(self, quote: str, text: str, speaker: str) -> str:
        """The whole sentences of a message around a quote, with a name in place of "I"."""
        from ghost.memory.judge.passages import locate, sentences
        from ghost.memory.judge.pronouns import named

        start, end = locate(quote, text)
        held = (text[a:b] for a, b in sentences(text) if a < end and start < b)
        return named(" ".join(held), speaker, "you")

    def own_words(self, text: str, *, is_rule: bool = False) -> list[tuple[int, int]]:
        """The spans of a message that are not pasted or quoted."""
        from ghost.memory.judge.passages import pasted

        blocks = pasted(text, len(text), self.model, is_rule=is_rule)
        edges = [0, *(edge for block in blocks for edge in block), len(text)]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if text[a:b].strip()]
