from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson

app = typer.Typer()


@app.command()
def ask(
    docs: Annotated[Path, typer.Argument(help="A document, a directory, or a table with a document per row.")],
    question: Annotated[str | None, typer.Argument(help="What you want to know.")] = None,
    questions: Annotated[Path | None, typer.Option(help="A table of questions, in place of QUESTION.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question with quotes from the documents, or show the closest passages."""
    from agents.qa.answering import answer_question
    from bot.cli.context import CliContext
    from bot.cli.index_cache import open_retriever
    from bot.cli.questions import load_questions, print_responses, serialize_citations
    from bot.messages.answers import format_response_text

    cli_context = CliContext(as_json)
    parsed_questions = load_questions(question, questions)
    queries = [parsed_question.text for parsed_question in parsed_questions]
    with open_retriever(cli_context, docs, cli_context.load_documents(docs), queries=queries) as retriever:
        responses = cli_context.map_with_progress(
            lambda parsed_question: answer_question(
                parsed_question.text, retriever, cli_context.model, parsed_question.history
            ),
            parsed_questions,
            "Answering",
        )
    answers = [
        {
            "id": parsed_question.id,
            "answered": response.answered,
            "text": format_response_text(response),
            "citations": serialize_citations(response.citations),
            "related": serialize_citations(response.related),
            "sources_disagree": response.sources_disagree,
        }
        for parsed_question, response in zip(parsed_questions, responses, strict=True)
    ]
    print_responses(cli_context, {"answers": answers}, responses, parsed_questions)
