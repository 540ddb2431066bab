"""Query filters that exclude hidden tickets and pages, which stay stored, from agents, comments and the console."""

from sqlalchemy import select
from sqlalchemy.orm import ORMExecuteState, with_loader_criteria

from bot.store.tables import (
    AlertRow,
    CommentRow,
    EditOutcomeRow,
    IssueRow,
    ItemRow,
    LinkRow,
    RetractionRow,
    RuleRow,
    SourceRow,
    ToolTestRow,
)

# The marker of the comment that generated tests belong to.
TESTS_MARKER = "tests"
# With its id, the origin of a tool's test that is no Jira issue, and the name under which a comment cites it.
TOOL_ORIGIN_PREFIX = "test:"

# Aliases of the plain tables, which the criteria below do not apply to.
_issues, _sources, _items, _retractions, _tool_tests = (
    table.__table__.alias() for table in (IssueRow, SourceRow, ItemRow, RetractionRow, ToolTestRow)
)

_hidden_issues = select(_issues.c.id).where(_issues.c.hidden_since > 0)
_hidden_tool_origins = select(TOOL_ORIGIN_PREFIX + _tool_tests.c.id).where(_tool_tests.c.hidden_since > 0)
_hidden_sources = select(_sources.c.id).where(_sources.c.hidden_since > 0)
# A restricted page stays readable for the macro, but nothing that a project sees may derive from it.
_inaccessible_sources = _hidden_sources.union_all(select(_sources.c.id).where(_sources.c.restricted))
_inaccessible_ids = _inaccessible_sources.subquery()
_inaccessible_origins = select("source:" + _inaccessible_ids.c.id).union_all(
    select("generated:" + _issues.c.id).where(
        ("issue:" + _issues.c.id) == _retractions.c.target, _retractions.c.marker == TESTS_MARKER
    ),
    _hidden_tool_origins,
)
_hidden_items = select(_items.c.id).where(
    _items.c.issue_id.in_(_hidden_issues)
    | _items.c.page_id.in_(_inaccessible_sources)
    | _items.c.origin.in_(_hidden_tool_origins)
)
_hidden_targets = select("issue:" + _hidden_issues.subquery().c.id).union_all(
    select("page:" + _hidden_sources.subquery().c.id)
)

# Lambdas are cached by their code. Plain expressions would be traversed for the cache key of every query.
_CRITERIA = tuple(
    with_loader_criteria(table, criterion, propagate_to_loaders=False)
    for table, criterion in (
        (IssueRow, lambda row: row.hidden_since.is_(None)),
        (SourceRow, lambda row: row.hidden_since.is_(None)),
        (
            ItemRow,
            lambda row: (
                row.issue_id.not_in(_hidden_issues)
                & row.page_id.not_in(_inaccessible_sources)
                & row.origin.not_in(_inaccessible_origins)
            ),
        ),
        (AlertRow, lambda row: row.issue_id.not_in(_hidden_issues) & row.source_id.not_in(_inaccessible_sources)),
        (EditOutcomeRow, lambda row: row.source_id.not_in(_inaccessible_sources)),
        (RuleRow, lambda row: row.source_id.not_in(_inaccessible_sources)),
        (
            LinkRow,
            lambda row: (
                row.source.not_in(_inaccessible_sources)
                & row.source.not_in(_hidden_items)
                & row.item.not_in(_hidden_items)
            ),
        ),
        (CommentRow, lambda row: row.target.not_in(_hidden_targets)),
    )
)


def exclude_hidden_rows(state: ORMExecuteState) -> None:
    state.statement = state.statement.options(*_CRITERIA)
