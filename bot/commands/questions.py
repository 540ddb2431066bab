"""`ask`. Everyone on the ticket can read the answer, so it uses only pages that may be quoted there."""

from agents.qa.routing import route_request, validate_request
from bot.commands.arguments import require_quoting
from bot.commands.parsing import parse_commands
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, register_command
from bot.comments.disclosure import cite_sources
from bot.core.page_retrieval import build_project_retriever
from bot.messages.answers import build_response_message
from config.errors import InputError
from connectors.markup.body import read_unquoted_lines


@register_command("ask question", argument_pattern=None, changes_state=False)
def answer_question(request: CommandRequest) -> CommandReply:
    """Answer from the project's pages, with quotes."""
    services, pairing = request.context.services, request.thread.pairing
    require_quoting(request)
    try:
        question = validate_request(request.argument)
    except InputError as error:
        raise CommandRefusedError(str(error)) from error
    response = route_request(
        question, build_project_retriever(services, pairing), request.context.model, _get_earlier_questions(request)
    )
    return CommandReply(
        build_response_message(response, services.confluence.get_heading_url),
        cite_sources(response.documents),
    )


def _get_earlier_questions(request: CommandRequest) -> list[str]:
    """Return the arguments of the same author's earlier `ask` commands on this ticket."""
    thread = request.thread
    return [
        parsed.argument
        for comment in thread.comments[: thread.comments.index(request.comment)]
        if comment.author == request.comment.author and not (comment.restricted or thread.get_marker(comment))
        for parsed in parse_commands(read_unquoted_lines(comment.body), request.context.services.jira_account)
        if parsed.verb == "ask" and parsed.action == "execute"
    ]
