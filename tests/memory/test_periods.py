from datetime import date
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.memory.judge.figures import compare
from ghost.memory.languages import language_of
from ghost.memory.periods import asks_when, beside_event, phrases, says_when

TODAY = date(2025, 5, 14)  # a Wednesday
SAID = {
    "2025-05-11": "3 days ago|three days ago|vor drei Tagen|hace tres días|il y a trois jours"
    "|há 3 dias|três dias atrás|3 giorni fa|три дня назад|三天前に|3日前に",
    "2025-05-09": "5 дней назад|last Fri|上周五",
    "2025-05-10/2025-05-11": "last weekend|over the weekend|letztes Wochenende"
    "|el fin de semana pasado|le week-end dernier|no fim de semana passado|в прошлые выходные"
    "|на выходных|上周末|先週末",
    "2025-05-13": "on Tuesday|last Tuesday|am Dienstag|letzten Dienstag|el martes pasado"
    "|mardi dernier|na terça-feira|во вторник|星期二|火曜日に|last night|qu'ai-je dit hier ?",
    "2025-05-06": "Tuesday last week|last week on Tuesday|letzte Woche Dienstag"
    "|上周二|先週の火曜日",
    "2025-05-05/2025-05-11": "LAST WEEK|vorige Woche|la semana pasada|на прошлой неделе|上周|先週",
    "2025-05-07/2025-05-14": "in the last week|the past 7 days|in den letzten sieben Tagen",
    "2025-04-30": "two weeks ago|a couple of weeks ago|2週間前",
    "2025-04": "last month|a month ago|last April|im letzten Monat|mês passado|上个月|1か月前",
    "2024-02": "in February 2024|2024/2|Februar 2024|febrero de 2024|2024年2月",
    "2023-09-05": "Sept. 5, 2023|the 5th of September 2023|5. September 2023|2023-09-05|5.9.2023"
    "|5 de septiembre de 2023|5 сентября 2023|2023年9月5日",
    "2000-06": "in JUNE|im Juni|en juin|в июне|6月に",
    "2000-11-03": "November 3rd|11月3日",
    "2019": "back in 2019|2019年",
    "": "May I ask June about the march?|this may be|30 February 2024, 2024-13, port 20245"
    "|in marketing|we sat in the sun for a second|Ich wohne hier|Guten Morgen|por la mañana"
    "|many days ago|I built it in two days|the last Friday of the month|5 out of 10",
}


@pytest.mark.parametrize("expected", SAID)
def test_phrases(expected):
    texts = SAID[expected].split("|")
    found = {text: " ".join(str(p.period) for p in phrases(text, TODAY)) for text in texts}
    assert found == dict.fromkeys(texts, expected)


def test_the_judge_accepts_every_worked_out_date():
    for text in "|".join(SAID.values()).split("|"):
        for phrase in phrases(text, TODAY):
            if phrase.kind == "relative":
                assert not compare(f"It was {phrase.period}.", [(text, TODAY)]).missing, text


@pytest.mark.parametrize(
    ("text", "days", "event"),
    [
        ("what did I buy the week before the move, again?", -7, "the move"),
        ("der Tag nach der Hochzeit", 1, "der Hochzeit"),
    ],
)
def test_a_time_beside_an_event(text, days, event):
    found = beside_event(text)
    assert (found.days, found.event) == (days, event)
    assert beside_event("what was the week before?") is None


@pytest.mark.parametrize(
    ("language", "question", "answer"),
    [
        ("en", "When did u move lol", "We moved to the Café district last week."),
        ("de", "Wann sind wir umgezogen?", "Gestern sind wir umgezogen."),
        ("es", "¿Cuándo nos mudamos?", "Nos mudamos el martes."),
        ("ru", "Когда мы переехали?", "Переехали вчера."),
        ("ja", "いつ引っ越した？", "先週引っ越した。"),
        ("zh", "我们什么时候搬家的？", "昨天搬家了。"),
    ],
)
def test_languages_and_their_talk_of_time(language, question, answer):
    assert language_of(question) == language_of(answer) == language
    assert asks_when(question, language) and not asks_when(answer, language)
    assert says_when(answer, language) and not says_when(question, language)


PARTS = "0|31|999|2024|may|in| |-|, |.|٣|²|last |week|days| ago|月|年|日|前|上|İ|ſ|vor |Tagen"


@given(st.lists(st.sampled_from(PARTS.split("|")), max_size=12))
def test_any_text_is_read_or_left(parts):
    found = phrases("".join(parts), TODAY)
    assert all(phrase.period.first <= phrase.period.last for phrase in found)
    assert all(a.end <= b.start for a, b in pairwise(found))
