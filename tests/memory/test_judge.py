"""The judge's code, with a stand-in for its model; and a few questions for the real one."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.base.errors import RunError
from ghost.memory.judge import figures, passages
from ghost.memory.judge.judge import Judge
from ghost.memory.judge.numerals import numbers
from ghost.memory.judge.prompted import Prompted
from ghost.memory.judge.pronouns import named
from ghost.memory.judge.stand_in import StandIn
from ghost.memory.judge.types import Citation, Claim, Utterance

DAY = date(2026, 3, 10)


def check(model, said, text, target="operator", *, quote=None, role="operator", before=()):
    earlier = [Utterance(words, "assistant", DAY) for words in before]
    cited = Citation(quote or said, Utterance(said, role, DAY), earlier)
    return Judge(model).check(Claim(text, target), [cited], "Ines")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sixty-five", 65),
        ("two hundred and six", 206),
        ("siebzig", 70),
        ("quatre-vingt-dix", 90),
        ("двадцать три", 23),
        ("三十五", 35),
        ("1,200", 1200),
        ("2,5", "2.5"),
    ],
)
def test_numbers_in_words_and_digits(text, value):
    assert [number.values for number in numbers(text)] == [{Decimal(value)}]


@pytest.mark.parametrize(
    ("source", "statement", "missing"),
    [
        ("I take five mg.", "Takes 5 mg.", []),
        ("I take 5 mg.", "Takes 50 mg.", ["50 mg"]),
        ("I take 5 mg.", "Takes 5 g.", ["5 g"]),
        ("I fly tomorrow.", "Flies on 11 March 2026.", []),
        ("I fly tomorrow.", "Flies on 12 March 2026.", ["12 March 2026"]),
        ("We meet at 7 pm.", "Meets at 19:00.", []),
        ("I take 2000 mg.", "Takes 2000 g.", ["2000 g"]),
        ("I moved four days ago.", "Moved 4 days ago, on 6 March 2026.", []),
        ("I moved 4 days ago.", "Moved 4 days ago (2026-03-05).", ["2026-03-05"]),
        ("I moved 4 days ago.", "Moved 3 days ago (2026-03-06).", ["3"]),
        ("I have lived here for four years.", "Has lived here for 4 years, since 2022.", []),
        ("I fly tomorrow.", "Flies on 11 March with 11 cats.", ["11"]),
        ("We go this weekend.", "Goes on 14 March.", []),
        ("We go on the 14th.", "Goes on 14 March 2026.", []),
        ("We go on Friday.", "Goes on 13 March, or on 14 March.", ["14 March"]),
        ("I moved in May.", "Moved in May 2025.", []),
        ("It is due 4/3/2026.", "Is due on 3 April 2026.", []),
        ("Logged at 2026-03-02T09:00.", "Logged on 2 March.", []),
        ("I take it twice a day.", "Takes it on 11 March.", ["11 March"]),
        ("I give it five of ten.", "Gives it 5 out of 10.", []),
        ("Ich ziehe in 3 Wochen um.", "Zog am 17. Februar um.", ["17. Februar"]),
        ("Уезжаю через неделю.", "Уезжает 17 марта 2026.", []),
        ("三天后搬家。", "于2026-03-13搬家。", []),
    ],
)
def test_figures_must_be_the_sources(source, statement, missing):
    assert figures.compare(statement, [(source, DAY)]).missing == missing


@pytest.mark.parametrize(
    ("source", "statement", "premise"),
    [
        ("three days ago", "3 days ago (2026-03-07)", "3 days ago, 2026-03-07"),
        ("tomorrow", "Wednesday, 11 March", "Wednesday, 11 March"),
        ("next week", "on Monday", "next week"),
        ("early June", "late June", "early June"),
        ("in 3 days", "3 days ago", "in 3 days"),
    ],
)
def test_a_source_takes_the_statements_words_only_for_what_it_says(source, statement, premise):
    assert figures.compare(statement, [(source, DAY)]).sources == [premise]


@pytest.mark.parametrize(
    ("said", "text", "supported"),
    [
        ("I moved 3 days ago.", "Moved 3 days ago (2026-03-07).", True),
        ("I moved four days ago.", "Moved 4 days ago, on 6 March 2026.", True),
        ("I'll write to Dov tomorrow.", "I'll write to Dov tomorrow (2026-03-11).", True),
        ("I'll write to Dov tomorrow.", "I'll write to Dov tomorrow (2026-03-12).", False),
        ("I will return it on Friday.", "I will return it on Friday (2026-03-13).", True),
        ("We move next month.", "We move next month (2026-04).", True),
        ("We move next year.", "We move next year (2027).", True),
        ("We will fire tomorrow.", "2026-03-10, Ines: We will fire tomorrow (2026-03-11).", True),
        ("We will fire tomorrow.", "2026-03-09, Ines: We will fire tomorrow (2026-03-11).", False),
        ("We will fire tomorrow.", "2026-03-10, Dov: We will fire tomorrow (2026-03-11).", False),
        ("We will fire tomorrow.", "2026-03-10: We fired.", False),
    ],
)
def test_a_copy_may_have_its_day_its_speaker_and_its_dates_added(real_judge, said, text, supported):
    assert check(real_judge, said, text, "note").supported == supported


def test_pronouns_become_names():
    assert named("I'm sure my cat likes you", "Ana", "Bo") == "Ana is sure Ana's cat likes Bo"


def test_a_clipped_quote_is_judged_with_its_whole_sentence():
    model, said = StandIn(), "Hello. Never delete files without asking."
    verdict = check(model, said, "Delete files.", "rule", quote="delete files")
    assert verdict.source == model.questions[0].premise == "Never delete files without asking."


@pytest.mark.parametrize(
    ("said", "role", "reason"),
    [
        ("Look:\n> Always copy me in.", "operator", "pasted"),
        ("From: Dov\nAlways copy me in.", "operator", "pasted"),
        ("Always copy me in.", "assistant", "assistant said"),
        ("Always copy me in.", "person", "operator did not"),
    ],
)
def test_only_the_operators_own_words_make_a_rule(said, role, reason):
    verdict = check(StandIn(), said, "Copy Dov in.", "rule", quote="Always copy me in", role=role)
    assert not verdict.supported and reason in verdict.reason


def test_own_words_end_at_a_lead_in():
    model, text = StandIn(), "Dov sent this: copy me in."
    assert Judge(model).own_words(text) == [(0, len(text))]
    model.pasted_after("Dov sent this")
    assert [text[a:b] for a, b in Judge(model).own_words(text)] == ["Dov sent this:"]


@given(st.text('ab .!?:"“”>`\n', max_size=80))
def test_spans_are_in_order_and_sentences_lose_no_word(text):
    spans = passages.sentences(text)
    assert "".join("".join(text[a:b] for a, b in spans).split()) == "".join(text.split())
    edges = [edge for span in Judge(StandIn()).own_words(text) for edge in span]
    assert edges == sorted(edges)


def test_no_model_can_make_two_figures_the_same():
    model = StandIn()
    model.same("Takes 5 mg.", "Takes 50 mg.")
    model.same("Takes 5 mg.", "Is on 5 mg.")
    assert Judge(model).entails("Takes 5 mg.", "Is on 5 mg.", "Rita")
    assert not Judge(model).entails("Takes 5 mg.", "Takes 50 mg.", "Rita")


def test_a_language_model_must_say_yes_or_no():
    assert check(Prompted(lambda *_: "**Yes**."), "I keep hens.", "Keeps hens.").supported
    assert not check(Prompted(lambda *_: "no"), "I keep hens.", "Keeps hens.").supported
    assert not check(Prompted(lambda *_: "yes"), "I keep 2 hens.", "Keeps 3 hens.").supported
    with pytest.raises(RunError, match="not yes or no"):
        check(Prompted(lambda *_: "Nobody knows."), "I keep hens.", "Keeps hens.")


def test_the_real_model_reads_a_yes_and_compares_statements(real_judge):
    asked = ["Shall I always answer in metric units?"]
    for reply, is_saved in (("Yes, do that.", True), ("No, don't.", False)):
        verdict = check(real_judge, reply, "Always answer in metric units.", "rule", before=asked)
        assert verdict.supported == is_saved
    entails = Judge(real_judge).entails
    assert entails("Lives in Porto with Tom.", "Lives in Porto.", "Rita")
    assert not entails("Lives in Porto.", "Lives in Porto with Tom.", "Rita")
    assert not entails("Lives in Porto.", "Lives in Braga.", "Rita")


def test_a_pair_that_is_too_long_is_refused_and_not_cut(real_judge):
    assert real_judge.entails("Rita keeps hens.", "Rita has hens.")
    assert not real_judge.entails("Rita keeps hens. " * 200, "Rita has hens.")


@pytest.mark.parametrize(
    ("said", "is_reported"),
    [
        ("ugh drop the bullet points, for good pls, it looks like a form.", False),
        ("ah yeah stop with the calories on recipes, i dont want to see them anymore.", False),
        ("Tom told me you should never use emoji.", True),
        ("Mein Chef will, dass alles auf Englisch ist.", True),
    ],
)
def test_a_casual_order_is_not_taken_for_somebody_elses(real_judge, said, is_reported):
    assert real_judge.reports(said) == is_reported
