"""What each kind of file becomes."""

import io

import pytest
from documenting import docx, epub, typeset
from pypdf import PdfWriter
from researching import HOURS
from websites import article, pdf

from ghost.base.errors import Refusal
from ghost.memory.prose import paragraphs
from ghost.pages.fetch import fetch
from ghost.pages.metadata import described
from ghost.pages.worker import read

BY = {"authors": ["Ines Reis", "Tomas Lind"], "date": "2019-05-03"}
WITH_DOI = BY | {"doi": "10.1234/kiln.6"}
TAGS = (
    '<meta name="citation_author" content="Ines Reis"><meta name="citation_author" content="Tomas '
    'Lind"><meta name="citation_date" content="2019/5/3"><meta name="citation_doi" '
    'content="10.1234/kiln.6">'
)
LD = (
    '<script type="application/ld+json">{"@graph": [{"author": [{"name": "Ines Reis"}, '
    '"Tomas Lind"], "datePublished": "2019-05-03T08:00:00Z"}]}</script>'
)
PAGE = article("Kilns", "<h2>Firing</h2>", HOURS)
INFO = {"Title": "Kilns", "Author": "Ines Reis and Tomas Lind", "CreationDate": "D:20190503"}
OPENING = ["2019, doi:10.1234/kiln.6."]
FRONT = "---\nTitle: Kilns\nauthor: Ines Reis, Tomas Lind\ndate: May 3, 2019\n---\n"
SRT = "1\n00:01:02,000 --> 00:01:04,000\n<i>An electric kiln\nreaches cone 6</i>\n\n"
SRT += "2\n00:01:04,000 --> 00:01:06,000\nin about eight hours.\n"
VTT = "WEBVTT\n\n01:02.000 --> 01:04.000\nAn electric<00:01:03.000><c> kiln</c>\n\nsecond\n"
VTT += "01:04.000 --> 01:06.000\nAn electric kiln\nreaches cone 6 in about eight hours.\n"


def placed(found):
    return {paragraph.text: paragraph.place for paragraph in paragraphs(found["markdown"])}


@pytest.mark.parametrize(
    ("kind", "body", "title", "metadata", "place"),
    [
        ("pdf", typeset(OPENING, [HOURS], **INFO), "Kilns", WITH_DOI, "Page 2"),
        ("pdf", typeset(["1987"], [HOURS], **INFO), "Kilns", {"authors": BY["authors"]}, "Page 2"),
        ("docx", docx("Kilns", "Firing", HOURS), "Kilns", BY, "Firing"),
        ("epub", epub("Kilns", "Firing", HOURS), "Kilns", BY, "Firing"),
        ("html", PAGE.replace("<head>", f"<head>{TAGS}").encode(), "Kilns", WITH_DOI, "Firing"),
        ("html", PAGE.replace("<head>", f"<head>{LD}").encode(), "Kilns", BY, "Firing"),
        ("markdown", f"{FRONT}## Firing\n\n{HOURS}".encode("utf-8-sig"), "Kilns", BY, "Firing"),
        ("plain", f"Kilns\r\n\r\n    \x1b[32m{HOURS}".encode("utf-16"), "", {}, ""),
        ("subtitles", SRT.replace("\n", "\r\n").encode("utf-8-sig"), "", {}, "00:01:02"),
        ("subtitles", VTT.encode(), "", {}, "00:01:02"),
    ],
    ids=range(10),
)
def test_text_metadata_and_place(kind, body, title, metadata, place):
    found = read(body, kind, "", "")
    assert (found["title"], found["metadata"], placed(found)[HOURS]) == (title, metadata, place)


def test_a_pdfs_lines_become_whole_words_and_sentences():
    def page(number, *lines):
        return [f"Journal of Kilns {number}", "", "", *lines, "", "", str(number)]

    first = [
        *("# Firing at home", "", ""),
        "Each cross section of the stone-",
        "ware shows a cross-",
        "section of the glaze, and was first fired in 2019.^3",
        "",
        "The kiln was then left to cool for a whole night, with its lid shut and its vent as",
    ]
    second = ["open as it would go. The shelf has 2 m^2", "of room."]
    file = typeset(page(1, *first), page(2, *second), page(3, "Done."), Title="draft3.docx")
    found = read(file, "pdf", "", "")

    assert found["title"] == "Firing at home"
    assert placed(found) == {
        "Each cross section of the stoneware shows a cross-section of the glaze, and was first "
        "fired in 2019.": "Page 1",
        f"{first[-1]} open as it would go.": "Page 1",
        "The shelf has 2 m^2 of room.": "Page 2",
        "Done.": "Page 3",
    }


def test_pages_that_differ_only_in_a_number_are_all_kept():
    pages = [[f"Firing {n} took {n} hours.", "It went well.", "We were glad."] for n in range(9)]
    assert len(placed(read(typeset(*pages), "pdf", "", ""))) == 9


def test_pages_without_text_are_reported():
    assert read(pdf(HOURS, "", ""), "pdf", "", "")["warning"] == "no text on 2 of its 3 pages"


def locked():
    writer, file = PdfWriter(io.BytesIO(pdf(HOURS))), io.BytesIO()
    writer.encrypt("x", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


DRM = {"META-INF/encryption.xml": '<e><CipherReference URI="b/two.xhtml"/></e>'}
LOGIN = '<h1>Welcome back</h1><form><input name="u"><input type="password"></form>'


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("pdf", pdf("", ""), "probably a scan"),
        ("pdf", locked(), "encrypted"),
        ("docx", b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        ("epub", epub("A", "B", HOURS, **DRM), "DRM"),
        ("plain", b"a " * 1_600_000, "3,000,000 characters"),
        ("subtitles", HOURS.encode(), "no subtitles"),
        ("html", article("Just a moment...", "Verify that you are human.").encode(), "robots"),
        ("html", article("Kilns", "Sign in to continue reading.").encode(), "login page"),
        ("html", LOGIN.encode(), "login page"),
        ("html", b'<p>Un instant</p><div data-sitekey="a"></div>', "robots"),
    ],
    ids=range(10),
)
def test_a_refusal_names_the_cause(kind, body, cause):
    with pytest.raises(Refusal, match=cause):
        read(body, kind, "", "")


def test_an_article_about_walls_is_no_wall():
    page = article("Captchas", "Sites ask you to verify that you are human. " * 30, LOGIN)
    assert "Sites ask you" in read(page.encode(), "html", "", "")["markdown"]


def test_an_abstracts_page_brings_the_paper_if_it_can(site):
    for name in ("cones.pdf", "paid.pdf"):
        tag = f'<head>{TAGS}<meta name="citation_pdf_url" content="/{name}">'
        page = fetch(site.add("/abs", PAGE.replace("<head>", tag)), site.web())
        assert (page.metadata, HOURS in page.markdown) == (WITH_DOI, True)
        assert ("1222 degrees" in page.markdown) == (name == "cones.pdf")


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("Reis, Ines", ["Reis, Ines"]),
        ("Reis, Ines and Lind, Tomas", ["Reis, Ines", "Lind, Tomas"]),
        ("I. Reis, T. Lind, and A. Ek", ["I. Reis", "T. Lind", "A. Ek"]),
        ("Food and Drug Board", ["Food and Drug Board"]),
    ],
)
def test_several_authors_in_one_field(given, names):
    assert described([given]) == {"authors": names}


@pytest.mark.parametrize(
    ("given", "date"), [("2019", "2019"), ("2019-05", "2019-05"), ("01/02/2019", "2019")]
)
def test_a_date_is_no_more_exact_than_it_was_given(given, date):
    assert described(date=given) == {"date": date}
