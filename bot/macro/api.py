"""JSON API for the macro's frontend: submit a request, poll its result, download a file."""

import base64
import re
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError

from agents.qa.routing import validate_request
from bot.core.services import Services
from bot.macro import handlers
from bot.macro.errors import MacroRequestError, describe_site_error
from bot.macro.permissions import MacroUser, PermissionChecker, get_current_page
from bot.macro.question_executor import QuestionExecutor
from bot.reports.scenarios import SUFFIXES, export_scenarios
from bot.store.macro_questions import MacroQuestionRow
from config.errors import InputError
from connectors.atlassian.errors import SiteError, SiteRefusedError
from connectors.files.delimited import list_escape_notes

MAX_BODY_BYTES = 100_000
MAX_FILE_BYTES = 3_500_000  # just under Forge's 5 MB response limit once base64-encoded
MAX_PREVIOUS_QUESTIONS = 5

BodyT = TypeVar("BodyT", bound=BaseModel)


class QuestionRequest(BaseModel):
    question: str
    scope: Literal["page", "tree", "space"] = "space"
    earlier: list[str] = []


class ScenarioRequest(BaseModel):
    chapter: handlers.HeadingPath = ()  # empty selects the whole page


def create_api_blueprint(services: Services, authenticate: Callable[[], MacroUser]) -> Blueprint:
    blueprint = Blueprint("api", __name__, url_prefix="/api")
    executor = QuestionExecutor(services)

    @blueprint.post("/questions")
    def submit_question() -> ResponseReturnValue:
        user, body = authenticate(), _parse_body(QuestionRequest)
        question, page = validate_request(body.question), get_current_page(services, user, PermissionChecker(user))
        handler = partial(
            handlers.answer_question, services, user, page, question, body.scope, body.earlier[-MAX_PREVIOUS_QUESTIONS:]
        )
        return {"id": executor.submit(user.id, handler)}, 202

    @blueprint.get("/chapters")
    def list_chapters() -> ResponseReturnValue:
        user = authenticate()
        return {"chapters": handlers.list_chapters(services, get_current_page(services, user, PermissionChecker(user)))}

    @blueprint.post("/scenarios")
    def submit_scenario_request() -> ResponseReturnValue:
        user, scenario_request = authenticate(), _parse_body(ScenarioRequest)
        page = get_current_page(services, user, PermissionChecker(user))
        return {
            "id": executor.submit(
                user.id, partial(handlers.create_scenarios, services, user, page, scenario_request.chapter)
            )
        }, 202

    def get_authorized_question(question_id: str) -> MacroQuestionRow:
        user = authenticate()
        question = executor.get_question(user.id, question_id)
        if PermissionChecker(user).filter_readable(question.sources) != set(question.sources):
            raise MacroRequestError(403, "This result drew on a page or file that you can no longer view. Ask again.")
        return question

    @blueprint.get("/results/<question_id>")
    def get_result(question_id: str) -> ResponseReturnValue:
        question = get_authorized_question(question_id)
        if question.state == "done":
            return {"state": "done", "html": question.html, "files": question.scenarios is not None}
        return {"state": question.state, "status": question.status}

    @blueprint.get("/results/<question_id>/files/<format>")
    def download_file(question_id: str, format: str) -> ResponseReturnValue:
        scenario_set = get_authorized_question(question_id).scenarios
        if scenario_set is None:
            raise MacroRequestError(404, "This result has no file.")
        data = export_scenarios(scenario_set, format)
        if len(data) > MAX_FILE_BYTES:
            raise MacroRequestError(413, "The file is too large for the macro. Choose one chapter at a time.")
        name = "-".join(["scenarios", *re.findall(r"\w+", scenario_set.title)])[:80] + SUFFIXES[format]
        return {"name": name, "base64": base64.b64encode(data).decode(), "notes": list_escape_notes(name, data)}

    blueprint.after_request(_disable_caching)
    blueprint.register_error_handler(MacroRequestError, lambda error: ({"error": str(error)}, error.status))
    blueprint.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    blueprint.register_error_handler(SiteError, partial(_handle_site_error, services))
    return blueprint


def _parse_body(body_type: type[BodyT]) -> BodyT:
    request.max_content_length = MAX_BODY_BYTES
    try:
        return body_type.model_validate_json(request.get_data())
    except ValidationError:
        raise InputError(f"The body must be a JSON object with {', '.join(body_type.model_fields)}.") from None


def _handle_site_error(services: Services, error: SiteError) -> ResponseReturnValue:
    # Forge reserves 401 for its own token; on Data Center it makes the frontend sign in again.
    if isinstance(error, SiteRefusedError) and error.status == 401 and not services.confluence.cloud:
        return {"error": "Your sign-in has ended. Try again to sign in."}, 401
    return {"error": describe_site_error(error)}, 403 if isinstance(error, SiteRefusedError) else 503


def _disable_caching(response: Response) -> Response:
    response.headers["Cache-Control"] = "no-store"
    return response
