"""Xray Cloud's routes: the token exchange, and the GraphQL endpoint with its rate limit."""

import math
import secrets
from datetime import timedelta

from flask import Blueprint, jsonify, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api.request_helpers import abort_request, get_json_body, site
from bot.demo.site.base import BOT_USER
from bot.demo.site.tool_state import XRAY_CLIENT_ID, XRAY_PATH

routes = Blueprint("xray_cloud", __name__)

TOKEN_LIFETIME = timedelta(hours=24)
RATE_LIMIT_WINDOW = timedelta(minutes=5)


def authenticate_request() -> str | None:
    """Return the user of the API key in a token request, or else of the unexpired bearer token."""
    if request.path == f"{XRAY_PATH}/api/v2/authenticate":
        api_key = {"client_id": XRAY_CLIENT_ID, "client_secret": site.get_token("xray-cloud")}
        return BOT_USER if request.get_json(silent=True) == api_key else None
    expiry_time = site.xray_tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
    return BOT_USER if expiry_time and expiry_time > site.now() else None


@routes.post("/authenticate")
def create_token() -> ResponseReturnValue:
    token = secrets.token_urlsafe(18)
    site.xray_tokens[token] = site.now() + TOKEN_LIFETIME
    return jsonify(token)


@routes.post("/graphql")
def execute_graphql() -> ResponseReturnValue:
    from bot.demo.site.api.xray_graphql import execute_operation  # graphql-core is slow to import

    if site.xray_calls_per_5_minutes:
        now = site.now()
        times = site.xray_call_times = [time for time in site.xray_call_times if time > now - RATE_LIMIT_WINDOW]
        if len(times) >= site.xray_calls_per_5_minutes:
            delay_seconds = math.ceil((times[0] + RATE_LIMIT_WINDOW - now).total_seconds())
            return {"error": "Too many requests."}, 429, {"Retry-After": str(delay_seconds)}
        times.append(now)
    body = get_json_body()
    return execute_operation(body.get("query") or abort_request(400, "The query is missing."), body.get("variables"))
