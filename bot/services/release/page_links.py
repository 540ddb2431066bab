"""Reads the links of pages for a report. They are loaded in batches, since a large site has a million."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from sqlalchemy import select

from agents.trace import TraceLink
from agents.trace.coverage import MIN_COMPETING_SCORE, RequirementCoverage, compute_coverage
from bot.services.coverage import IS_RELIABLE, load_covering_links
from bot.services.release.project_data import ProjectData
from bot.store.tables import LinkRow

IDS_PER_QUERY = 200

KeysByText = defaultdict[tuple[str, str], list[str]]  # item keys by source id and block text


@dataclass(frozen=True, slots=True)
class PageLinks:
    coverage: list[RequirementCoverage] = field(default_factory=list)
    # The items that are explicitly linked to a whole section, by source id and section path.
    section_keys: defaultdict[tuple[str, tuple[str, ...]], list[str]] = field(default_factory=lambda: defaultdict(list))
    # The items whose links score too low for `coverage`, best first.
    weak_keys: KeysByText = field(default_factory=lambda: defaultdict(list))


def find_linked_sources(data: ProjectData, keys: Iterable[str]) -> set[str]:
    """Return the ids of the pages that have a reliable link to one of the items `keys`."""
    query = select(LinkRow.source).filter_by(project=data.pairing.project).where(IS_RELIABLE).distinct()
    # `data` holds only visible sources and items, so the slow visibility filters are not needed.
    fetch_all = data.database.unfiltered.fetch_all
    source_ids = {
        source_id for batch in _iter_batches(keys) for source_id in fetch_all(query.where(LinkRow.item.in_(batch)))
    }
    return source_ids & data.sources.keys()


def load_page_links(data: ProjectData, source_ids: Sequence[str]) -> PageLinks:
    result, project = PageLinks(), data.pairing.project
    query = select(LinkRow.source, LinkRow.item, LinkRow.score, LinkRow.origin, LinkRow.section, LinkRow.quote)
    query = query.filter_by(project=project).order_by(LinkRow.score.desc(), LinkRow.id)
    for batch in _iter_batches(source_ids):
        links, in_batch = [], LinkRow.source.in_(batch)
        for source, key, score, origin, section, quote in data.database.unfiltered.fetch_rows(query.where(in_batch)):
            if key not in data.kinds:
                continue
            if score < MIN_COMPETING_SCORE:
                result.weak_keys[source, quote].append(key)
            elif quote:
                links.append(TraceLink(source, key, score, "", origin, section, quote))
            elif section and origin != "recovered":
                result.section_keys[source, section].append(key)
        covering_links = (replace(link, why="") for link in load_covering_links(data.database, project, in_batch))
        documents = (data.load_revision(source_id, data.sources[source_id].revision) for source_id in batch)
        result.coverage.extend(compute_coverage(documents, links, data.kinds, covering_links))
    return result


def _iter_batches(ids: Iterable[str]) -> Iterator[list[str]]:
    iterator = iter(ids)
    while batch := list(islice(iterator, IDS_PER_QUERY)):
        yield batch
