"""`storytrace scenarios`: test scenarios from a specification."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsJson
from bot.cli.output_file import validate_output_path

if TYPE_CHECKING:
    from agents.scenarios.records import Coverage, Origin, ScenarioSet
    from bot.cli.context import CliContext
    from connectors.document import Document

app = typer.Typer()


@app.command()
def scenarios(
    spec: Annotated[str, typer.Argument(help="A specification file, or the address of a Confluence page.")],
    section: Annotated[str | None, typer.Option(help="A chapter's name or number. Default: all chapters.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write an .xlsx, .csv, .feature or .md file.")] = None,
    format: Annotated[
        str | None,
        typer.Option(help="xlsx, xray, xray-dc, zephyr, testrail, gherkin or md. Default: by the ending of --out."),
    ] = None,
    template: Annotated[Path | None, typer.Option(help="Your team's workbook, whose columns are filled in.")] = None,
    language: Annotated[str, typer.Option(help="Translate the scenarios; needs a language model.")] = "",
    as_json: AsJson = False,
) -> None:
    """Write test scenarios for a chapter, with proof of what they cover."""
    from agents.scenarios.supervisor import generate_scenarios
    from bot.cli.context import CliContext
    from bot.messages.scenarios import build_scenario_message, build_scenario_summary
    from connectors.files.input_file import InputFile

    cli_context = CliContext(as_json)
    format = _resolve_output_format(out, format, template, spec)
    template_source = InputFile.from_path(template) if template else None
    document = _read_specification(spec, cli_context)
    with cli_context.show_progress("Writing scenarios") as report_progress:
        result = generate_scenarios(
            document, section, cli_context.model, language=language, on_progress=report_progress
        )
    if out:
        from bot.reports.scenarios import export_scenarios
        from connectors.files.suite_workbook import list_copy_notes

        cli_context.write_import_file(out, export_scenarios(result, format, template_source))
        cli_context.print_notes(list_copy_notes(template_source) if template_source else ())
    cli_context.print_result(
        _serialize_scenario_set(result),
        lambda: build_scenario_summary(result, str(out)) if out else build_scenario_message(result),
    )


def _resolve_output_format(out: Path | None, format: str | None, template: Path | None, spec: str) -> str:
    """Validate the output options before generation starts, and return the format name."""
    from config.errors import InputError

    if not out:
        if format or template:
            raise InputError("--format and --template shape a file. Name it with --out.")
        return ""
    from bot.reports.scenarios import SUFFIXES, validate_format

    suffix = out.suffix.lower()
    output_format = format.lower() if format else next((name for name in SUFFIXES if SUFFIXES[name] == suffix), None)
    if not output_format:
        raise InputError(f"{out.name} does not say which format to write. End it in .xlsx, .csv, .feature or .md.")
    validate_format(output_format, has_template=template is not None)
    validate_output_path(out, [SUFFIXES[output_format]], (Path(spec), template))
    return output_format


def _read_specification(spec: str, cli_context: "CliContext") -> "Document":
    from config.errors import InputError

    if not spec.lower().startswith(("http://", "https://")):
        from connectors.files.documents import read_document
        from connectors.files.input_file import InputFile

        return read_document(InputFile.from_path(spec))
    if not cli_context.settings.confluence:
        raise InputError(
            "Reading a page needs Confluence settings. Run `storytrace init`, or export the page as a file."
        )
    from connectors.atlassian.confluence import connect_confluence
    from connectors.atlassian.errors import SiteError

    confluence = connect_confluence(cli_context.settings.confluence)
    if not (page_id := confluence.parse_page_id(spec)):
        raise InputError(f"{spec} names no page of the Confluence in your settings. Copy the page's link with its id.")
    try:
        page = confluence.get_page(page_id)
    except SiteError as error:
        raise InputError(f"Page {page_id} could not be read: {error}") from error
    if not page:
        raise InputError(f"Page {page_id} does not exist, or the bot's account may not see it. Check the address.")
    return page.document


def _serialize_scenario_set(result: "ScenarioSet") -> dict[str, object]:
    def serialize_origin(origin: "Origin") -> dict[str, str]:
        return {"document": origin.document, "section": origin.section, "version": origin.version}

    def serialize_coverage(coverage: "Coverage") -> dict[str, object]:
        outcome = {"status": coverage.status, "scenarios": coverage.scenarios, "reason": coverage.reason}
        return {"text": coverage.text, **outcome, **serialize_origin(coverage.origin)}

    serialized_scenarios = [
        {
            "id": scenario.id,
            "title": scenario.title,
            "priority": scenario.priority,
            "to_confirm": scenario.to_confirm,
            "preconditions": scenario.preconditions,
            "steps": [
                {"action": step.action, "data": step.data, "expected": step.expected, "source": step.source}
                | serialize_origin(step.origin)
                for step in scenario.steps
            ],
        }
        for scenario in result.scenarios
    ]
    return {
        "scenarios": serialized_scenarios,
        "uncovered": [serialize_coverage(gap) for gap in result.uncovered],
        "coverage": [serialize_coverage(statement) for statement in result.coverage],
        "notes": result.notes,
    }
