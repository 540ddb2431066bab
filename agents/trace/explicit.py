"""Finds explicit links: ticket keys, URLs, issue links and requirement ids."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from agents.trace.records import TraceLink, WorkItem, get_item_key
from agents.trace.work_items import WorkItems
from connectors.document import Document, Reference
from connectors.records import TestCase, Ticket

# These issue link types describe scheduling or bookkeeping, not traceability.
_IGNORED_RELATION = re.compile("block|clone|duplicat|depend|split|cause", re.IGNORECASE)
_TESTED_BY = re.compile("(?:tested|verified|covered|validated) by", re.IGNORECASE)
_TOKEN = re.compile(r"\w+(?:[-./]\w+)*")
# Plain numbers and shorter ids, such as "S1", are too ambiguous.
_ID = re.compile(r"(?=.{4})([^\W\d]\D*)\d\S*")


def find_explicit_links(document: Document, work_items: WorkItems) -> dict[str, str]:
    """Return the reason for each explicit link of `document`, by ticket or test id."""
    reasons: dict[str, str] = {}
    for link in work_items.get_derived(ReferenceIndex).find_links(document):
        reasons.setdefault(link.target, link.why)
    return reasons


class ReferenceIndex:
    """Index of the references in tickets and tests, reusable for any number of documents."""

    def __init__(self, work_items: WorkItems) -> None:
        self._item_texts = work_items.index.texts
        self._keys_by_reference: dict[tuple[str, str], list[str]] = {}
        self._tests_by_requirement: dict[str, list[str]] = {}
        items: list[WorkItem] = [*work_items.tickets.values(), *work_items.tests.values()]
        for item in items:
            key = get_item_key(item)
            for reference in item.references:
                self._keys_by_reference.setdefault(_normalize_reference(reference), []).append(key)
            for name in _find_ids(work_items.index.texts[key]):
                self._keys_by_reference.setdefault(("id", name), []).append(key)
        for story, test in work_items.get_derived(find_verified_pairs):
            self._tests_by_requirement.setdefault(story, []).append(test)

    def find_links(self, document: Document) -> list[TraceLink]:
        direct = [
            *self._find_outgoing_links(document),
            *self._find_requirement_links(document),
            *self._find_incoming_links(document),
        ]
        indirect = [
            TraceLink(document.id, test, 1, f"It verifies {link.target}, which is linked.", "explicit", link.section)
            for link in direct
            for test in self._tests_by_requirement.get(link.target, ())
        ]
        links: dict[tuple[str, tuple[str, ...], str], TraceLink] = {}
        for link in (*direct, *indirect):
            links.setdefault((link.target, link.section, link.quote), link)
        return list(links.values())

    def _find_outgoing_links(self, document: Document) -> Iterator[TraceLink]:
        for section in document.sections:
            keys_by_quote = [("", _find_ids(section.title))]
            keys_by_quote += [
                (block.text, _get_ticket_keys(block.references) + _find_ids(block.text)) for block in section.blocks
            ]
            for quote, keys in keys_by_quote:
                for key in filter(self._item_texts.__contains__, keys):
                    yield TraceLink(document.id, key, 1, f"The document names {key}.", "explicit", section.path, quote)

    def _find_requirement_links(self, document: Document) -> Iterator[TraceLink]:
        defined = list(_find_leading_ids(document))
        series = Counter(match[1] for name, _, _ in defined if (match := _ID.fullmatch(name)))
        for name, path, quote in defined:
            for key in self._tests_by_requirement.get(name, ()):
                yield TraceLink(document.id, key, 1, f"It verifies {name}.", "explicit", path, quote)
            # Requirement ids form a series; a single "UTF-8" is not one.
            if (match := _ID.fullmatch(name)) and series[match[1]] > 1 and name not in self._item_texts:
                for key in self._keys_by_reference.get(("id", name), ()):
                    yield TraceLink(document.id, key, 1, f"It names the requirement {name}.", "explicit", path, quote)

    def _find_incoming_links(self, document: Document) -> Iterator[TraceLink]:
        addresses = (
            Reference("page_id", document.id),
            Reference("url", document.url),
            Reference("page_title", document.title),
            Reference("attachment", document.id),
        )
        for address in addresses:
            for key in self._keys_by_reference.get(_normalize_reference(address), ()) if address.target else ():
                yield TraceLink(document.id, key, 1, "It links to the document.", "explicit")


def find_explicit_item_links(sources: Sequence[WorkItem], targets: Sequence[WorkItem]) -> dict[tuple[str, str], str]:
    """Return the reason for each explicit link, by (source id, target id)."""
    source_keys, target_keys = set(map(get_item_key, sources)), set(map(get_item_key, targets))
    reasons: dict[tuple[str, str], str] = {}
    # An id that occurs in both lists, as when both are numbered from 1, refers to the other list's item.
    for target in targets:
        for key, why in _find_referenced_keys(target):
            if key in source_keys:
                reasons.setdefault((key, get_item_key(target)), why)
    for source in sources:
        for key, why in _find_referenced_keys(source):
            if key in target_keys:
                reasons.setdefault((get_item_key(source), key), why)
    return reasons


def find_verified_pairs(work_items: WorkItems) -> list[tuple[str, str]]:
    """Return (story or requirement id, test id) for each declared verification."""
    return list_verified_pairs(work_items.tickets, work_items.tests)


def list_verified_pairs(tickets: Mapping[str, Ticket], tests: Mapping[str, TestCase]) -> list[tuple[str, str]]:
    pairs = [(key, test.id) for test in tests.values() for key in test.verifies]
    for ticket in tickets.values():
        pairs += [
            (ticket.key, link.key) for link in ticket.links if link.key in tests and _TESTED_BY.search(link.relation)
        ]
    return list(dict.fromkeys(pairs))


def _find_referenced_keys(item: WorkItem) -> Iterator[tuple[str, str]]:
    item_key = get_item_key(item)
    if isinstance(item, TestCase):
        yield from ((key, f"{item_key} verifies {key}.") for key in item.verifies)
    if isinstance(item, Ticket):
        links = (link for link in item.links if not _IGNORED_RELATION.search(link.relation))
        yield from ((link.key, f"Issue link: {item_key} {link.relation} {link.key}.") for link in links)
        if item.epic:
            yield item.epic, f"{item_key} belongs to {item.epic}."
    yield from (
        (key, f"{item_key} names {key}.")
        for key in _get_ticket_keys(item.references) + _find_ids(item.text)
        if key != item_key
    )


def _find_leading_ids(document: Document) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """Yield (id, section path, block text) for each id that starts a heading, sentence, item or row."""
    for section in document.sections:
        for text, quote in ((section.title, ""), *((block.text, block.text) for block in section.blocks)):
            if (first := _TOKEN.search(text)) and _ID.fullmatch(first[0]):
                yield first[0], section.path, quote


@lru_cache(maxsize=50_000)
def _find_ids(text: str) -> tuple[str, ...]:
    tokens = (token for word in text.split() if not word.isalpha() for token in _TOKEN.findall(word))
    return tuple(dict.fromkeys(filter(_ID.fullmatch, tokens)))


def _get_ticket_keys(references: Iterable[Reference]) -> tuple[str, ...]:
    return tuple(reference.target for reference in references if reference.kind == "ticket")


def _normalize_reference(reference: Reference) -> tuple[str, str]:
    target = reference.target.partition("#")[0].rstrip("/") if reference.kind == "url" else reference.target
    return reference.kind, target.casefold()
