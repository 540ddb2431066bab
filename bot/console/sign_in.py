"""Console authentication: sessions, CSRF protection and rate limits on password attempts.

The cookie contains only a random token. A session is a database row, so it is valid in every web process and
signing out revokes it. The row's name is an HMAC of the token and the password: a password change invalidates
all sessions, and a database dump reveals no token.

Behind a proxy, clients can share an IP address, and a client can discard cookies and forge X-Forwarded-For. So only a
single browser is ever locked out; an address and the console as a whole are rate-limited. A browser that has signed in
before is recognised by a second cookie, which grants no access, and is exempt from those two shared limits.
"""

import hmac
import ipaddress
import math
import secrets
import threading
import time
from functools import partial

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import SecretStr
from sqlalchemy import ColumnElement, delete, select

from bot.console.audit import AUDIT_AUTHOR
from bot.console.template_helpers import get_safe_redirect_url
from bot.console.uploads import MAX_UPLOAD_BYTES
from bot.core.services import Services
from bot.messages.counts import format_count
from bot.services.maintenance import SECONDS_PER_DAY
from bot.store.tables import CommandLogRow, KeyValueRow
from bot.web.webhooks import matches_secret

SESSION_COOKIE = "storytrace_console"
BROWSER_COOKIE = "storytrace_browser"
SESSION_SECONDS = 12 * 3600
KNOWN_BROWSER_SECONDS = 90 * SECONDS_PER_DAY
THROTTLE_WINDOW_SECONDS = 600
# Each limit is (failures in the window that trigger throttling, seconds between attempts while throttled).
# One address can reach only 20 + 600 / 20 = 50, so it cannot trigger the global limit.
MAX_WRONG_PASSWORDS = 10
BROWSER_LIMIT = (MAX_WRONG_PASSWORDS, THROTTLE_WINDOW_SECONDS)
ADDRESS_LIMIT = (20, 20)
GLOBAL_LIMIT = (60, 5)
MAX_FORM_BYTES = 100_000

_SESSION_PREFIX, _BROWSER_PREFIX = "sign-in:", "browser:"  # row name prefixes
_AUDIT_VERB = "sign in"


class SessionStore:
    def __init__(self, services: Services, password: SecretStr) -> None:
        self._database = services.database
        self._retention_seconds = services.settings.keep_days * SECONDS_PER_DAY
        self._password = password
        self._attempt_lock = threading.Lock()

    def is_token_valid(self, prefix: str, token: str) -> bool:
        return float(self._database.get_value(self._build_row_name(prefix, token)) or 0) > time.time()

    def issue_token(self, prefix: str, lifetime_seconds: int) -> str:
        token = generate_token()
        self._database.set_value(self._build_row_name(prefix, token), time.time() + lifetime_seconds)
        return token

    def revoke_token(self, prefix: str, token: str) -> None:
        self._database.execute(delete(KeyValueRow).where(KeyValueRow.name == self._build_row_name(prefix, token)))

    def check_password(self, password: str, address: str, browser_token: str, visitor_token: str) -> bool:
        """Return whether `password` is correct. Abort with 429, before comparing it, while a limit applies."""
        is_known = self.is_token_valid(_BROWSER_PREFIX, browser_token)
        browser_id = _derive_digest(browser_token if is_known else visitor_token, "log")[:8]
        browser = f", {'browser' if is_known else 'new browser'} {browser_id}"
        target = f"address:{address}{browser}"
        limits = [(CommandLogRow.target.endswith(browser), BROWSER_LIMIT)]
        if not is_known:
            limits += [
                (CommandLogRow.target.startswith(f"address:{address}, new browser ", autoescape=True), ADDRESS_LIMIT),
                (CommandLogRow.target.contains(", new browser "), GLOBAL_LIMIT),
            ]
        with self._attempt_lock:
            now = time.time()
            delay = math.ceil(max(self._get_retry_time(scope, *limit) for scope, limit in limits) - now)
            if delay > 0:
                duration = (
                    format_count(delay, "second") if delay < 60 else format_count(math.ceil(delay / 60), "minute")
                )
                abort(429, f"Too many wrong passwords. Try again in {duration}.")
            is_correct = matches_secret(password, self._password)
            self._database.save(
                CommandLogRow(target=target, author=AUDIT_AUTHOR, verb=_AUDIT_VERB, accepted=is_correct, created=now)
            )
        if is_correct:
            self._delete_expired_rows(now)
        return is_correct

    def _get_retry_time(self, scope: ColumnElement[bool], max_failures: int, interval_seconds: int) -> float:
        """Return the timestamp from which the clients in `scope` may try a password again."""
        failures = select(CommandLogRow.created).where(
            scope, CommandLogRow.verb == _AUDIT_VERB, ~CommandLogRow.accepted
        )
        timestamps = self._database.fetch_all(failures.order_by(CommandLogRow.id.desc()).limit(max_failures))
        if len(timestamps) < max_failures:
            return 0
        return min(timestamps[0] + interval_seconds, timestamps[-1] + THROTTLE_WINDOW_SECONDS)

    def _delete_expired_rows(self, now: float) -> None:
        token_rows = self._database.fetch_all(
            select(KeyValueRow).where(
                KeyValueRow.name.startswith(_SESSION_PREFIX) | KeyValueRow.name.startswith(_BROWSER_PREFIX)
            )
        )
        self._database.execute(
            delete(KeyValueRow).where(KeyValueRow.name.in_([row.name for row in token_rows if float(row.value) < now])),
            delete(CommandLogRow).where(
                CommandLogRow.verb == _AUDIT_VERB, CommandLogRow.created < now - self._retention_seconds
            ),
        )

    def _build_row_name(self, prefix: str, token: str) -> str:
        return prefix + _derive_digest(token, f"password:{self._password.get_secret_value()}")


def generate_token() -> str:
    return secrets.token_urlsafe(32)


def require_sign_in(console: Blueprint, services: Services, password: SecretStr) -> None:
    """Require authentication on every route of `console`, including routes registered later."""
    session_store = SessionStore(services, password)

    @console.before_request
    def authenticate_request() -> ResponseReturnValue | None:
        if request.endpoint == "console.static":
            return None
        # An anonymous client also gets a token, from which the sign-in form's CSRF value is derived.
        g.token = request.cookies.get(SESSION_COOKIE) or generate_token()
        g.csrf = _derive_digest(g.token, "csrf")
        g.signed_in = session_store.is_token_valid(_SESSION_PREFIX, g.token)
        if not g.signed_in and request.endpoint != "console.sign_in":
            requested_url = request.script_root + request.full_path.rstrip("?") if request.method == "GET" else None
            return redirect(url_for("console.sign_in", back=requested_url), 303)
        request.max_content_length = MAX_UPLOAD_BYTES if request.blueprint == "console.tools" else MAX_FORM_BYTES
        if request.method not in ("GET", "HEAD", "OPTIONS"):
            _verify_csrf()
        if any("\0" in value for value in (request.path, *request.values.values())):
            abort(400, "The request holds a NUL character. Remove it and try again.")
        return None

    @console.after_request
    def set_token_cookies(response: Response) -> Response:
        secure = request.is_secure or services.settings.public_url.lower().startswith("https:")
        path = f"{request.script_root}/console"
        set_cookie = partial(response.set_cookie, path=path, secure=secure, httponly=True, samesite="Lax")
        if "token" in g and g.token != request.cookies.get(SESSION_COOKIE):
            set_cookie(SESSION_COOKIE, g.token)
        if "browser" in g:
            set_cookie(BROWSER_COOKIE, g.browser, max_age=KNOWN_BROWSER_SECONDS)
        return response

    @console.route("/sign-in", methods=["GET", "POST"])
    def sign_in() -> ResponseReturnValue:
        if request.method == "POST":
            browser = request.cookies.get(BROWSER_COOKIE, "")
            if not session_store.check_password(
                request.form.get("password", ""), _get_client_address(), browser, g.token
            ):
                return render_template("console/sign_in.html", error_message="That is not the password."), 403
            session_store.revoke_token(_BROWSER_PREFIX, browser)
            g.token = session_store.issue_token(_SESSION_PREFIX, SESSION_SECONDS)
            g.browser = session_store.issue_token(_BROWSER_PREFIX, KNOWN_BROWSER_SECONDS)
        elif not g.signed_in:
            return render_template("console/sign_in.html")
        return redirect(get_safe_redirect_url(request.args.get("back")), 303)

    @console.post("/sign-out")
    def sign_out() -> ResponseReturnValue:
        session_store.revoke_token(_SESSION_PREFIX, g.token)
        g.token = generate_token()
        return redirect(url_for("console.sign_in"), 303)


def _get_client_address() -> str:
    """Return the last address in X-Forwarded-For, which the nearest proxy appended, or else the peer's address."""
    try:
        # An IPv6 zone is arbitrary text, so it is dropped.
        return str(ipaddress.ip_address(request.access_route[-1].partition("%")[0]))
    except (ValueError, IndexError):
        return request.remote_addr or ""


def _verify_csrf() -> None:
    # A sibling subdomain could set a cookie with a known token, so Sec-Fetch-Site is checked too.
    is_cross_origin = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if is_cross_origin or not matches_secret(request.form.get("csrf"), SecretStr(g.csrf)):
        abort(400, "This form is out of date or came from another site. Nothing was done; reload it and try again.")


def _derive_digest(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()
