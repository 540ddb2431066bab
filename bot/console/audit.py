"""Records console actions in the command log, which also holds comment commands."""

from flask import redirect, request
from flask.typing import ResponseReturnValue

from bot.console.template_helpers import get_safe_redirect_url
from bot.core.services import Services
from bot.store.tables import CommandLogRow

AUDIT_AUTHOR = "console"


def log_action_and_redirect(services: Services, verb: str, target: str) -> ResponseReturnValue:
    """Log `verb` on `target`, then redirect to the page that submitted the form."""
    services.database.save(CommandLogRow(target=target, author=AUDIT_AUTHOR, verb=verb, accepted=True))
    return redirect(get_safe_redirect_url(request.form.get("back")), 303)
