"""The trace matrix: the targets that cover each source, and the unlinked items."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from agents.text.credentials import mask_credentials, mask_item_text
from agents.text.excerpts import truncate_characters
from agents.trace import TraceLink
from agents.trace.coverage import ItemKind, compute_coverage
from agents.trace.records import WorkItem, get_item_key
from agents.trace.requirements import get_requirement_key
from connectors.document import Document
from connectors.records import TestCase

MAX_TITLE_CHARACTERS = 120
MAX_REQUIREMENT_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class TraceMatrix:
    """Links between `sources` and `targets`, each of which maps an id to a title."""

    sources: Mapping[str, str]
    targets: Mapping[str, str]
    links: Sequence[TraceLink]
    # For documents only: each source's section, and the tests that cover each requirement if the targets hold tests.
    sections: Mapping[str, str] = field(default_factory=dict)
    tests_by_requirement: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    quotes: Mapping[str, str] = field(default_factory=dict)  # the full text of each requirement

    @classmethod
    def from_items(
        cls, sources: Sequence[WorkItem], targets: Sequence[WorkItem], links: Sequence[TraceLink]
    ) -> "TraceMatrix":
        return cls(_get_titles_by_key(sources), _get_titles_by_key(targets), links)

    @classmethod
    def from_documents(
        cls, documents: Sequence[Document], targets: Sequence[WorkItem], links: Sequence[TraceLink]
    ) -> "TraceMatrix":
        """Build a matrix whose sources are the requirements, and the sections that are linked as a whole."""
        titles = {document.id: mask_credentials(document.title) for document in documents}

        def format_section(document_id: str, path: tuple[str, ...]) -> str:
            return " › ".join((document_id, *(path[1:] if path[:1] == (titles[document_id],) else path)))

        kinds: dict[str, ItemKind] = {
            get_item_key(item): "test" if isinstance(item, TestCase) else "ticket" for item in targets
        }
        names, sources, sections, tests, quotes, counts = {}, {}, {}, {}, {}, Counter[str]()
        for entry in compute_coverage(documents, links, kinds):
            section = format_section(entry.requirement.document, entry.requirement.section)
            counts[section] += 1
            name = names[entry.requirement.key] = f"{section} #{counts[section]}"
            title = " ".join(entry.requirement.block.block.labelled_text.split())
            sources[name] = truncate_characters(title, MAX_REQUIREMENT_CHARACTERS)
            quotes[name], sections[name], tests[name] = entry.requirement.text, section, entry.tests
        renamed = []
        for link in (link for link in links if link.source in titles):
            section = format_section(link.source, link.section)
            name = names.get(get_requirement_key(link), section)
            sources.setdefault(name, "")
            sections[name] = section
            renamed.append(replace(link, source=name))
        indexes = {name: index for index, name in enumerate(sources)}
        renamed.sort(key=lambda link: (indexes[link.source], -link.score))
        return cls(
            sources, _get_titles_by_key(targets), renamed, sections, tests if "test" in kinds.values() else {}, quotes
        )

    @property
    def by_source(self) -> dict[str, list[TraceLink]]:
        grouped: dict[str, list[TraceLink]] = {key: [] for key in self.sources}
        for link in self.links:
            grouped[link.source].append(link)
        return grouped

    @property
    def by_target(self) -> dict[str, list[TraceLink]]:
        grouped: defaultdict[str, list[TraceLink]] = defaultdict(list, {key: [] for key in self.targets})
        for link in self.links:
            grouped[link.target].append(link)
        return grouped


def _get_titles_by_key(items: Sequence[WorkItem]) -> dict[str, str]:
    return {
        get_item_key(item): truncate_characters(mask_item_text(item).partition("\n")[0], MAX_TITLE_CHARACTERS)
        for item in items
    }
