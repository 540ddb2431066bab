"""Builds the trace graph of one page: its requirements, their linked stories, and the tests of both."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from sqlalchemy import select

from agents.story.parsing import is_story
from agents.text.credentials import mask_credentials
from agents.trace import TraceLink
from agents.trace.coverage import ItemKind, RequirementCoverage, compute_coverage, is_reliable
from agents.trace.requirements import RequirementKey, get_requirement_key
from bot.core.services import Services
from bot.services.coverage import load_covering_links, load_links
from bot.services.impact import ACTIVE_STATES
from bot.store.revisions import load_latest_revision
from bot.store.tables import AlertRow, ItemRow, LinkRow, SourceRow
from config.settings import Pairing
from connectors.document import Document


@dataclass(frozen=True, slots=True)
class ItemNode:
    """A ticket or test in the trace graph."""

    key: str
    title: str
    url: str
    type: str  # issue type, or "Draft"; empty for stories and tests
    is_test: bool
    done: bool
    is_untested: bool
    has_alert: bool


@dataclass(frozen=True, slots=True)
class RequirementNode:
    """A requirement or, if `coverage` is None, a whole section or page. `links` are in descending score order."""

    number: int
    section: str
    text: str
    links: list[TraceLink]
    coverage: RequirementCoverage | None = None


@dataclass(frozen=True, slots=True)
class TraceGraph:
    requirements: list[RequirementNode]
    nodes_by_key: dict[str, ItemNode]
    test_links_by_story: dict[str, list[TraceLink]]
    weak_links: Set[TraceLink] = frozenset()

    @property
    def requirement_count(self) -> int:
        return sum(node.coverage is not None for node in self.requirements)

    @property
    def untested_requirements(self) -> list[RequirementNode]:
        return [node for node in self.requirements if node.coverage and not node.coverage.tests]

    @property
    def drafted_count(self) -> int:
        """The number of untested requirements that have a generated draft."""
        return sum(bool(node.coverage and node.coverage.drafts) for node in self.untested_requirements)

    @property
    def untested_stories(self) -> list[ItemNode]:
        return [node for node in self.nodes_by_key.values() if node.is_untested]

    def count_items(self, *, is_test: bool) -> int:
        """Return the number of tests without generated drafts, or of tickets."""
        nodes = [node for node in self.nodes_by_key.values() if node.is_test == is_test]
        return sum(not (is_test and node.type) for node in nodes)


def load_active_alerts(services: Services, pairing: Pairing, source: SourceRow) -> list[AlertRow]:
    query = select(AlertRow).filter_by(project=pairing.project, source_id=source.id)
    return services.database.fetch_all(query.where(AlertRow.state.in_(ACTIVE_STATES)).order_by(AlertRow.id.desc()))


def build_trace_graph(
    services: Services, pairing: Pairing, source: SourceRow, alerts: list[AlertRow], *, with_weak_links: bool = False
) -> TraceGraph:
    return build_trace_graphs(services, pairing, [source], alerts, with_weak_links=with_weak_links)[source.id]


def build_trace_graphs(
    services: Services,
    pairing: Pairing,
    sources: Sequence[SourceRow],
    alerts: Sequence[AlertRow] = (),
    *,
    with_weak_links: bool = False,
) -> dict[str, TraceGraph]:
    """Return the graphs by source id. Links and items are loaded once for all `sources`."""
    database, project, source_ids = services.database, pairing.project, [source.id for source in sources]
    page_links, kinds = load_links(database, project, source_ids)
    page_links_by_source = _group_by_source(page_links)
    covering_links = _group_by_source(load_covering_links(database, project, LinkRow.source.in_(source_ids)))
    weak_links: set[TraceLink] = set()

    def select_shown_links(links: Iterable[TraceLink]) -> list[TraceLink]:
        return [link for link in links if with_weak_links or link not in weak_links]

    requirements_by_source = {}
    for source in sources:
        document, links = load_latest_revision(database, source.id) or Document(), page_links_by_source[source.id]
        specifications = [] if source.page_id in pairing.plan_pages else [document]
        entries = compute_coverage(specifications, links, kinds, covering_links[source.id])
        coverage = {entry.requirement.key: entry for entry in entries}
        weak_links.update(link for link in links if not _is_counted(link, coverage))
        requirements_by_source[source.id] = _build_requirement_nodes(document, coverage, select_shown_links(links))

    stories = {link.target for link in select_shown_links(page_links) if kinds[link.target] == "ticket"}
    story_links, test_kinds = load_links(database, project, stories)
    kinds |= test_kinds
    weak_links.update(link for link in story_links if not is_reliable(link))
    tested = {link.source for link in story_links if link not in weak_links and kinds[link.target] == "test"}
    test_links_by_story = _group_by_source(sorted(select_shown_links(story_links), key=_get_link_order))
    shown_kinds = {link.target: kinds[link.target] for link in select_shown_links((*page_links, *story_links))}
    nodes_by_key = _load_item_nodes(services, pairing, shown_kinds, tested, alerts)

    def build_graph(source_id: str) -> TraceGraph:
        keys = {link.target for link in select_shown_links(page_links_by_source[source_id])}
        test_links = {key: test_links_by_story[key] for key in keys if key in test_links_by_story}
        keys.update(link.target for links in test_links.values() for link in links)
        nodes = {key: nodes_by_key[key] for key in sorted(keys) if key in nodes_by_key}
        return TraceGraph(requirements_by_source[source_id], nodes, test_links, weak_links)

    return {source_id: build_graph(source_id) for source_id in source_ids}


def _group_by_source(links: Iterable[TraceLink]) -> defaultdict[str, list[TraceLink]]:
    links_by_source = defaultdict(list)
    for link in links:
        links_by_source[link.source].append(link)
    return links_by_source


def _is_counted(link: TraceLink, coverage: Mapping[RequirementKey, RequirementCoverage]) -> bool:
    entry = coverage.get(get_requirement_key(link))
    return link.target in (*entry.stories, *entry.tests, *entry.drafts) if entry else link.origin != "recovered"


def _load_item_nodes(
    services: Services,
    pairing: Pairing,
    kinds: Mapping[str, ItemKind],
    tested_keys: Set[str],
    alerts: Sequence[AlertRow],
) -> dict[str, ItemNode]:
    """Return a node for each key of `kinds`."""
    alerted_keys = {impact.ticket for alert in alerts for impact in alert.findings.impacts}
    alerted_keys |= {update.test for alert in alerts for update in alert.findings.test_updates}
    story_settings = services.get_story_settings(pairing)

    def build_item_node(item: ItemRow) -> ItemNode:
        ticket, record = item.ticket, item.test or item.ticket
        # Epics and tasks are linked to pages too, but require no test.
        requires_test = bool(ticket and not item.test and is_story(ticket, story_settings))
        issue_type = ticket.type if ticket and not (item.test or requires_test) else ""
        return ItemNode(
            item.id,
            mask_credentials(record.title) if record else "",
            services.jira.get_issue_url(item.id) if ticket else "",
            type="Draft" if kinds[item.id] == "draft" else issue_type,
            is_test=item.test is not None,
            done=bool(ticket and ticket.done),
            is_untested=requires_test and item.id not in tested_keys,
            has_alert=item.id in alerted_keys,
        )

    query = select(ItemRow).where(ItemRow.project == pairing.project, ItemRow.id.in_(list(kinds)))
    return {item.id: build_item_node(item) for item in services.database.fetch_all(query)}


def _build_requirement_nodes(
    document: Document, coverage: dict[RequirementKey, RequirementCoverage], links: list[TraceLink]
) -> list[RequirementNode]:
    """Return a node for each requirement, then one for each section that has links to none of its requirements."""
    by_requirement: defaultdict[RequirementKey, list[TraceLink]] = defaultdict(list)
    by_section: defaultdict[tuple[str, ...], dict[str, TraceLink]] = defaultdict(dict)
    for link in sorted(links, key=_get_link_order):
        if (key := get_requirement_key(link)) in coverage:
            by_requirement[key].append(link)
        else:
            by_section[link.section].setdefault(link.target, link)

    def format_section(path: tuple[str, ...]) -> str:
        return " › ".join(path[1:] if path[:1] == (document.title,) and path[1:] else path)

    nodes = [
        RequirementNode(
            number, format_section(entry.requirement.section), entry.requirement.text, by_requirement[key], entry
        )
        for number, (key, entry) in enumerate(coverage.items(), 1)
    ]
    for path, section_links in by_section.items():
        text = f"The {'section' if path else 'page'} as a whole"
        nodes.append(RequirementNode(len(nodes) + 1, format_section(path), text, list(section_links.values())))
    return nodes


def _get_link_order(link: TraceLink) -> tuple[float, str]:
    return -link.score, link.target
