from datetime import UTC, datetime

import pytest

from ghost.memory.figures import invented
from ghost.memory.words import Vocabulary

SAID_ON = [datetime(2025, 5, 14, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("said", "sentence", "missing"),
    [
        ("I moved house yesterday", "Moved house on 2025-05-13.", []),
        ("I moved house yesterday", "Moved house on 2025-08-01.", ["1", "8"]),
        ("I moved here last summer", "Moved here in August 2024.", []),
        ("A reunião foi ontem à tarde", "A reunião foi em 2025-05-13.", []),
        ("The class is at 3pm", "The class is at 15:00.", []),
        ("I have thirty hives", "Has 30 hives.", []),
        ("I have two cats", "Has five cats.", ["five"]),
        ("I have 5 cats", "Has five cats.", []),
        ("I live in the United Kingdom", "Lives in the UK.", []),
        ("I live in the United Kingdom", "Lives in the USA.", ["USA"]),
    ],
)
def test_only_what_the_message_gives_may_be_named(said, sentence, missing):
    assert invented(sentence, said, SAID_ON, Vocabulary()) == missing
