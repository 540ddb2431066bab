"""Console routes that run agents on demand: compare two versions, answer a question, generate scenarios."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from werkzeug.exceptions import RequestEntityTooLarge

from agents.impact import comparison
from agents.qa.routing import MAX_REQUEST_CHARS, route_request
from agents.retrieval.index import SearchScope
from agents.scenarios.supervisor import generate_scenarios
from agents.trace.work_items import WorkItems
from bot.console.pagination import build_search_condition, paginate_query
from bot.console.uploads import MAX_UPLOAD_BYTES, Download, read_required_upload, read_upload, read_uploads
from bot.core.job_context import JobContext
from bot.core.page_retrieval import build_retriever
from bot.core.services import Services
from bot.messages.answers import build_response_message
from bot.messages.impact_report import build_impact_report
from bot.messages.scenarios import build_scenario_message
from bot.reports import test_updates
from bot.reports.scenarios import SUFFIXES, export_scenarios, validate_format
from bot.store.revisions import load_latest_revision
from bot.store.tables import SourceRow
from config.errors import InputError, ServiceUnavailableError
from connectors.atlassian.errors import SiteError
from connectors.files.delimited import list_escape_notes
from connectors.files.documents import read_document, read_documents_from_file
from connectors.files.formats import FORMATS_BY_SUFFIX
from connectors.files.input_file import BYTES_PER_MEGABYTE, InputFile
from connectors.files.suite_workbook import list_copy_notes
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.message import Message
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel

# A running tool occupies one of the web server's few threads; webhooks need the others.
MAX_CONCURRENT_TOOLS = 2
MAX_PAGE_OPTIONS = 200
BUSY_MESSAGE = "The console is busy with other requests of this kind. Try again when one of them has finished."
TOO_LARGE_MESSAGE = (
    f"The files are larger than {MAX_UPLOAD_BYTES // BYTES_PER_MEGABYTE} MB together. Use the command line for them."
)
NO_WORK_ITEMS_MESSAGE = "No tests or tickets were uploaded, so nothing was checked against these changes."
NO_INDEX_MESSAGE = (
    "This web process cannot search: the built-in index belongs to the worker, and only one process can open it. "
    "Set QDRANT_URL for all processes, or run `storytrace serve` without --no-jobs."
)


@dataclass(frozen=True, slots=True)
class ToolResult:
    title: str
    message: Message
    download: Download | None = None
    notes: tuple[str, ...] = ()


def create_tools_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("tools", __name__, url_prefix="/tools")
    semaphore = threading.Semaphore(MAX_CONCURRENT_TOOLS)
    blueprint.context_processor(
        lambda: {"max_bytes": MAX_UPLOAD_BYTES, "too_large": TOO_LARGE_MESSAGE, "suffixes": ",".join(FORMATS_BY_SUFFIX)}
    )

    def render_tool_page(
        name: str, tool: Callable[[Services, LanguageModel | None], ToolResult], **template_variables: object
    ) -> ResponseReturnValue:
        """Render the form of tool `name`; on POST, run `tool` and include its result."""
        template = f"console/{name}.html"
        if request.method != "POST":
            return render_template(template, **template_variables)
        if not semaphore.acquire(blocking=False):
            return render_template(template, error_message=BUSY_MESSAGE, **template_variables), 503
        try:
            job_context = JobContext(services, cache_replies=False)
            return render_template(
                template, result=tool(services, job_context.model), tokens=job_context.token_count, **template_variables
            )
        except (InputError, SiteError, ServiceUnavailableError) as error:
            status = 400 if isinstance(error, InputError) else 502 if isinstance(error, SiteError) else 503
            return render_template(template, error_message=str(error), **template_variables), status
        finally:
            semaphore.release()

    @blueprint.route("/compare", methods=["GET", "POST"])
    def compare_versions() -> ResponseReturnValue:
        return render_tool_page("compare", _compare_versions, formats=test_updates.FORMATS)

    @blueprint.route("/ask", methods=["GET", "POST"])
    def ask_question() -> ResponseReturnValue:
        unavailable_reason = _get_search_unavailable_reason(services)
        return render_tool_page(
            "ask",
            _answer_question,
            unavailable_reason=unavailable_reason,
            spaces=services.settings.spaces,
            max_request=MAX_REQUEST_CHARS,
        )

    @blueprint.route("/scenarios", methods=["GET", "POST"])
    def write_scenarios() -> ResponseReturnValue:
        pages_query = select(SourceRow).where(SourceRow.kind != "story", build_search_condition(SourceRow.title))
        ordered = pages_query.order_by(SourceRow.id != request.args.get("source", ""), SourceRow.title, SourceRow.id)
        pages = paginate_query(services.database, ordered, MAX_PAGE_OPTIONS)
        return render_tool_page("scenarios", _generate_scenario_result, pages=pages, formats=SUFFIXES)

    @blueprint.errorhandler(413)
    def render_too_large_error(_: RequestEntityTooLarge) -> ResponseReturnValue:
        return render_template("console/error.html", title="Too large", reason=TOO_LARGE_MESSAGE), 413

    return blueprint


def _compare_versions(services: Services, model: LanguageModel | None) -> ToolResult:
    file_format = request.form.get("format", "xlsx")
    name = f"updated-tests{test_updates.get_format_suffix(file_format)}"
    files = read_required_upload("old", "old specification"), read_required_upload("new", "new specification")
    old, new = map(read_document, files)
    file_notes: list[str] = []
    tests = read_tests(tests_file, file_notes.extend) if (tests_file := read_upload("tests")) else []
    tickets = read_tickets(file, file_notes.extend) if (file := read_upload("tickets")) else []
    plans = [document for file in read_uploads("plan") for document in read_documents_from_file(file)]
    # In-memory cache, so that the embeddings of uploads are not persisted.
    work_items = WorkItems(Embedder(services.settings.embeddings, Path(":memory:")), tickets, tests)
    findings = comparison.compare_versions(old, new, work_items, plans, model)
    has_work_items = bool(tests or tickets)
    notes = dict.fromkeys(findings.notes if has_work_items else (*findings.notes, NO_WORK_ITEMS_MESSAGE))
    download = (
        Download(name, test_updates.export_test_updates(findings, tests, file_format, tests_file))
        if tests_file
        else None
    )
    credential_notes = test_updates.list_credential_notes(findings, tests) if download else []
    return ToolResult(
        f"From {files[0].name} to {files[1].name}",
        build_impact_report(findings, has_work_items),
        download,
        (*file_notes, *notes, *_list_download_notes(download, tests_file), *credential_notes),
    )


def _get_search_unavailable_reason(services: Services) -> str:
    if not services.settings.spaces:
        return "No Confluence space is paired with a project, so there are no pages to ask."
    # Opening the embedded index here would lock it and prevent the worker from starting.
    return "" if services.can_search else NO_INDEX_MESSAGE


def _answer_question(services: Services, model: LanguageModel | None) -> ToolResult:
    if unavailable_reason := _get_search_unavailable_reason(services):
        raise InputError(unavailable_reason)

    def filter_stored_pages(page_ids: set[str]) -> set[str]:
        return set(services.database.fetch_all(select(SourceRow.id).where(SourceRow.id.in_(page_ids))))

    question, space = request.form.get("question", ""), request.form.get("space")
    retriever = build_retriever(
        services, SearchScope(spaces=(space,) if space else tuple(services.settings.spaces)), filter_stored_pages
    )
    return ToolResult(
        question, build_response_message(route_request(question, retriever, model), services.confluence.get_heading_url)
    )


def _generate_scenario_result(services: Services, model: LanguageModel | None) -> ToolResult:
    file_format, template = request.form.get("format", "xlsx"), read_upload("template")
    validate_format(file_format, has_template=template is not None)
    document = (
        read_document(file)
        if (file := read_upload("spec"))
        else load_latest_revision(services.database, request.form.get("source", ""))
    )
    if document is None:
        raise InputError("There is no specification to work from. Choose a stored page or a file.")
    scenario_set = generate_scenarios(document, request.form.get("chapter"), model)
    data = export_scenarios(scenario_set, file_format, template)
    download = Download(f"scenarios{SUFFIXES[file_format]}", data) if scenario_set.scenarios else None
    return ToolResult(
        f"Scenarios for {scenario_set.title}",
        build_scenario_message(scenario_set),
        download,
        _list_download_notes(download, template),
    )


def _list_download_notes(download: Download | None, source: InputFile | None) -> tuple[str, ...]:
    """Return notes on escaped values, and on the content of `source` that a workbook copied from it lacks."""
    if download is None:
        return ()
    copy_notes = list_copy_notes(source) if source and download.name.endswith(".xlsx") else ()
    return (*list_escape_notes(download.name, download.data), *copy_notes)
