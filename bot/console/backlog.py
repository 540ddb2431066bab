"""Console route for backlog health: INVEST verdicts of open stories, and suggestion counts."""

from collections import Counter

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from agents.story.results import INVEST_LETTERS
from agents.story.review import TOO_LONG_NOTE
from bot.console.grading import BacklogGrader
from bot.console.pagination import get_selected_pairing, paginate_list
from bot.core.services import Services
from bot.reports.backlog import count_common_defects
from bot.store.tables import AppliedProposalRow, IssueRow

STORIES_PER_PAGE = 25


def create_backlog_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("backlog", __name__)
    graders = {pairing.project: BacklogGrader(services, pairing) for pairing in services.settings.pairings}

    @blueprint.get("/backlog")
    def show_backlog() -> ResponseReturnValue:
        project = get_selected_pairing(services).project
        grades = graders[project].get_grades()
        letter = request.args.get("letter")
        failing = [story for story in grades.stories if story.findings or story.is_refused]
        ranked_stories = [story for story in failing if not letter or letter in story.unmet]
        ranked_stories.sort(key=lambda story: (-len(story.unmet), -len(story.findings), len(story.key), story.key))
        return render_template(
            "console/backlog.html",
            project=project,
            grades=grades,
            ready_count=sum(story.is_ready for story in grades.stories),
            passing_count=sum(not (story.unmet or story.is_refused) for story in grades.stories),
            common_defects=count_common_defects(story.common_findings for story in grades.stories),
            too_long_note=TOO_LONG_NOTE,
            letters=INVEST_LETTERS,
            verdicts={
                invest_letter: Counter(story.verdict.get(invest_letter, "not assessed") for story in grades.stories)
                for invest_letter in INVEST_LETTERS
            },
            stories=paginate_list(ranked_stories, STORIES_PER_PAGE),
            suggestions=_count_suggestions(services, project),
            issue_url=services.jira.get_issue_url,
        )

    return blueprint


def _count_suggestions(services: Services, project: str) -> dict[str, int]:
    applied = select(AppliedProposalRow.id).join(IssueRow).where(IssueRow.project == project)
    dismissed = select(IssueRow.dismissed).where(IssueRow.project == project, IssueRow.dismissed != ())
    return {
        "applied": services.database.count(applied),
        "undone": services.database.count(applied.where(AppliedProposalRow.undone_by != "")),
        "dismissed": sum(map(len, services.database.fetch_all(dismissed))),
    }
