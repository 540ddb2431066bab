from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson

app = typer.Typer()


@app.command()
def search(
    docs: Annotated[Path, typer.Argument(help="A document, a directory, or a table with a document per row.")],
    query: Annotated[str | None, typer.Argument(help="What to look for.")] = None,
    questions: Annotated[Path | None, typer.Option(help="A table of queries, in place of QUERY.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Results for each query.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find the documents and sections that match, by keyword and by meaning."""
    from agents.qa.search import search_documents
    from agents.qa.wording import build_follow_up_query
    from bot.cli.context import CliContext
    from bot.cli.index_cache import open_retriever
    from bot.cli.questions import load_questions, print_responses

    cli_context = CliContext(as_json)
    parsed_questions = load_questions(query, questions)
    queries = [build_follow_up_query(question.text, question.history) for question in parsed_questions]
    with open_retriever(cli_context, docs, cli_context.load_documents(docs), queries=queries) as retriever:
        cli_context.embedder.embed(queries)  # one call for all queries uses all cores
        responses = cli_context.map_with_progress(
            lambda text: search_documents(text, retriever, cli_context.model, limit), queries, "Searching"
        )
    searches = [
        {
            "id": question.id,
            "results": [
                {
                    "document": result.excerpt.document,
                    "section": result.excerpt.section,
                    "excerpt": result.excerpt.quote,
                    "score": result.score,
                    "tier": result.tier,
                    "title": result.excerpt.title,
                    "summary": result.summary,
                }
                for result in response.results
            ],
        }
        for question, response in zip(parsed_questions, responses, strict=True)
    ]
    print_responses(cli_context, {"searches": searches}, responses, parsed_questions)
