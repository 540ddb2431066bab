"""The ORM tables. Times are Unix timestamps in seconds; records are stored as JSON."""

import time
from functools import cached_property
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Dialect, Double, ForeignKey, Index, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from agents.impact.records import Assessment
from agents.story.conversation import Conversation
from agents.story.results import Review
from agents.trace.rules import Rule
from bot.store.proposal import Proposal, TestWrite
from connectors.markup.body import Body
from connectors.records import TestCase, Ticket
from connectors.test_management.records import ToolTest


class JsonColumn(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        """Built on first use, since building all of them slows the start of every command."""
        return TypeAdapter(self.kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value, exclude_defaults=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


class BaseRow(DeclarativeBase):
    type_annotation_map = {str: Text, float: Double, tuple[str, ...]: JsonColumn(tuple[str, ...])}  # noqa: RUF012


class KeyValueRow(BaseRow):
    """A key-value pair, such as the timestamp of a project's initial load."""

    __tablename__ = "facts"
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class HeartbeatRow(BaseRow):
    __tablename__ = "heartbeats"
    worker: Mapped[str] = mapped_column(primary_key=True)
    seen: Mapped[float]


class JobRow(BaseRow):
    """An event and its processing state. It holds ids, never page or ticket content."""

    __tablename__ = "jobs"
    __table_args__ = (Index("ix_jobs_state", "state", "kind", "item"), {"sqlite_autoincrement": True})
    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    item: Mapped[str] = mapped_column(default="")
    cause: Mapped[str]
    tick: Mapped[str | None] = mapped_column(unique=True)  # lets only one worker add a scheduled job
    # waiting or later > queued > done, later or failed. Also merged into a newer event, and retried.
    state: Mapped[str] = mapped_column(default="waiting")
    received: Mapped[float] = mapped_column(default=time.time)
    due: Mapped[float] = mapped_column(default=time.time)
    finished: Mapped[float | None]
    attempts: Mapped[int] = mapped_column(default=0)
    subject: Mapped[str] = mapped_column(default="")
    outcome: Mapped[str] = mapped_column(default="")
    tokens: Mapped[int] = mapped_column(default=0)


class ModelReplyRow(BaseRow):
    __tablename__ = "model_replies"
    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(index=True)
    reply: Mapped[str]
    created: Mapped[float] = mapped_column(default=time.time)


class TokenUsageRow(BaseRow):
    __tablename__ = "spending"
    id: Mapped[int] = mapped_column(primary_key=True)
    tokens: Mapped[int]
    created: Mapped[float] = mapped_column(default=time.time, index=True)


class ContainerRow(BaseRow):
    """A paired project or space. Other tables reference `key`; site requests use `remote_id`."""

    __tablename__ = "containers"
    kind: Mapped[Literal["project", "space"]] = mapped_column(Text, primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)  # as in the settings
    remote_id: Mapped[str] = mapped_column(default="")  # empty until resolved on the site
    current_key: Mapped[str]
    hidden_since: Mapped[float | None]


class AccessProblemRow(BaseRow):
    """A failed access check (`kind` "unknown") or unreadable content (`kind` "unreadable") of `subject`."""

    __tablename__ = "access_problems"
    # "jira", "confluence", "project:KEY", "space:KEY", "page:42", "issue:10001", "tests:KEY" or "test:KEY-T1"
    subject: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[Literal["unknown", "unreadable"]] = mapped_column(Text, primary_key=True)
    reason: Mapped[str]
    first_seen: Mapped[float] = mapped_column(default=time.time)
    last_seen: Mapped[float] = mapped_column(default=time.time)


class IssueRow(BaseRow):
    """The bot's state for a Jira issue. Only that issue's job writes it."""

    __tablename__ = "issues"
    id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(index=True)
    project: Mapped[str] = mapped_column(index=True)
    updated: Mapped[str] = mapped_column(default="")
    secured: Mapped[bool] = mapped_column(default=False)
    attachments: Mapped[str] = mapped_column(default="")  # digest of the attachments that were read for tests
    reviewed: Mapped[str] = mapped_column(default="")  # digest of the text that needs no further review
    review: Mapped[Review | None] = mapped_column(JsonColumn(Review))
    dismissed: Mapped[tuple[str, ...]] = mapped_column(default=())
    conversation: Mapped[Conversation | None] = mapped_column(JsonColumn(Conversation))
    paused: Mapped[bool] = mapped_column(default=False)
    last_action: Mapped[str] = mapped_column(default="")
    hidden_since: Mapped[float | None] = mapped_column(index=True)  # deleted, hidden from the bot or unpaired


class ItemRow(BaseRow):
    """A ticket or test, as input for the agents."""

    __tablename__ = "items"
    __table_args__ = (Index("ix_items_stored", "project", "stored"),)
    project: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    origin: Mapped[str] = mapped_column(index=True)  # the items of one origin are replaced together
    issue_id: Mapped[str] = mapped_column(default="", index=True)  # the issue that it is, or is attached to
    page_id: Mapped[str] = mapped_column(default="", index=True)  # the page that its text comes from
    secured: Mapped[bool] = mapped_column(default=False)
    digest: Mapped[str]
    stored: Mapped[float] = mapped_column(default=time.time, onupdate=time.time)
    ticket: Mapped[Ticket | None] = mapped_column(JsonColumn(Ticket))
    test: Mapped[TestCase | None] = mapped_column(JsonColumn(TestCase))


class ToolTestRow(BaseRow):
    """A test as last read from Xray Cloud or Zephyr."""

    __tablename__ = "tool_tests"
    id: Mapped[str] = mapped_column(primary_key=True)  # `ToolTest.id`
    project: Mapped[str] = mapped_column(index=True)
    record: Mapped[ToolTest | None] = mapped_column(JsonColumn(ToolTest))  # None until it is first read
    read_at: Mapped[float] = mapped_column(default=0)
    is_due: Mapped[bool] = mapped_column(default=False)  # to be read by the next `tests` job
    hidden_since: Mapped[float | None] = mapped_column(index=True)  # no longer listed by the tool


class SourceRow(BaseRow):
    """A source whose edits are tracked: a page, a page's attachment, or a story that tests verify."""

    __tablename__ = "sources"
    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[Literal["page", "attachment", "story"]] = mapped_column(Text)
    page_id: Mapped[str] = mapped_column(default="", index=True)
    space: Mapped[str] = mapped_column(default="")
    ancestors: Mapped[tuple[str, ...]] = mapped_column(default=())
    restricted: Mapped[bool] = mapped_column(default=False, index=True)
    restricted_since: Mapped[float | None]
    title: Mapped[str] = mapped_column(default="")
    url: Mapped[str] = mapped_column(default="")
    version: Mapped[str] = mapped_column(default="")  # the site's version number
    editor: Mapped[str] = mapped_column(default="")
    revision: Mapped[int] = mapped_column(default=0)  # local counter: replacing an image creates no page version
    # The last revision that was assessed for alerts; 0 if the source has always been restricted.
    assessed: Mapped[int] = mapped_column(default=0)
    hidden_since: Mapped[float | None] = mapped_column(index=True)  # deleted, hidden from the bot or unpaired


class RevisionRow(BaseRow):
    __tablename__ = "revisions"
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]  # a Document's JSON, compressed with revision `base` as the dictionary
    base: Mapped[int | None]
    is_outdated: Mapped[bool] = mapped_column(default=False)  # set by a migration if the parser's output changed
    assessed_at: Mapped[float | None] = mapped_column(index=True)  # when it became the source's `assessed` revision


class MissedEditRow(BaseRow):
    """Edits since `baseline` that were assessed while a ticket, or with ALL_ISSUES its project, was hidden."""

    ALL_ISSUES = "*"

    __tablename__ = "missed_edits"
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True)
    project: Mapped[str] = mapped_column(primary_key=True)
    issue_id: Mapped[str] = mapped_column(primary_key=True)
    baseline: Mapped[int] = mapped_column(primary_key=True)


class AlertRow(BaseRow):
    """The findings for one ticket from the edits of one source since `baseline`.

    States: open (posted), held (awaits approval), shipped (not posted because the ticket is Done),
    unplaced (test updates with no target ticket), and the closed states done, agrees and withdrawn.
    """

    __tablename__ = "alerts"
    __table_args__ = ({"sqlite_autoincrement": True},)
    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str]
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), index=True)
    issue_id: Mapped[str] = mapped_column(index=True)
    baseline: Mapped[int]
    revision: Mapped[int]
    state: Mapped[str]
    findings: Mapped[Assessment] = mapped_column(JsonColumn(Assessment))
    judged: Mapped[str] = mapped_column(default="")  # digest of the items that the findings are about
    # Items whose findings were dropped because they or the source were hidden. Their return reopens the alert.
    pending_items: Mapped[tuple[str, ...]] = mapped_column(default=())
    opened: Mapped[float] = mapped_column(default=time.time)
    # These three describe a closed state. They are empty for an alert that was closed before they were recorded.
    closed: Mapped[float | None]
    closed_by: Mapped[str] = mapped_column(default="")  # a display name; empty if unknown
    closed_how: Mapped[str] = mapped_column(default="")  # done, applied, edited, withdrawn or replaced
    # Optimistic locking: if a page job and a ticket job both update the row, the later one is retried.
    row_version: Mapped[int] = mapped_column()
    __mapper_args__ = {"version_id_col": row_version}  # noqa: RUF012


class BaselineRow(BaseRow):
    """A name for the revisions of a project's sources at one moment. It holds no text, so purging leaves it."""

    __tablename__ = "baselines"
    project: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    author: Mapped[str]
    created: Mapped[float] = mapped_column(default=time.time)
    # By source id: the revision number and the site's version.
    revisions: Mapped[dict[str, tuple[int, str]]] = mapped_column(JsonColumn(dict[str, tuple[int, str]]))


class EditOutcomeRow(BaseRow):
    """The findings of a source's last non-cosmetic edit that belong to no ticket: gaps and rewordings to review."""

    __tablename__ = "outcomes"
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True)
    project: Mapped[str] = mapped_column(primary_key=True)
    baseline: Mapped[int]
    revision: Mapped[int]
    findings: Mapped[Assessment] = mapped_column(JsonColumn(Assessment))


class CommentRow(BaseRow):
    """A comment that the bot has written or, in a dry run, would write."""

    __tablename__ = "posts"
    target: Mapped[str] = mapped_column(primary_key=True)  # "issue:10001" or "page:42"
    marker: Mapped[str] = mapped_column(primary_key=True)
    html: Mapped[str] = mapped_column(default="")  # empty after its ticket is purged
    sent: Mapped[str] = mapped_column(default="")  # digest of the HTML that was last posted
    changed: Mapped[float] = mapped_column(default=time.time)
    attachment: Mapped[str] = mapped_column(default="")  # file name
    proposal: Mapped[Proposal | None] = mapped_column(JsonColumn(Proposal))


class RetractionRow(BaseRow):
    """A comment's content before its retraction, for restoring it when its sources are accessible again."""

    __tablename__ = "retractions"
    target: Mapped[str] = mapped_column(primary_key=True)
    marker: Mapped[str] = mapped_column(primary_key=True)
    created: Mapped[float] = mapped_column(default=time.time)
    body: Mapped[Body] = mapped_column(JsonColumn(Body), nullable=True)  # as Jira held it
    html: Mapped[str]
    sent: Mapped[str]
    proposal: Mapped[Proposal | None] = mapped_column(JsonColumn(Proposal))
    attachment: Mapped[str]
    attachment_data: Mapped[bytes | None]


class CitationRow(BaseRow):
    """A page or issue that a comment cites, so that the comment can be retracted when access is lost."""

    __tablename__ = "citations"
    target: Mapped[str] = mapped_column(primary_key=True)
    marker: Mapped[str] = mapped_column(primary_key=True)
    cited: Mapped[str] = mapped_column(primary_key=True, index=True)  # "page:42", "issue:10001" or "test:KEY-T1"
    quoted: Mapped[bool]


class AppliedProposalRow(BaseRow):
    """An applied proposal, with the original field values for `undo`."""

    __tablename__ = "applied"
    id: Mapped[int] = mapped_column(primary_key=True)
    issue_id: Mapped[str] = mapped_column(ForeignKey("issues.id", ondelete="CASCADE"), index=True)
    command: Mapped[str]
    original: Mapped[dict[str, Body]] = mapped_column(JsonColumn(dict[str, Body]))
    written: Mapped[dict[str, Body]] = mapped_column(JsonColumn(dict[str, Body]))
    tests: Mapped[tuple[TestWrite, ...]] = mapped_column(JsonColumn(tuple[TestWrite, ...]), default=())
    undone_by: Mapped[str] = mapped_column(default="")


class CommandLogRow(BaseRow):
    """The audit log of commands. An entry also marks its comment as handled."""

    __tablename__ = "commands"
    id: Mapped[int] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(index=True)
    comment_id: Mapped[str] = mapped_column(default="")
    author: Mapped[str]
    verb: Mapped[str]
    accepted: Mapped[bool]
    created: Mapped[float] = mapped_column(default=time.time)


class LinkRow(BaseRow):
    __tablename__ = "links"
    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str]
    source: Mapped[str] = mapped_column(index=True)  # a source's id, or a story's key
    page_id: Mapped[str] = mapped_column(index=True)  # empty for a story
    section: Mapped[tuple[str, ...]]
    item: Mapped[str] = mapped_column(index=True)
    score: Mapped[float]
    origin: Mapped[str]
    why: Mapped[str]
    quote: Mapped[str] = mapped_column(default="")  # the requirement's text; empty for a whole section or source


class LinkVerdictRow(BaseRow):
    """The model's verdict on a requirement and an item. It holds while both texts stay the same."""

    __tablename__ = "link_verdicts"
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True)
    requirement_digest: Mapped[str] = mapped_column(primary_key=True)
    item_digest: Mapped[str] = mapped_column(primary_key=True)
    linked: Mapped[bool | None]  # None if the model was unsure


class TraceStateRow(BaseRow):
    """Records which revision of a source the stored links describe, and the model's last review of them."""

    __tablename__ = "trace_states"
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True)
    revision: Mapped[int]
    reviewed_at: Mapped[float | None]


class LinkCorrectionRow(BaseRow):
    __tablename__ = "link_corrections"
    issue_id: Mapped[str] = mapped_column(ForeignKey("issues.id", ondelete="CASCADE"), primary_key=True)
    page_id: Mapped[str] = mapped_column(primary_key=True)
    linked: Mapped[bool]


class RuleRow(BaseRow):
    __tablename__ = "rules"
    project: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), index=True)
    basis: Mapped[str]  # digest of the revision and the tests that it was derived from
    rule: Mapped[Rule] = mapped_column(JsonColumn(Rule))


class RuleDecisionRow(BaseRow):
    """A user's decision on a rule, stored separately because rule rows are regenerated."""

    __tablename__ = "rule_decisions"
    project: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    source_id: Mapped[str] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), index=True)
    rejected: Mapped[bool]
    wording: Mapped[str] = mapped_column(default="")
