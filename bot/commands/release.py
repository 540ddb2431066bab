"""`report` and `baseline`, on an epic."""

from datetime import datetime

from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, build_reply, register_command
from bot.comments.disclosure import cite_sources
from bot.messages.release_comment import ReleaseComment, build_release_comment
from bot.services.release.report import build_release_report
from bot.store.baselines import create_baseline, find_baseline
from bot.store.visibility import TOOL_ORIGIN_PREFIX
from config.errors import InputError
from connectors.message import make_code


@register_command("report [since date or baseline]", argument_pattern=r"(since\s+\S.*)?", changes_state=False)
def post_report(request: CommandRequest) -> CommandReply:
    """On an epic: say what changed, what blocks its release, and which tests to re-run."""
    _require_epic(request)
    pairing, since = request.thread.pairing, request.argument[len("since") :]
    try:
        report = build_release_report(
            request.context.services, pairing, "epic", request.row.key, since, running_issue_id=request.row.id
        )
    except InputError as error:
        raise CommandRefusedError(f"There is no report. {error}") from error
    comment = build_release_comment(report, pairing.may_quote)
    return CommandReply(comment.message, _collect_citations(comment, pairing.may_quote))


@register_command("baseline name", argument_pattern=None)
def name_baseline(request: CommandRequest) -> CommandReply:
    """On an epic: name the project's current page versions, for a later report."""
    _require_epic(request)
    database, pairing, author = request.context.services.database, request.thread.pairing, request.comment.author
    baseline = find_baseline(database, pairing.project, request.argument)
    commented = datetime.fromisoformat(request.comment.created).timestamp()
    # A retried job finds the baseline that its first attempt created.
    if not (baseline and baseline.author == author.display_name and baseline.created >= commented):
        try:
            baseline = create_baseline(database, pairing, request.argument, author.display_name)
        except InputError as error:
            raise CommandRefusedError(f"Nothing was saved. {error}") from error
    return build_reply("Saved. ", make_code(f"storytrace report since {baseline.name}"), " lists the later changes.")


def _require_epic(request: CommandRequest) -> None:
    if not request.thread.issue.is_epic:
        raise CommandRefusedError("Nothing was done: write this command on an epic.")


def _collect_citations(comment: ReleaseComment, may_quote: bool) -> dict[str, bool]:
    cited = cite_sources((source.id for source in comment.sources if source.kind != "story"), quoted=may_quote)
    cited |= {source.id: True for source in comment.sources if source.kind == "story"}
    cited |= cite_sources(item.page_id for item in comment.items if item.page_id)
    cited |= {item.origin: True for item in comment.items if item.origin.startswith(TOOL_ORIGIN_PREFIX)}
    return cited | {f"issue:{item.issue_id}": True for item in comment.items if item.issue_id}
