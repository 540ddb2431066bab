"""Executes the commands in a ticket's comments: each once, in order, and only for authorised authors."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select

from bot.commands.alerts import get_posted_alerts
from bot.commands.parsing import ParsedCommand, parse_commands
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, PostedAlerts, build_reply
from bot.comments.threads import CommentThread, TicketThread
from bot.core.job_context import JobContext
from bot.services.ticket_creation import get_requester_id
from bot.store.access_problems import has_lasting_problem
from bot.store.tables import CommandLogRow, IssueRow
from config.errors import InputError, ServiceUnavailableError
from config.settings import Pairing
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import Account, Comment
from connectors.markup.body import read_unquoted_lines
from connectors.message import make_paragraph

MAX_COMMANDS_PER_COMMENT = 10
# Matches every verb: the failed command may be partly applied, so later state-changing ones are deferred.
SITE_FAILURE = "*"
# Neither of these commands may overtake the other while it is deferred.
INVERSE_VERBS = {"apply": "undo", "undo": "apply"}
DELAY_NOTICE = (
    "Your command is delayed, because a service that it needs is not available. I will try again and answer in a new "
    "comment. If none comes, please tell the bot's admin."
)


def is_approver(account: Account, pairing: Pairing) -> bool:
    """Match by id or login. Display names are excluded, because users choose their own."""
    return bool({account.id, account.name} & (set(pairing.approvers) - {""}))


def get_logged_ids(thread: CommentThread) -> set[str]:
    """Return the ids of fully handled comments, and the request ids of the finished commands of the others."""
    return set(
        thread.services.database.fetch_all(
            select(CommandLogRow.comment_id).where(CommandLogRow.target == thread.target)
        )
    )


def handle_commands(
    context: JobContext, thread: TicketThread, row: IssueRow, since: float, alert_error: Exception | None
) -> None:
    """Execute the commands in comments created after the timestamp `since`, the project's first load.

    A command that fails on a service is deferred. The others run, and then its error is raised so that the job retries.
    After an `alert_error` the ticket may show an outdated alert, so commands that change state are deferred too.
    """
    logged_ids = get_logged_ids(thread)
    executor = _CommandExecutor(context, thread, row, logged_ids, get_posted_alerts(thread, row))
    if alert_error:
        executor.errors[SITE_FAILURE] = alert_error
    for comment in thread.comments:
        if comment.id in logged_ids or datetime.fromisoformat(comment.created).timestamp() < since:
            continue
        # A reply has the audience of the command: everyone, or on a service desk the agents alone.
        if comment.restricted or comment.internal != thread.issue.service_desk or thread.get_marker(comment):
            continue
        try:
            executor.execute_commands(comment)
        except SiteError as error:
            executor.errors.setdefault(SITE_FAILURE, error)
            if has_lasting_problem(context.services.database):  # one failed request is retried in silence
                thread.upsert_comment(f"reply delayed {comment.id}", (make_paragraph(DELAY_NOTICE),))
    if executor.errors:
        raise next(iter(executor.errors.values()))


@dataclass(frozen=True)
class _CommandExecutor:
    context: JobContext
    thread: TicketThread
    row: IssueRow
    logged_ids: set[str]
    posted_alerts: PostedAlerts
    errors: dict[str, Exception] = field(default_factory=dict)  # by the verb of the deferred command

    def execute_commands(self, comment: Comment) -> None:
        context, thread = self.context, self.thread
        commands = parse_commands(read_unquoted_lines(comment.body), context.services.jira_account)
        marker = f"reply {comment.id}"
        results: dict[int, tuple[CommandReply, bool]] = {}
        is_deferred = False
        for index, parsed in enumerate(commands[:MAX_COMMANDS_PER_COMMENT]):
            request_id = f"{comment.id}.{index}"
            if request_id in self.logged_ids:
                continue
            request = CommandRequest(
                context, thread, self.row, comment, request_id, parsed.argument, parsed.references, self.posted_alerts
            )
            try:
                # A comment with a reply but no log entry was executed before a crash or a restore.
                if (
                    result := (CommandReply(), True)
                    if marker in thread.bot_comment_ids
                    else self._execute_command(request, parsed)
                ):
                    results[index] = result
            except (ServiceUnavailableError, InputError) as error:
                # Handlers convert a user's bad input to a refusal, so these messages are for the admin only.
                self.errors.setdefault(parsed.verb, error)
                is_deferred = True
                if parsed.action == "execute":
                    thread.upsert_comment(f"reply delayed {comment.id}", (make_paragraph(DELAY_NOTICE),))
        if not results:
            return
        replies = [reply for reply, _ in results.values()]
        if len(commands) > MAX_COMMANDS_PER_COMMENT and not is_deferred:
            replies.append(build_reply(f"Only the first {MAX_COMMANDS_PER_COMMENT} commands of a comment are read."))
        if message := tuple(part for reply in replies for part in reply.message):
            cited = {name: quoted for reply in replies for name, quoted in reply.cited.items()}
            thread.upsert_comment(f"{marker}-{min(results)}" if is_deferred else marker, message, cited)
        entries = []
        for index, (_, accepted) in results.items():
            logged_id = f"{comment.id}.{index}" if is_deferred else comment.id
            entries.append(self._build_log_entry(comment, logged_id, commands[index], accepted))
        executed = (commands[index].command for index, (_, accepted) in results.items() if accepted)
        if any(command and command.changes_state for command in executed):
            context.services.inbox.add("ticket", [self.row.id], cause="after a command")
        context.services.database.save(*entries)

    def _execute_command(self, request: CommandRequest, parsed: ParsedCommand) -> tuple[CommandReply, bool] | None:
        """Return the reply and whether the command was accepted, or None if the line is prose."""
        command = parsed.command
        if command is None or parsed.action == "hint":
            return build_reply(parsed.format_hint()), False
        if parsed.action == "verify" and command.verify_argument and not command.verify_argument(request):
            return None
        if command.changes_state and not command.page_only:
            issue, author = self.thread.issue, request.comment.author
            requester_id = get_requester_id(self.context.services, self.row)
            is_owner = bool(author.id) and author.id in (issue.reporter, issue.assignee, requester_id)
            if not (is_owner or is_approver(author, self.thread.pairing)):
                reason = f"{command.name} is for the reporter, the assignee and the project's approvers"
                return build_reply(f"Nothing was done: {reason}."), False
            # Defer behind a deferred command with the same verb, whose retry would otherwise overwrite this result.
            for verb in (command.name, INVERSE_VERBS.get(command.name, command.name), SITE_FAILURE):
                if error := self.errors.get(verb):
                    raise error
        if command.needs_text and self.thread.issue.read_error:
            return build_reply("Nothing was done: the text of this ticket cannot be read. Simplify its markup."), False
        try:
            return command.handler(request), True
        except CommandRefusedError as error:
            return CommandReply((make_paragraph(str(error)),), error.cited), False

    def _build_log_entry(
        self, comment: Comment, logged_id: str, parsed: ParsedCommand, accepted: bool
    ) -> CommandLogRow:
        verb = parsed.logged_verb
        self.context.add_note(f"{'Carried out' if accepted else 'Refused'} the command {verb}.")
        return CommandLogRow(
            target=self.thread.target, comment_id=logged_id, author=comment.author.label, verb=verb, accepted=accepted
        )
