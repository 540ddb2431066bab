from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson

app = typer.Typer()


@app.command()
def history(
    topic: Annotated[str, typer.Argument(help='The requirement to follow, such as "session timeout".')],
    versions: Annotated[list[Path], typer.Argument(help="Versions of a document or of a directory, oldest first.")],
    as_json: AsJson = False,
) -> None:
    """Show how one requirement changed over the versions of a document."""
    from dataclasses import asdict

    from agents.qa.history import find_history
    from agents.qa.routing import validate_request
    from bot.cli.context import CliContext
    from bot.cli.document_versions import merge_versions, read_versions
    from bot.cli.index_cache import open_retriever
    from bot.cli.questions import print_responses
    from bot.messages.answers import format_response_text

    cli_context = CliContext(as_json)
    topic = validate_request(topic)
    versions_by_document = read_versions(versions)
    documents = [merge_versions(document_versions) for document_versions in versions_by_document.values()]
    with (
        open_retriever(cli_context, versions[-1], documents, versions_by_document) as retriever,
        cli_context.show_progress("Comparing versions"),
    ):
        response = find_history(topic, retriever, cli_context.model)
    print_responses(
        cli_context,
        {"text": format_response_text(response), "history": [asdict(step) for step in response.history]},
        [response],
    )
