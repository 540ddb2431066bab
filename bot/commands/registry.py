"""The command registry, and the types of a handler's request and reply."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bot.comments.threads import TicketThread
from bot.core.job_context import JobContext
from bot.store.tables import IssueRow
from connectors.atlassian.records import Comment
from connectors.document import Reference
from connectors.message import Line, Message, Span, make_paragraph

ID_PATTERN = r"[a-z][0-9a-f]{5}"
# By marker: the source revision and the digest of the findings that an alert's comment was rendered from.
PostedAlerts = dict[str, tuple[int, str]]


class CommandRefusedError(Exception):
    """The command was not executed. `message` is posted as the reply, and `cited` lists the sources that it quotes."""

    def __init__(self, message: str, cited: dict[str, bool] | None = None) -> None:
        super().__init__(message)
        self.cited = cited or {}


@dataclass(frozen=True, slots=True)
class CommandRequest:
    context: JobContext
    thread: TicketThread
    row: IssueRow
    comment: Comment
    id: str  # stable across retries of the job
    argument: str
    references: tuple[Reference, ...]
    posted_alerts: PostedAlerts

    @property
    def argument_ids(self) -> list[str]:
        """`argument` as a list of ids, which commas or spaces separate."""
        return self.argument.lower().replace(",", " ").split()


@dataclass(frozen=True, slots=True)
class CommandReply:
    message: Message = ()
    cited: dict[str, bool] = field(default_factory=dict)


def build_reply(*pieces: str | Span | Line) -> CommandReply:
    return CommandReply((make_paragraph(*pieces),))


CommandHandler = Callable[[CommandRequest], CommandReply]


@dataclass(frozen=True, slots=True)
class CommentCommand:
    name: str
    handler: CommandHandler
    usage: str
    help: str
    argument_pattern: re.Pattern[str] | None  # None for free text
    changes_state: bool  # restricts it to the reporter, the assignee and approvers
    verify_argument: Callable[[CommandRequest], bool] | None  # for free text that must name a stored page or chapter
    page_only: bool  # given on a Confluence page, which has its own authorisation
    needs_text: bool  # refused on a ticket whose text cannot be read

    @property
    def requires_argument(self) -> bool:
        return " " in self.usage and "[" not in self.usage


COMMANDS: dict[str, CommentCommand] = {}


def register_command(
    usage: str,
    *,
    argument_pattern: str | None = "",
    changes_state: bool = True,
    verify_argument: Callable[[CommandRequest], bool] | None = None,
    page_only: bool = False,
    needs_text: bool = False,
) -> Callable[[CommandHandler], CommandHandler]:
    """Register a handler under the first word of `usage`. Its docstring is its line in `help`."""

    def register_handler(handler: CommandHandler) -> CommandHandler:
        name = usage.split()[0]
        pattern = None if argument_pattern is None else re.compile(argument_pattern, re.IGNORECASE)
        COMMANDS[name] = CommentCommand(
            name, handler, usage, handler.__doc__ or "", pattern, changes_state, verify_argument, page_only, needs_text
        )
        return handler

    return register_handler
