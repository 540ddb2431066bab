"""Lists the stories of a scope with their defects and tests."""

import json
from collections.abc import Mapping

from sqlalchemy import select

from agents.story.checks import CHECKS, Conventions, run_standalone_checks
from agents.story.findings import FindingFilter
from agents.story.parsing import is_story, parse_story
from agents.story.sentence import SentenceForm, parse_template_form
from bot import __version__
from bot.core.services import Services
from bot.reports.release_records import ReportStory
from bot.services.release.project_data import ProjectData, sort_keys
from bot.services.release.scope import Scope
from bot.store.database import compute_digest
from bot.store.tables import IssueRow, ItemRow
from config.settings import Pairing
from config.story import StorySettings
from connectors.records import Ticket

Defects = dict[str, str]  # check name by finding id


def list_stories(data: ProjectData, scope: Scope) -> list[ReportStory]:
    """Use each story's stored review, or else the checks that need only its text. A Done story is not reviewed."""
    settings = data.services.get_story_settings(data.pairing)
    query = select(IssueRow.key, IssueRow.review, IssueRow.dismissed, IssueRow.paused)
    has_state = IssueRow.review.is_not(None) | (IssueRow.dismissed != ())
    rows = data.database.fetch_rows(query.where(IssueRow.project == data.pairing.project, has_state))
    reviews = {row.key: row.review for row in rows if row.review and not row.paused}  # a paused one may be stale
    dismissed_ids = {row.key: row.dismissed for row in rows}
    keys = [key for key in sort_keys(scope.keys & data.tickets.keys()) if is_story(data.tickets[key], settings)]
    unreviewed = {key: data.tickets[key] for key in keys if key not in reviews and not data.tickets[key].done}
    wording_defects = _check_wording(data.services, data.pairing, unreviewed, data.digests)

    def build_entry(key: str) -> ReportStory:
        is_done = data.tickets[key].done
        review = None if is_done else reviews.get(key)
        defects = wording_defects.get(key, {})
        if review:
            defects = {finding.id: finding.check for finding in review.findings if not finding.minor}
        dismissed = dismissed_ids.get(key, ())
        # Only labels, since a finding's message may quote a page or ticket that has been restricted since.
        labels = (CHECKS[check].label for finding_id, check in defects.items() if finding_id not in dismissed)
        return ReportStory(
            data.items[key],
            tuple(dict.fromkeys(labels)),
            "done" if is_done else "wording" if review is None else "ready" if review.is_ready else "reviewed",
            sort_keys(data.tests_by_story.get(key, ())),
            key in data.drafted_stories,
        )

    return list(map(build_entry, keys))


def cache_wording_checks(services: Services, pairing: Pairing) -> None:
    """Check the open stories of the project in advance, since that takes seconds for thousands of them."""
    settings = services.get_story_settings(pairing)
    query = select(ItemRow.id, ItemRow.digest, ItemRow.ticket).filter_by(project=pairing.project, secured=False)
    rows = services.database.fetch_rows(query.where(ItemRow.test.is_(None)))
    stories = {row.id: row.ticket for row in rows if is_story(row.ticket, settings) and not row.ticket.done}
    _check_wording(services, pairing, stories, {row.id: row.digest for row in rows})


def _check_wording(
    services: Services, pairing: Pairing, stories: Mapping[str, Ticket], digests: Mapping[str, str]
) -> dict[str, Defects]:
    """Return the defects of `stories` by key, through a stored cache. `digests` covers all of the project's tickets."""
    settings, cache_name = services.get_story_settings(pairing), f"wording checks:{pairing.project}"
    inputs_digest = compute_digest(settings, __version__)
    cache: dict[str, Defects] = json.loads(services.database.get_value(cache_name) or "{}").get(inputs_digest, {})
    if missing := {digests[key]: ticket for key, ticket in stories.items() if digests[key] not in cache}:
        cache = {digest: cache[digest] for digest in digests.values() if digest in cache}
        cache |= {digest: _find_defects(ticket, settings) for digest, ticket in missing.items()}
        services.database.set_value(cache_name, json.dumps({inputs_digest: cache}))
    return {key: cache[digests[key]] for key in stories}


def _find_defects(ticket: Ticket, settings: StorySettings) -> Defects:
    story = parse_story(ticket, settings)
    form = parse_template_form(settings.template) if settings.template else SentenceForm("", "", "")
    findings = FindingFilter(story, settings.checks_off, frozenset(), ()).filter_findings(
        run_standalone_checks(story, Conventions(settings, form))
    )
    return {finding.id: finding.check for finding in findings if not finding.minor}
