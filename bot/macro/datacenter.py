"""Macro authentication on Data Center: serves the frontend and signs users in by OAuth in a pop-up.

A cross-site iframe may receive no cookies. So the pop-up passes it the user's token, encrypted with the bot's key,
and the iframe sends that with each request. The bot stores nothing.
"""

import base64
import hmac
import json
import secrets
import time
from pathlib import Path
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from flask import Blueprint, Response, make_response, redirect, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue
from pydantic import SecretStr

from bot.core.services import Services
from bot.macro.errors import MacroRequestError
from bot.macro.installation import DATACENTER_FRONTEND_DIRECTORY, FRONTEND_DIRECTORY
from bot.macro.permissions import MacroUser
from config.macro import OAuthSettings
from config.site import SiteSettings
from connectors.atlassian.errors import SiteError
from connectors.atlassian.oauth import OAuthClient

SIGN_IN_TIMEOUT_SECONDS = 600  # long enough to enter a password and a second factor
SESSION_SECONDS = 1800
SIGN_IN_COOKIE = "storytrace_sign_in"

_DIRECTORIES_BY_FILE_NAME: dict[str, Path] = {
    **dict.fromkeys(("index.html", "macro.css", "macro.js"), FRONTEND_DIRECTORY),
    **dict.fromkeys(("host.js", "frame.js", "signed-in.js"), DATACENTER_FRONTEND_DIRECTORY),
}


class ExpiringCipher:
    """Encrypts strings for one `purpose`, with an expiry time. All web processes derive the same key."""

    def __init__(self, secret: SecretStr, purpose: str) -> None:
        key = hmac.digest(secret.get_secret_value().encode(), f"storytrace macro {purpose}".encode(), "sha256")
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def encrypt(self, lifetime_seconds: int, *texts: str) -> str:
        return self._fernet.encrypt(json.dumps([time.time() + lifetime_seconds, *texts]).encode()).decode()

    def decrypt(self, ciphertext: str) -> list[str] | None:
        try:
            expires, *texts = json.loads(self._fernet.decrypt(ciphertext.encode()))
        except InvalidToken:
            return None
        return texts if time.time() < expires else None


class OAuthAuthenticator:
    def __init__(self, services: Services, site: SiteSettings, oauth: OAuthSettings) -> None:
        self._services = services
        self._site = urlsplit(site.url)
        self._client = OAuthClient(site, oauth)
        self._sign_in_cipher = ExpiringCipher(oauth.client_secret, "sign-in")
        self._session_cipher = ExpiringCipher(oauth.client_secret, "session")

    def authenticate(self) -> MacroUser:
        session = self._session_cipher.decrypt(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if session is None:
            raise MacroRequestError(401, "Your sign-in has ended. Try again to sign in.")
        account, token = session
        return MacroUser(account, request.args.get("page", ""), self._services.confluence.connect_as_user(token))

    def create_blueprint(self) -> Blueprint:
        blueprint = Blueprint("datacenter", __name__, template_folder="templates")
        blueprint.add_url_rule("/", "front", _send_frontend_file, defaults={"name": "index.html"})
        blueprint.add_url_rule(
            f"/<any({', '.join(map(repr, _DIRECTORIES_BY_FILE_NAME))}):name>", "file", _send_frontend_file
        )
        blueprint.add_url_rule("/sign-in", view_func=self._start_sign_in)
        blueprint.add_url_rule("/signed-in", view_func=self._finish_sign_in)
        blueprint.after_request(self._add_security_headers)
        return blueprint

    def _start_sign_in(self) -> ResponseReturnValue:
        state, verifier, redirect_uri = secrets.token_urlsafe(24), secrets.token_urlsafe(48), self._build_redirect_uri()
        response = redirect(self._client.build_authorization_url(redirect_uri, state, verifier))
        # The pop-up is a top-level window, so this is a first-party cookie.
        response.set_cookie(
            SIGN_IN_COOKIE,
            self._sign_in_cipher.encrypt(SIGN_IN_TIMEOUT_SECONDS, state, verifier),
            max_age=SIGN_IN_TIMEOUT_SECONDS,
            path=urlsplit(redirect_uri).path,
            secure=redirect_uri.startswith("https:"),
            httponly=True,
            samesite="Lax",
        )
        return response

    def _finish_sign_in(self) -> ResponseReturnValue:
        try:
            outcome, status = self._create_session(), 200
        except (MacroRequestError, SiteError) as error:
            outcome, status = {"error": str(error)}, 400
        response = make_response(render_template("signed-in.html", outcome=outcome), status)
        response.delete_cookie(SIGN_IN_COOKIE, path=urlsplit(self._build_redirect_uri()).path)
        response.headers["Cache-Control"] = "no-store"
        return response

    def _create_session(self) -> dict[str, object]:
        state, verifier = self._sign_in_cipher.decrypt(request.cookies.get(SIGN_IN_COOKIE, "")) or ("", "")
        if not (state and hmac.compare_digest(state.encode(), request.args.get("state", "").encode())):
            raise MacroRequestError(400, "This sign-in took too long, or was not started in this browser. Try again.")
        if "code" not in request.args:
            raise MacroRequestError(
                400, "Access was not allowed. Storytrace needs it to check which pages you may read."
            )
        grant = self._client.exchange_code(request.args["code"], self._build_redirect_uri(), verifier)
        account = self._services.confluence.connect_as_user(grant.token).get_current_user()
        seconds = min(grant.lifetime_seconds, SESSION_SECONDS)
        return {
            "bearer": self._session_cipher.encrypt(seconds, account.id, grant.token),
            "user": account.id,
            "seconds": seconds,
        }

    def _build_redirect_uri(self) -> str:
        # A forged Host header is harmless: Confluence redirects only to the URL in its application link.
        return f"{(self._services.settings.public_url or request.url_root).rstrip('/')}/macro/signed-in"

    def _add_security_headers(self, response: Response) -> Response:
        response.headers["Content-Security-Policy"] = (
            "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; base-uri 'none'; "
            f"form-action 'none'; frame-ancestors {self._site.scheme}://{self._site.netloc}"
        )
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "no-referrer"
        return response


def _send_frontend_file(name: str) -> Response:
    response = send_from_directory(_DIRECTORIES_BY_FILE_NAME[name], name)
    if name == "frame.js":  # subresource integrity of a cross-origin script requires CORS
        response.headers["Access-Control-Allow-Origin"] = "*"
    return response
