"""Question loading and result output shared by `search`, `ask`, `history` and `read`."""

from collections.abc import Iterable
from pathlib import Path

from agents.qa.response import Citation, Response
from agents.qa.routing import validate_request
from agents.text.credentials import mask_credentials
from bot.cli.context import CliContext
from bot.messages.answers import build_response_message
from config.errors import InputError
from connectors.files.input_file import InputFile
from connectors.files.questions import QuestionRecord, read_questions
from connectors.message import Heading, Message


def load_questions(text: str | None, file: Path | None) -> list[QuestionRecord]:
    if (text is None) == (file is None):
        raise InputError("Give either one request in quotes, or --questions with a file of them.")
    questions = read_questions(InputFile.from_path(file)) if file else [QuestionRecord("1", text or "")]

    def validate_question(question: QuestionRecord) -> QuestionRecord:
        try:
            request = validate_request(question.text)
        except InputError as error:
            raise InputError(f"{file}, question {question.id}: {error}" if file else str(error)) from None
        return QuestionRecord(question.id, request, tuple(map(mask_credentials, question.history)))

    return list(map(validate_question, questions))


def serialize_citations(citations: Iterable[Citation]) -> list[dict[str, object]]:
    return [
        {
            "document": citation.document,
            "section": citation.section,
            "quote": citation.quote,
            **({"columns": list(citation.columns)} if citation.columns else {}),
            **({"introduction": citation.lead} if citation.lead else {}),
            **({"scope": citation.scope} if citation.scope != "in_scope" else {}),
        }
        for citation in citations
    ]


def print_responses(
    cli_context: CliContext,
    data: dict[str, object],
    responses: list[Response],
    questions: list[QuestionRecord] | None = None,
) -> None:
    def build_message() -> Message:
        if not questions or len(questions) == 1:
            return tuple(part for response in responses for part in build_response_message(response))
        pairs = zip(questions, responses, strict=True)
        return tuple(
            part for question, response in pairs for part in (Heading(question.text), *build_response_message(response))
        )

    if cli_context.as_json:
        cli_context.print_notes(note for response in responses for note in response.notes)
    cli_context.print_result(data, build_message)
