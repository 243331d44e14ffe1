"""The web side of a run: its fetched pages, findings and report, and curating the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from ghost.base.clock import Clock
from ghost.base.config import Web as WebSettings
from ghost.base.errors import Refusal
from ghost.base.paths import real_path, section_of
from ghost.base.secrets import mask, mask_all
from ghost.base.text import one_line
from ghost.memory import prose
from ghost.memory.changes import ChangeSet
from ghost.memory.evidence import MAX_QUOTE_CHARACTERS, Evidence
from ghost.memory.judge.judge import Judge
from ghost.memory.words import sentences
from ghost.pages.reports import with_footnotes_of
from ghost.pages.urls import find_urls
from ghost.runtime.attempt.curation import Curation
from ghost.runtime.attempt.log import RunLog
from ghost.runtime.attempt.reading import Reading
from ghost.store.runs import Run
from ghost.store.store import Store
from ghost.tools.claims import Claims
from ghost.tools.findings import TEXTS, Findings, in_args
from ghost.tools.pages import RunPages, key
from ghost.tools.web_cache import WebCache, free_path, slug

REPORTS = "research"
NO_SOURCES = "No sources were found: no page that was read bears this report out."


class Web:
    def __init__(
        self,
        store: Store,
        run: Run,
        cache: WebCache,
        settings: WebSettings,
        *,
        evidence: Evidence,
        changes: ChangeSet,
        judge: Judge,
        reading: Reading,
        log: RunLog,
        now: Clock,
        check: Callable[[], None],
        part_tokens: int,
    ) -> None:
        """`now` is in the user's zone. `check` raises once the run must stop."""
        self._store = store
        self._run = run
        self._cache = cache
        self._evidence = evidence
        self._changes = changes
        self._reading = reading
        self._log = log
        self._check = check
        self._lineage = [(above, store.runs.args(above.id)) for above in store.runs.lineage(run.id)]
        self._findings = [in_args(args) for _, args in self._lineage]
        self.pages = RunPages(
            run.id,
            cache,
            evidence,
            settings,
            now=now,
            part_tokens=part_tokens,
            supplied=self._supplied,
            composed=self._composed,
        )
        self.claims = Claims(self.pages, judge)
        chat = run.chat if reading.marked or run.trigger == "chat" else None
        ids = [above.id for above, _ in self._lineage]
        for page in cache.unchanged(store.pages.of_runs(ids, chat)):
            self.pages.hold(page)
        if findings := self._findings[0]:
            self.pages.take(findings)

    def _arguments(self, *, by_model: bool) -> Iterator[str]:
        """A child's arguments may be a model's words as soon as any run above it has called one."""
        for number, (run, args) in enumerate(self._lineage):
            above = self._lineage[number + 1 :]
            if by_model == (run.trigger == "spawn" and any(r.tokens_out for r, _ in above)):
                findings = self._findings[number]
                yield from _strings([args, findings and findings.text])

    def _supplied(self) -> Iterator[str]:
        yield from self._arguments(by_model=False)
        yield from (source.text for source in self._evidence.sources if source.role == "user")
        yield from self._store.reader.user_texts_with_urls(self._run.chat)

    def _composed(self) -> Iterator[str]:
        yield from self._arguments(by_model=True)
        for step in self._log.steps:
            if step.kind == "model":
                yield from _strings(step.data["reply"])

    @cached_property
    def _question(self) -> str:
        found = (args.get("question") or args.get("prompt") for _, args in self._lineage)
        return one_line(next((text for text in found if isinstance(text, str)), ""))

    def _gather(self) -> None:
        """Fetch the sources that the user gave, and open those that only a reference has."""
        self.pages.fetch_supplied(self._check)
        if findings := self.pages.findings:
            for source in findings.sources:
                self.pages.open_cited(source.url)
        if findings and findings is self._findings[0]:  # its footnotes are not settled yet
            cited = {n: self.pages.find(urls[0]) for n, urls in findings.numbered.items()}
            texts = {int(n): page.body for n, page in cited.items() if page and n.isdecimal()}
            self.pages.take(replace(findings, report=with_footnotes_of(findings.report, texts)))

    def _record(self, name: str, result: Any) -> None:
        self._log.add("tool", {"name": name, "arguments": {}, "by": "script", "result": result})

    # What `ctx` offers

    def findings(self) -> dict[str, Any] | None:
        self._gather()
        if not (findings := self.pages.findings):
            return None
        given = self.pages.given()
        sources = []
        for source in findings.sources:
            page = self.pages.find(source.url)
            state = {"path": page.path} if page else {"problem": self.pages.why_unread(source.url)}
            title = source.title or (page.title if page else "")
            sources.append(
                vars(source) | state | {"title": title, "supplied": key(source.url) in given}
            )
        parent = self._run.parent
        kept = self._store.runs.get(parent).files if parent else []
        return {name: getattr(findings, name) for name in TEXTS} | {
            "question": self._question or None,
            "title": findings.title or None,
            "supplied": self._run.trigger != "spawn",
            "path": next((path for path in kept if section_of(path) == REPORTS), None),
            "sources": sources,
        }

    def statements(self) -> list[dict[str, Any]]:
        self._gather()
        if not (findings := self.pages.findings):
            return []
        found = []
        unread = set(self.pages.unread(list({u for _, urls in findings.claims for u in urls})))
        for part, paragraphs in findings.prose.items():
            for paragraph in paragraphs:
                for text, verdict, urls in self._checked(findings, paragraph):
                    if len(text) <= MAX_QUOTE_CHARACTERS:
                        entry = {"text": text, "part": part, "heading": paragraph.heading}
                        read = [url for url in urls if url not in unread and find_urls(url)]
                        entry |= {"markdown": prose.as_markdown(text), "verdict": verdict}
                        found.append(entry | {"urls": read})
        return found

    def _checked(
        self, findings: Findings, paragraph: prose.Paragraph
    ) -> Iterator[tuple[str, str, list[str]]]:
        """Each passage, its verdict and its sources. What leans on a denied sentence goes too."""
        for passage in prose.passages(paragraph):
            self._check()
            cited = [findings.cited_by(sentence) for sentence in sentences(passage)]
            verdicts = [self.claims.check(*claim).verdict for claim in cited]
            cut = [*verdicts, "denied"].index("denied")
            best = "unverified" if "unverified" in verdicts[:cut] else "supported"
            for own, verdict in ((cited[:cut], best), (cited[cut:], "denied")):
                if own:
                    urls = dict.fromkeys(url for _, urls in own for url in urls)
                    yield " ".join(text for text, _ in own), verdict, list(urls)

    def _doubted(self) -> dict[str, list[Any]]:
        """The claims of the findings that a page denies, and those that no page supports."""
        doubted: dict[str, list[Any]] = {"denied": [], "unverified": []}
        if findings := self.pages.findings:
            for text in dict(findings.claims):
                self._check()
                found = self.claims.check(*findings.cited_by(text))
                if found.verdict == "denied":
                    url, quote = found.quotes[0].source.url, found.quotes[0].text
                    doubted["denied"].append({"text": text, "url": url, "quote": quote})
                elif found.verdict == "unverified" and not findings.is_own(text):
                    doubted["unverified"].append(text)
        return doubted

    def passages(self, query: str, limit: int) -> list[dict[str, Any]]:
        found: dict[str, prose.Passage] = {}
        for page in self.pages.held:
            for paragraph in page.paragraphs:
                for text in () if paragraph.is_pointer else prose.passages(paragraph):
                    if len(text) <= MAX_QUOTE_CHARACTERS:
                        place = (page.url, page.title, paragraph.heading, len(found) + 1)
                        found.setdefault(text, prose.Passage(text, *place))
        return [
            vars(passage) | {"markdown": prose.as_markdown(passage.text), "score": score}
            for score, passage in prose.matching(query, list(found.values()))[:limit]
        ]

    def save_report(self, given: dict[str, Any] | None) -> dict[str, str]:
        findings = in_args(mask_all(given)) if given else self.pages.findings
        if not findings or not findings.report:
            raise Refusal("give findings with a `report`")
        self._gather()
        text = mask(self._rendered(findings))
        title = slug(self._question or findings.title) or "report"
        changes = self._changes
        name = real_path(changes.root, f"{REPORTS}/{self.pages.now().date()}-{title}")
        saved = {"path": free_path(changes, name, text), "text": text}
        changes.write(saved["path"], text)
        self._record("save_report", saved)
        return saved

    def _rendered(self, findings: Findings) -> str:
        read, unread = [], []
        for source in findings.sources:
            if page := self.pages.find(source.url):
                use = f": {source.contribution}" if source.contribution else ""
                read.append(f"- {prose.as_markdown(page.title)} <{page.url}>{use}")
            else:
                unread.append(f"- `{source.url}`: {self.pages.why_unread(source.url)}")
        sections = {
            "Also found": findings.secondary_info,
            "Ruled out": findings.negative_info,
            "Sources that were read": "\n".join(dict.fromkeys(read)),
            "Sources that were not read": "\n".join(unread),
        }
        blocks = [
            f"# {self._question}" if self._question and not findings.title else "",
            findings.report,
            "" if read else f"**{NO_SOURCES}**",
            *(f"## {heading}\n\n{text}" for heading, text in sections.items() if text),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def curate(self, id: str | None, *, has_children: bool) -> dict[str, Any]:
        run, rows = self._run, self._store.pages
        self._gather()
        held = {page.path for page in self.pages.held}
        for page in self._cache.unchanged(rows.left_by(id, run.id)):
            if page.path not in held:
                self.pages.hold(page)
        replies, is_covered = self._replies()
        # A child that this run has queued may still need the pages.
        settled = set() if has_children else rows.settled(run.id, run.chat if is_covered else None)
        notes = rows.files_written_from([page.path for page in self.pages.held])
        curation = Curation(self.pages, self._changes, self._question)
        result = self._doubted() | asdict(curation.perform(notes, replies, settled))
        self._record("curate_web_cache", result)
        return result

    def link_references(self) -> None:
        """Notes cite the references that the run has read, whether or not its agent curates."""
        if self.pages.opened:
            Curation(self.pages, self._changes, self._question).link()

    def _replies(self) -> tuple[list[str], bool]:
        """The addresses in the replies that this run covers, and whether that ends the chat."""
        if not (self._reading.marked and self.pages.held):
            return [], False
        part = self._reading.covered()
        messages = (self._store.reader.get(seq) for seq, _, _ in part.span)
        urls = [u for m in messages if m and m.role == "assistant" for u in find_urls(m.content)]
        last = self._store.reader.last_seq_of(self._run.chat or "")
        return urls, not part.more and any(seq == last for seq, _, _ in part.span)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
