"""Idempotent writes of the bot's comments on one ticket or page."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from itertools import islice

from sqlalchemy import delete, select

from bot.comments import disclosure
from bot.core.services import Services
from bot.store.database import compute_digest
from bot.store.proposal import Proposal
from bot.store.tables import CitationRow, CommentRow, SourceRow
from config.settings import Pairing
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.records import Attachment, Comment, Issue
from connectors.document import Document
from connectors.markup.body import read_body
from connectors.markup.render import to_html
from connectors.markup.storage import read_storage
from connectors.message import Message, make_italic, make_link, make_paragraph

# The bot identifies its comments by author and this last line, which works even if a write's response was lost.
SIGNATURE_PREFIX = "Storytrace · "
_SIGNATURE = re.compile(SIGNATURE_PREFIX + r"([a-z ]+[\w-]*)$")


def parse_marker(body: Document) -> str | None:
    match = _SIGNATURE.search(body.text)
    return match[1] if match else None


def sign_message(message: Message, marker: str) -> Message:
    return (*message, make_paragraph(make_italic(SIGNATURE_PREFIX + marker)))


def render_signed(message: Message, marker: str) -> str:
    return to_html(sign_message(message, marker))


def is_posted(comment_row: CommentRow) -> bool:
    """Return whether the site has the HTML of `comment_row`, which is false after a dry run or a failed write."""
    return comment_row.sent == compute_digest(comment_row.html)


class CommentThread(ABC):
    def __init__(self, services: Services, target: str) -> None:
        self.services = services
        self.target = target

    @cached_property
    def comments(self) -> list[Comment]:
        """All comments, as fetched on first access."""
        return self._fetch_comments()

    @cached_property
    def bot_comment_ids(self) -> dict[str, list[str]]:
        """Ids of the bot's comments, by marker."""
        ids_by_marker: dict[str, list[str]] = {}
        for comment in self.comments:
            if marker := self.get_marker(comment):
                ids_by_marker.setdefault(marker, []).append(comment.id)
        return ids_by_marker

    def get_comment_row(self, marker: str) -> CommentRow | None:
        return self.services.database.unfiltered.get(CommentRow, (self.target, marker))

    def list_comment_rows(self) -> list[CommentRow]:
        return self.services.database.unfiltered.fetch_all(select(CommentRow).where(CommentRow.target == self.target))

    def list_shown_rows(self) -> list[CommentRow]:
        """Return the rows whose HTML the site has, or in a dry run all."""
        return [row for row in self.list_comment_rows() if self.services.settings.dry_run or is_posted(row)]

    def get_comment(self, marker: str) -> Comment | None:
        """Return the bot's comment as it was when the thread was read."""
        return next((comment for comment in self.comments if comment.id in self.bot_comment_ids.get(marker, ())), None)

    def has_comment(self, marker: str) -> bool:
        return marker in self.bot_comment_ids or (
            self.services.settings.dry_run and self.get_comment_row(marker) is not None
        )

    def was_shown_before(self, marker: str, comment: Comment) -> bool:
        """Return whether the bot's comment `marker` last changed before `comment` was created."""
        comment_row = self.get_comment_row(marker)
        # The site truncates timestamps to milliseconds.
        return (
            comment_row is not None
            and comment_row.changed <= datetime.fromisoformat(comment.created).timestamp() + 0.001
        )

    def _upsert_comment(
        self,
        comment_row: CommentRow,
        message: Message,
        before_write: Callable[[], None] = lambda: None,
        notify: bool = True,
    ) -> bool:
        """Write `message` and return whether it changed. A deleted comment is reposted only with new content."""
        signed = sign_message(message, comment_row.marker)
        html, dry_run = to_html(signed), self.services.settings.dry_run
        is_new = comment_row.html != html if dry_run else comment_row.sent != compute_digest(html)
        if is_new:
            before_write()
            comment_row.changed = time.time()
        comment_row.html = html
        self.services.database.save(comment_row)
        if dry_run:
            return is_new
        ids = self.bot_comment_ids.setdefault(comment_row.marker, [])
        if is_new:
            if ids:
                self._edit_comment(ids[0], signed, notify)
            else:
                ids.append(self._add_comment(signed))
            comment_row.sent = compute_digest(html)
            self.services.database.save(comment_row)
        # A timed-out write may have succeeded after its retry, leaving a duplicate.
        while len(ids) > 1:
            self._delete_comment(ids.pop())
        return is_new

    @abstractmethod
    def get_marker(self, comment: Comment) -> str | None: ...
    @abstractmethod
    def _fetch_comments(self) -> list[Comment]: ...
    @abstractmethod
    def _add_comment(self, message: Message) -> str: ...
    @abstractmethod
    def _edit_comment(self, comment_id: str, message: Message, notify: bool) -> None: ...
    @abstractmethod
    def _delete_comment(self, comment_id: str) -> None: ...


class TicketThread(CommentThread):
    def __init__(self, services: Services, issue: Issue, pairing: Pairing) -> None:
        super().__init__(services, f"issue:{issue.id}")
        self.issue = issue
        self.pairing = pairing

    def upsert_comment(
        self,
        marker: str,
        message: Message,
        cited: disclosure.CitedSources | None = None,
        proposal: Proposal | None = None,
        attachment: tuple[str, Callable[[], bytes]] | None = None,
        notify: bool = True,
    ) -> bool:
        """Create or update the comment `marker`, and return whether it changed.

        `attachment` is a file name, which must change with the content, and a function that returns the content.
        """
        sources = {name: quoted for name, quoted in (cited or {}).items() if name != self.target}
        comment_row = self.get_comment_row(marker) or CommentRow(
            target=self.target, marker=marker, html="", sent="", attachment=""
        )
        comment_row.proposal = proposal

        def prepare_write() -> None:
            disclosure.verify_access(self.services, self.pairing, sources)
            # New citations are saved before the write and old ones deleted after it, so a crash leaves none untracked.
            self.set_citations(marker, self.get_cited_sources(marker) | sources)
            self.replace_attachment(comment_row, attachment)

        try:
            is_new = self._upsert_comment(comment_row, self._link_sources(message, sources), prepare_write, notify)
        except SiteRefusedError as error:
            if attachment is None:
                raise
            return self.upsert_comment(
                marker, (*message, make_paragraph(f"The file could not be attached: {error}")), cited, proposal
            )
        # In a dry run the site may still show an earlier wording.
        if is_posted(comment_row) or not comment_row.sent:
            self.set_citations(marker, sources)
        return is_new

    def get_cited_sources(self, marker: str) -> dict[str, bool]:
        return disclosure.get_citations(self.services, self.target).get(marker, {})

    def get_marker(self, comment: Comment) -> str | None:
        return parse_marker(read_body(comment.body)) if comment.author.id == self.services.jira_account.id else None

    def set_citations(self, marker: str, cited: disclosure.CitedSources) -> None:
        if cited != self.get_cited_sources(marker):
            primary_key = {"target": self.target, "marker": marker}
            with self.services.database.begin_transaction() as session:
                session.execute(delete(CitationRow).filter_by(**primary_key))
                session.add_all(CitationRow(**primary_key, cited=name, quoted=quoted) for name, quoted in cited.items())

    def replace_attachment(self, comment_row: CommentRow, attachment: tuple[str, Callable[[], bytes]] | None) -> None:
        if self.services.settings.dry_run:
            return
        name = attachment[0] if attachment else ""
        bot_attachments = self._list_bot_attachments()
        # After a restore from a backup, only the comment's text names its workbook, and the row does not.
        named = {file.name for file in self.get_named_attachments(comment_row.marker)}
        outdated = {comment_row.attachment, *named} - {name}
        for file in bot_attachments:
            if file.name in outdated:
                self.services.jira.delete_attachment(file.id)
        if comment_row.attachment != name:
            comment_row.attachment = name
            self.services.database.save(comment_row)
        if attachment and all(file.name != name for file in bot_attachments):
            self.services.jira.upload_attachment(self.issue.id, name, attachment[1]())

    def get_named_attachments(self, marker: str) -> list[Attachment]:
        """Return the bot's own attachments that its comment with `marker` names."""
        bot_attachments = self._list_bot_attachments()
        text = read_body(comment.body).text if bot_attachments and (comment := self.get_comment(marker)) else ""
        return [file for file in bot_attachments if file.name in text]

    def _list_bot_attachments(self) -> list[Attachment]:
        return [file for file in self.issue.attachments if file.author == self.services.jira_account.id]

    def _link_sources(self, message: Message, cited: disclosure.CitedSources) -> Message:
        """Link the quoted pages if `message` links none, so that the comment can be retracted without its record."""
        quoted = disclosure.get_cited_ids((name for name in cited if cited[name]), "page")
        pages = select(SourceRow).where(SourceRow.id.in_(quoted), SourceRow.kind == "page").order_by(SourceRow.id)
        sources = self.services.database.fetch_all(pages) if quoted else []
        if not sources or any(source.url in to_html(message) for source in sources):
            return message
        links = (piece for source in sources for piece in (", ", make_link(source.title, source.url)))
        return (*message, make_paragraph("Based on ", *islice(links, 1, None), "."))

    def _fetch_comments(self) -> list[Comment]:
        return self.services.jira.list_comments(self.issue.id)

    def _add_comment(self, message: Message) -> str:
        return self.services.jira.add_comment(self.issue.id, message, internal=self.issue.service_desk)

    def _edit_comment(self, comment_id: str, message: Message, notify: bool) -> None:
        self.services.jira.edit_comment(
            self.issue.id, comment_id, message, internal=self.issue.service_desk, notify=notify
        )

    def _delete_comment(self, comment_id: str) -> None:
        self.services.jira.delete_comment(self.issue.id, comment_id)


class PageThread(CommentThread):
    def __init__(self, services: Services, page_id: str) -> None:
        super().__init__(services, f"page:{page_id}")
        self._page_id = page_id

    def upsert_comment(self, marker: str, message: Message) -> bool:
        return self._upsert_comment(
            self.get_comment_row(marker) or CommentRow(target=self.target, marker=marker, html="", sent=""), message
        )

    def get_marker(self, comment: Comment) -> str | None:
        is_bot_comment = comment.author.id == self.services.confluence_account.id
        return parse_marker(read_storage(str(comment.body))) if is_bot_comment else None

    def _fetch_comments(self) -> list[Comment]:
        return self.services.confluence.list_comments(self._page_id)

    def _add_comment(self, message: Message) -> str:
        return self.services.confluence.add_comment(self._page_id, message)

    def _edit_comment(self, comment_id: str, message: Message, notify: bool) -> None:
        self.services.confluence.edit_comment(comment_id, message)

    def _delete_comment(self, comment_id: str) -> None:
        self.services.confluence.delete_comment(comment_id)
