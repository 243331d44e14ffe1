"""How much each signal counts, in log-odds. `python bench/recall.py FOLDER --fit` prints them."""

# Set by hand: the bench's questions never ask for an exact match or a note's name, and their mix of
# languages is no user's.
UNFITTED = {"words": 1.0, "every word": 2.5, "name": 4.0, "language": 1.0}
BY_KEYWORD = UNFITTED | {
    "speaker": 2.4,
    "date": 5.7,
    "told after": 1.4,
    "says when": 2.2,
    "asks": -0.6,
    "answer": 0.7,
    "length": 1.3,
    "details": 0.6,
    "nearby words": 3.4,
    "words in the whole": 1.6,
}
BY_MEANING = UNFITTED | {
    "speaker": 2.5,
    "date": 6.3,
    "told after": 1.3,
    "says when": 2.0,
    "asks": -0.8,
    "answer": 0.4,
    "length": 0.8,
    "details": 1.1,
    "nearby words": 1.3,
    "words in the whole": 1.0,
    "meaning": 7.0,
    "meaning before": 2.3,
    "meaning around": 2.3,
    "meaning in the whole": 7.8,
    "meaning in a file": 11.5,
}
# For the shortlist. "English meaning" is the plain one for a passage in another language.
BY_SENSES = UNFITTED | {
    "speaker": 2.7,
    "date": 5.3,
    "told after": 1.1,
    "says when": 1.7,
    "asks": -0.7,
    "answer": 0.1,
    "length": 0.3,
    "details": 0.9,
    "meaning": 1.5,
    "meaning before": 0.3,
    "meaning around": -0.6,
    "meaning in the whole": 1.5,
    "meaning in a file": 7.8,
    "English meaning": 5.9,
    "English meaning around": 1.5,
    "English meaning in the whole": 2.7,
    "English meaning in a file": 4.8,
    "own senses": -3.8,
    "echo": -1.3,
    "close senses": 4.5,
    "senses around": 7.5,
    "senses asked": 5.0,
}
