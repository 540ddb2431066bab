"""The client for Confluence Data Center's OAuth 2.0 provider: authorization code flow with PKCE."""

import base64
import hashlib
from dataclasses import dataclass, field
from urllib.parse import urlencode

import requests

from config.macro import OAuthSettings
from config.site import SiteSettings
from connectors.atlassian.errors import SiteRefusedError, SiteUnavailableError

PROVIDER_PATH = "rest/oauth2/latest"


@dataclass(frozen=True, slots=True)
class OAuthGrant:
    token: str = field(repr=False)
    lifetime_seconds: int


def compute_code_challenge(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


class OAuthClient:
    def __init__(self, site: SiteSettings, settings: OAuthSettings) -> None:
        self._site = site
        self._settings = settings

    def build_authorization_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        query = {
            "client_id": self._settings.client_id,
            "redirect_uri": redirect_uri,
            "response_type": "code",
            "scope": "READ",
            "state": state,
            "code_challenge": compute_code_challenge(verifier),
            "code_challenge_method": "S256",
        }
        return f"{self._site.url.rstrip('/')}/{PROVIDER_PATH}/authorize?{urlencode(query)}"

    def exchange_code(self, code: str, redirect_uri: str, verifier: str) -> OAuthGrant:
        """Exchange `code` for an access token. The refresh token is discarded, so the bot keeps no lasting access."""
        form = {
            "grant_type": "authorization_code",
            "client_id": self._settings.client_id,
            "client_secret": self._settings.client_secret.get_secret_value(),
            "code": code,
            "redirect_uri": redirect_uri,
            "code_verifier": verifier,
        }
        url = f"{(self._site.api_url or self._site.url).rstrip('/')}/{PROVIDER_PATH}/token"
        try:
            response = requests.post(url, data=form, timeout=self._site.timeout_seconds, allow_redirects=False)
            if response.status_code in (400, 401, 403):
                raise SiteRefusedError(
                    "Confluence refused the sign-in. Try again; if it keeps happening, an administrator should "
                    "compare macro.oauth with the application link.",
                    response.status_code,
                )
            payload = response.json()
            return OAuthGrant(str(payload["access_token"]), int(payload["expires_in"]))
        except (requests.RequestException, ValueError, KeyError, TypeError):
            raise SiteUnavailableError("Confluence did not finish the sign-in. Try again in a moment.") from None
