"""Verifies Forge invocation tokens."""

from json import JSONDecodeError
from typing import Any

import jwt

from config.macro import ForgeSettings

ISSUER = "forge/invocation-token"
CLOCK_SKEW_SECONDS = 10


class InvalidTokenError(Exception):
    pass


class KeysUnavailableError(Exception):
    """Atlassian's signing keys could not be fetched, so the token's validity is unknown."""


class ForgeTokenVerifier:
    def __init__(self, settings: ForgeSettings) -> None:
        self._settings = settings
        self._keys = jwt.PyJWKClient(settings.keys_url, lifespan=3600, timeout=4)

    def verify_token(self, authorization: str) -> dict[str, Any]:
        token = authorization.removeprefix("Bearer ")
        try:
            claims = jwt.decode(
                token,
                self._keys.get_signing_key_from_jwt(token).key,
                algorithms=["RS256"],
                issuer=ISSUER,
                audience=self._settings.app_id,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, JSONDecodeError, ConnectionError) as error:
            raise KeysUnavailableError from error
        except jwt.PyJWTError as error:
            raise InvalidTokenError from error
        # Any other site that installs the app gets valid tokens too.
        if not str(claims.get("app", {}).get("apiBaseUrl")).endswith(f"/{self._settings.cloud_id}"):
            raise InvalidTokenError
        return claims
