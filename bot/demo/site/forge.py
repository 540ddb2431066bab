"""A fake Forge platform: signs invocation tokens, serves its JWKS, hosts the macro and proxies its requests."""

import secrets
import time
from pathlib import Path

import jwt
import requests
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Flask, Response, abort, request, send_file, send_from_directory

from bot.demo.site.base import CLOUD_ID, DEFAULT_USER
from bot.demo.site.content import Json
from bot.demo.site.server import FakeAtlassianServer
from bot.macro.installation import FORGE_APP_DIRECTORY, FRONTEND_DIRECTORY
from config.macro import ForgeSettings

APP_ID = "ari:cloud:ecosystem::app/5707717a-ce00-4000-8000-00000000de70"
URL_PREFIX = "/forge"
INVOCATION_TIMEOUT_SECONDS = 25  # Forge's response timeout and token lifetime

_HOSTED_FILES = {
    "host.js": FORGE_APP_DIRECTORY / "host.js",
    "bridge.js": Path(__file__).with_name("static") / "forge-bridge.js",
}


class FakeForge:
    def __init__(self, site: FakeAtlassianServer) -> None:
        self.bot_url = ""
        self.key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self.key_id = secrets.token_hex(8)
        self.settings = ForgeSettings(
            app_id=APP_ID, cloud_id=CLOUD_ID, keys_url=f"{site.url}{URL_PREFIX}/jwks.json", gateway_url=site.url
        )
        self._site = site
        self.app = Flask(__name__, static_folder=None)
        self.app.config["TRUSTED_HOSTS"] = site.app.config["TRUSTED_HOSTS"]
        self.app.add_url_rule("/jwks.json", view_func=self._get_keys)
        self.app.add_url_rule("/macro/<name>", view_func=_send_hosted_file)
        self.app.add_url_rule("/invoke/<page_id>", view_func=self._invoke_remote, methods=["POST"])

    def build_claims(self, user: str | None = None, page_id: str = "") -> Json:
        """Return the claims of a macro invocation by `user`, or of an event if `user` is None."""
        now, site = int(time.time()), self._site
        claims = {
            "iss": "forge/invocation-token",
            "aud": APP_ID,
            "iat": now,
            "nbf": now,
            "exp": now + INVOCATION_TIMEOUT_SECONDS,
        }
        claims["app"] = {"id": APP_ID, "apiBaseUrl": site.get_gateway_url("confluence")}
        if user:
            extension = {"type": "macro", "content": {"id": page_id}}
            claims["principal"] = site.get_account_id(user)
            claims["context"] = {"cloudId": CLOUD_ID, "siteUrl": site.url, "extension": extension}
        return claims

    def sign_claims(self, claims: Json) -> str:
        return jwt.encode(claims, self.key, "RS256", {"kid": self.key_id})

    def build_headers(self, user: str, page_id: str) -> dict[str, str]:
        token = self.sign_claims(self.build_claims(user, page_id))
        return {"Authorization": f"Bearer {token}", "X-Forge-OAuth-User": self._site.get_token(user)}

    def _get_keys(self) -> Json:
        public_jwk = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return {"keys": [public_jwk | {"kid": self.key_id, "use": "sig", "alg": "RS256"}]}

    def _invoke_remote(self, page_id: str) -> Json:
        invocation = request.get_json()  # requiring JSON blocks cross-origin requests
        if not str(invocation.get("path")).startswith("/macro/"):
            abort(400)
        try:
            response = requests.request(
                invocation["method"],
                self.bot_url + invocation["path"],
                json=invocation.get("body"),
                headers=self.build_headers(DEFAULT_USER, page_id),
                timeout=INVOCATION_TIMEOUT_SECONDS,
                allow_redirects=False,
            )
            return {"status": response.status_code, "headers": {}, "body": response.json()}
        except requests.RequestException:
            abort(502)


def _send_hosted_file(name: str) -> Response:
    response = (
        send_file(_HOSTED_FILES[name]) if name in _HOSTED_FILES else send_from_directory(FRONTEND_DIRECTORY, name)
    )
    response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'self'"
    return response
