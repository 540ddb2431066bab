from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson

app = typer.Typer()


@app.command()
def read(
    document: Annotated[Path, typer.Argument(help="A document of any length.")],
    request: Annotated[str, typer.Argument(help='Such as "summarise" or "which chapter covers refunds?"')],
    as_json: AsJson = False,
) -> None:
    """Read a long document to summarise it or find a chapter."""
    from agents.qa import reading
    from agents.qa.routing import validate_request
    from agents.qa.wording import extract_topic
    from bot.cli.context import CliContext
    from bot.cli.index_cache import open_retriever
    from bot.cli.questions import print_responses, serialize_citations
    from bot.messages.answers import format_response_text
    from connectors.files.documents import read_document
    from connectors.files.input_file import InputFile

    cli_context = CliContext(as_json)
    request = validate_request(request)
    documents = [read_document(InputFile.from_path(document))]
    queries = [] if reading.is_summary_request(request) else [extract_topic(request)]
    with (
        open_retriever(cli_context, document, documents, queries=queries) as retriever,
        cli_context.show_progress("Reading") as report_progress,
    ):
        response = reading.read_documents(
            request,
            retriever,
            cli_context.model,
            lambda status: report_progress(0, None, status),
            reads_current_page=True,
        )
    print_responses(
        cli_context,
        {
            "text": format_response_text(response),
            "citations": serialize_citations(response.citations),
            "related": serialize_citations(response.related),
        },
        [response],
    )
