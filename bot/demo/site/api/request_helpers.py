"""Request helpers shared by the REST routes: current user, error responses and parameter parsing."""

from typing import NoReturn, cast

from flask import abort, current_app, g, jsonify, request
from werkzeug.local import LocalProxy

from bot.demo.site.content import MAX_TEXT_LENGTH, Json
from bot.demo.site.state import SiteState
from bot.demo.site.tool_state import XRAY_PATH, ZEPHYR_PATH

site = cast(SiteState, LocalProxy(lambda: current_app.extensions["site"]))


def get_current_user() -> str:
    return str(g.user)


def abort_request(status: int, message: str) -> NoReturn:
    if request.path.startswith("/wiki/api/v2/"):
        response = jsonify(errors=[{"status": status, "title": message}])
    elif request.path.startswith(f"{ZEPHYR_PATH}/"):
        response = jsonify(errorCode=status, message=message)
    elif request.path.startswith(f"{XRAY_PATH}/"):
        response = jsonify(error=message)
    elif request.path.startswith(f"{site.confluence_path}/"):
        response = jsonify(statusCode=status, message=message)
    else:
        response = jsonify(errorMessages=[message], errors={})
    response.status_code = status
    abort(response)


def get_json_body() -> Json:
    body = request.get_json(silent=True)
    if not isinstance(body, dict):
        abort_request(400, "The body must be a JSON object.")
    return body


def get_list_parameter(name: str) -> list[str]:
    """Return the values of the query parameter `name`, which may be repeated or comma-separated."""
    return [value for argument in request.args.getlist(name) for value in argument.split(",") if value]


def get_page_size(name: str) -> int:
    return min(request.args.get(name, site.max_page_size, type=int), site.max_page_size)


def validate_length(text: str) -> None:
    """Reject `text` over MAX_TEXT_LENGTH. Measured independently of the connector, which is the code under test."""
    if len(text.encode("utf-16-le", "replace")) // 2 > MAX_TEXT_LENGTH:
        abort_request(400, f"The text is longer than {MAX_TEXT_LENGTH} characters.")
