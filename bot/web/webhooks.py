"""The webhook routes. A route is registered only if its secret is configured."""

import hashlib
import hmac
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Blueprint, abort, request
from pydantic import SecretStr, TypeAdapter, ValidationError
from sqlalchemy import select

from bot.comments.threads import SIGNATURE_PREFIX
from bot.core.services import Services
from bot.store.tables import ContainerRow, IssueRow
from connectors.forge.tokens import ForgeTokenVerifier, InvalidTokenError, KeysUnavailableError

MAX_BODY_BYTES = 10 * 2**20
_ID_PATTERN = re.compile(r"[0-9]{1,19}")
_ISSUE_IN_COMMENT_URL = re.compile(r"/issue/([0-9]+)/comment/")

WebhookEvent = dict[str, Any]
_EVENT_ADAPTER = TypeAdapter(WebhookEvent)
RequestVerifier = Callable[[], bool]


def create_webhook_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("webhooks", __name__)
    settings = services.settings
    jira_secret = settings.jira and settings.jira.webhook_secret
    confluence_secret = settings.confluence and settings.confluence.webhook_secret

    def add_route(
        path: str, store_event: Callable[[Services, WebhookEvent], None], *verifiers: RequestVerifier | None
    ) -> None:
        checks = [verifier for verifier in verifiers if verifier]

        def receive_event() -> dict[str, bool]:
            request.max_content_length = MAX_BODY_BYTES
            if not any(check() for check in checks):
                abort(401, "The signature or token is wrong or missing.")
            try:
                event = _EVENT_ADAPTER.validate_json(request.get_data())
            except ValidationError:
                abort(400, "The body must be a JSON object.")
            store_event(services, event)
            return {"accepted": True}

        if checks:
            blueprint.add_url_rule(path, path.replace("/", "_"), receive_event, methods=["POST"])

    def bind_secret(check: Callable[[SecretStr], bool], secret: SecretStr | None) -> RequestVerifier | None:
        return partial(check, secret) if secret else None

    url_token = bind_secret(_has_url_token, settings.webhook_url_token)
    add_route("/webhooks/jira", _store_jira_event, bind_secret(_is_signed, jira_secret or None), url_token)
    add_route("/webhooks/confluence", _store_page_event, bind_secret(_is_signed, confluence_secret or None), url_token)
    add_route("/webhooks/automation", _store_page_event, bind_secret(_has_secret_header, confluence_secret or None))
    if settings.macro.forge:
        add_route("/forge/events", _store_page_event, partial(_is_from_forge, ForgeTokenVerifier(settings.macro.forge)))
    return blueprint


def _is_signed(secret: SecretStr) -> bool:
    signature = hmac.new(secret.get_secret_value().encode(), request.get_data(), hashlib.sha256).hexdigest()
    return matches_secret(request.headers.get("X-Hub-Signature"), SecretStr(f"sha256={signature}"))


def _has_secret_header(secret: SecretStr) -> bool:
    return matches_secret(request.headers.get("X-Storytrace-Secret"), secret)


def _has_url_token(secret: SecretStr) -> bool:
    return matches_secret(request.args.get("token"), secret)


def _is_from_forge(tokens: ForgeTokenVerifier) -> bool:
    try:
        return bool(tokens.verify_token(request.headers.get("Authorization", "")))
    except InvalidTokenError:
        return False
    except KeysUnavailableError:
        abort(503, "Forge's signing keys could not be fetched.")


def matches_secret(candidate: str | None, secret: SecretStr) -> bool:
    return hmac.compare_digest((candidate or "").encode(), secret.get_secret_value().encode())


def _store_jira_event(services: Services, event: WebhookEvent) -> None:
    event_name = _get_field(event, "webhookEvent")
    if not event_name:
        abort(400, "The body names no webhookEvent.")
    if not event_name.startswith(("jira:issue_", "comment_")):
        return
    # Data Center's comment events carry no issue.
    url_match = _ISSUE_IN_COMMENT_URL.search(_get_field(event, "comment", "self"))
    issue_id = _validate_id(_get_field(event, "issue", "id") or (url_match[1] if url_match else ""))
    project = _get_field(event, "issue", "key").rpartition("-")[0]
    if project and not services.settings.get_pairing(project) and not _is_tracked(services, project, issue_id):
        return
    if _is_bot_comment(services, event):
        return
    # A comment's author may be waiting for a reply, so only edits are debounced.
    debounce_seconds = 0 if event_name.startswith("comment_") or "comment" in event else services.settings.quiet_seconds
    services.inbox.add(
        "ticket",
        [issue_id],
        cause=f"Jira webhook: {_sanitize_event_name(event_name)}",
        debounce_seconds=debounce_seconds,
    )


def _is_tracked(services: Services, project: str, issue_id: str) -> bool:
    """Return whether the issue has moved out of a paired project, or `project` is a paired one's new key."""
    renamed = select(ContainerRow.key).filter_by(kind="project", current_key=project)
    return bool(
        services.database.unfiltered.get(IssueRow, issue_id) or services.database.unfiltered.fetch_first(renamed)
    )


def _is_bot_comment(services: Services, event: WebhookEvent) -> bool:
    """Check both author and signature, because a trial installation often uses a person's account."""
    author = _get_field(event, "comment", "author", "accountId") or _get_field(event, "comment", "author", "key")
    is_signed = author and SIGNATURE_PREFIX in str(event["comment"].get("body")) and "changelog" not in event
    return bool(is_signed) and author == services.database.get_value("jira account")


def _store_page_event(services: Services, event: WebhookEvent) -> None:
    event = event["payload"] if isinstance(event.get("payload"), dict) else event
    event_name = _get_field(event, "event") or _get_field(event, "eventType")
    cause = f"Confluence webhook: {_sanitize_event_name(event_name or 'page')}"
    page_id = (
        _get_field(event, "page", "id") or _get_field(event, "attachedTo", "id") or _get_field(event, "content", "id")
    )
    if page_id:
        # Restrictions and deletions are not debounced, so that retraction is immediate.
        debounce_seconds = (
            0 if re.search("permission|trash|remove|delete", event_name) else services.settings.quiet_seconds
        )
        services.inbox.add("page", [_validate_id(page_id)], cause=cause, debounce_seconds=debounce_seconds)
    elif event_name:
        services.inbox.add(
            "sync" if "space" in event_name else "poll", cause=cause, debounce_seconds=services.settings.quiet_seconds
        )
    elif not event.get("test"):
        abort(400, 'The body names no page; send {"page": {"id": "123"}}.')


def _get_field(event: WebhookEvent, *path: str) -> str:
    value: Any = event
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | int) else ""


def _validate_id(text: str) -> str:
    if not _ID_PATTERN.fullmatch(text):
        abort(400, "The body names no numeric issue or page id.")
    return text


def _sanitize_event_name(event_name: str) -> str:
    return re.sub(r"[^\w:]", "", event_name, flags=re.ASCII)[:60]
