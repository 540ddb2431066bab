"""A fake Confluence Data Center OAuth provider with one application link and automatic consent."""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

from flask import Flask, abort, redirect, request
from flask.typing import ResponseReturnValue
from pydantic import SecretStr

from bot.demo.site.base import DEFAULT_USER
from bot.demo.site.server import FakeAtlassianServer
from config.macro import OAuthSettings

URL_PREFIX = "/confluence/rest/oauth2/latest"


class FakeOAuthProvider:
    def __init__(self, site: FakeAtlassianServer) -> None:
        self.settings = OAuthSettings(client_id=secrets.token_hex(16), client_secret=SecretStr(secrets.token_hex(32)))
        self.redirect_uri = ""
        self.consenting_user: str | None = DEFAULT_USER  # None denies consent
        self.token_lifetime_seconds = 3600
        self._site = site
        self._codes: dict[str, tuple[str, str]] = {}  # user and challenge
        self.app = Flask(__name__, static_folder=None)
        self.app.config["TRUSTED_HOSTS"] = site.app.config["TRUSTED_HOSTS"]
        self.app.add_url_rule("/authorize", view_func=self._authorize)
        self.app.add_url_rule("/token", view_func=self._issue_token, methods=["POST"])

    def _authorize(self) -> ResponseReturnValue:
        expected = self._get_client_parameters() | {
            "response_type": "code",
            "scope": "READ",
            "code_challenge_method": "S256",
        }
        if not expected.items() <= request.args.to_dict().items():
            abort(400, "The request does not match the application link.")
        result_parameters = {"error": "access_denied"}
        if self.consenting_user:
            result_parameters = {"code": secrets.token_hex(16)}
            self._codes[result_parameters["code"]] = self.consenting_user, request.args["code_challenge"]
        return redirect(f"{self.redirect_uri}?{urlencode(result_parameters | {'state': request.args['state']})}")

    def _issue_token(self) -> ResponseReturnValue:
        parameters, secret = request.values.to_dict(), self.settings.client_secret.get_secret_value()
        user, challenge = self._codes.pop(parameters.get("code", ""), ("", ""))
        # Computed independently of the connector, which is the code under test.
        computed_challenge = base64.urlsafe_b64encode(
            hashlib.sha256(parameters.get("code_verifier", "").encode()).digest()
        ).decode()
        expected = self._get_client_parameters() | {"grant_type": "authorization_code", "client_secret": secret}
        if not (computed_challenge == f"{challenge}=" and expected.items() <= parameters.items()):
            return {"error": "invalid_grant"}, 400
        return {
            "access_token": self._site.get_token(user),
            "token_type": "bearer",
            "expires_in": self.token_lifetime_seconds,
        }

    def _get_client_parameters(self) -> dict[str, str]:
        return {"client_id": self.settings.client_id, "redirect_uri": self.redirect_uri}
