"""Registers the console's blueprints with shared authentication, security headers and error handlers."""

from flask import Blueprint, Flask, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException

from bot.console.activity import create_activity_blueprint
from bot.console.alerts import create_alerts_blueprint
from bot.console.backlog import create_backlog_blueprint
from bot.console.release import create_release_blueprint
from bot.console.rules import create_rules_blueprint
from bot.console.sign_in import require_sign_in
from bot.console.template_helpers import TEMPLATE_HELPERS
from bot.console.tools import create_tools_blueprint
from bot.console.trace import create_trace_blueprint
from bot.core.services import Services
from bot.store.access_problems import list_hidden_containers, list_problems
from config.errors import ServiceUnavailableError

MAX_ID = 2**31 - 1  # maximum of the database's integer columns
MAX_PROBLEMS_SHOWN = 5
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def register_console(app: Flask, services: Services) -> None:
    if not services.settings.console_password:
        return
    console = Blueprint("console", __name__, url_prefix="/console", template_folder="templates", static_folder="static")
    require_sign_in(console, services, services.settings.console_password)
    for create_blueprint in (
        create_activity_blueprint,
        create_alerts_blueprint,
        create_backlog_blueprint,
        create_trace_blueprint,
        create_release_blueprint,
        create_rules_blueprint,
        create_tools_blueprint,
    ):
        console.register_blueprint(create_blueprint(services))
    console.context_processor(
        lambda: {"dry_run": services.settings.dry_run, "projects": list(services.projects), **TEMPLATE_HELPERS}
    )

    @console.context_processor
    def provide_access_state() -> dict[str, object]:
        """Provide callables, so that the sign-in and error pages, which do not call them, need no database."""
        return {
            "list_access_problems": lambda: list_problems(services.database, MAX_PROBLEMS_SHOWN),
            "list_gone_containers": lambda: list_hidden_containers(services.database, services.settings),
        }

    @console.route("/<path:_>", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def reject_unknown_path(_: str) -> ResponseReturnValue:
        abort(404, "There is no such page in the console.")

    @console.before_request
    def reject_out_of_range_id() -> None:
        if any(isinstance(value, int) and value > MAX_ID for value in (request.view_args or {}).values()):
            abort(404, "Nothing has that id.")

    @console.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(SECURITY_HEADERS)
        if request.endpoint == "console.static":
            response.headers["Cache-Control"] = "no-cache"
        return response

    @console.errorhandler(HTTPException)
    def render_http_error(error: HTTPException) -> ResponseReturnValue:
        return render_template("console/error.html", title=error.name, reason=error.description), error.code or 500

    @console.errorhandler(SQLAlchemyError)
    def render_database_error(error: SQLAlchemyError) -> ResponseReturnValue:
        app.logger.error("The database refused a request (%s)", type(error).__name__)
        reason = "The database is full or not available. Run `storytrace doctor` to find out why."
        return render_template("console/error.html", title="No database", reason=reason), 503

    @console.errorhandler(ServiceUnavailableError)
    def render_outage(error: ServiceUnavailableError) -> ResponseReturnValue:
        return render_template("console/error.html", title="Not available", reason=str(error)), 503

    app.register_blueprint(console)
    app.add_url_rule("/", "home", lambda: redirect(url_for("console.activity.list_events")))
