"""`refine`, which folds an owner's answer or instruction into a new suggestion."""

from dataclasses import replace

from agents.story.conversation import Conversation, OwnerAnswer
from agents.story.draft import format_rewrite
from agents.text.credentials import mask_credentials
from bot.commands.controls import prepare_comment
from bot.commands.parsing import parse_commands
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, build_reply, register_command
from bot.services import review as reviewing
from connectors.markup.body import read_unquoted_lines


@register_command("refine answer", argument_pattern=None, needs_text=True)
def refine_story(request: CommandRequest) -> CommandReply:
    """Fold your answer or instruction into a new suggestion."""
    thread, row = request.thread, request.row
    if not reviewing.is_reviewable(thread):
        raise CommandRefusedError("This ticket is not of a type that is reviewed as a story.")
    if request.context.model is None:
        raise CommandRefusedError("Nothing was done: refine needs a language model, and none is set.")
    conversation = row.conversation or Conversation()
    if all(answer.id != request.id for answer in conversation.answers):  # a retried job has stored it already
        row.conversation = replace(conversation, answers=(*conversation.answers, _build_answer(request)))
        thread.services.database.save(row)
    prepare_comment(thread, reviewing.MARKER)
    review = reviewing.write_review(request.context, thread, row)
    if review.model_pending:
        return build_reply("Noted. The model is not available; the review comment will be updated when it is.")
    if not review.input_digest:
        return build_reply("Noted, but there is no new suggestion. ", " ".join(review.notes))
    if not review.rewrite:
        return build_reply("Noted. I have no change to suggest from that.")
    return build_reply("The review comment now has a suggestion that takes this into account.")


def _build_answer(request: CommandRequest) -> OwnerAnswer:
    answer, review = OwnerAnswer(request.id, mask_credentials(_read_answer_text(request))), request.row.review
    if not (review and review.rewrite):
        return answer
    suggestion = mask_credentials(format_rewrite(review.rewrite))  # a review stored by 0.1.0 is not masked
    return replace(answer, suggestion=suggestion, sources=review.sources, tickets=review.context_tickets)


def _read_answer_text(request: CommandRequest) -> str:
    """Return the argument and the lines after it, up to the next command."""
    command_index = int(request.id.rpartition(".")[2])
    lines, command_count = [request.argument], 0
    for line in read_unquoted_lines(request.comment.body):
        if parse_commands([line], request.context.services.jira_account):
            command_count += 1
        elif command_count == command_index + 1:
            lines.append(line.text)
    return "\n".join(lines)
