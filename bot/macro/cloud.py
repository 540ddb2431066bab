"""Macro authentication on Cloud: the Forge token identifies the user and the page."""

from urllib.parse import urlsplit

from flask import request

from bot.core.services import Services
from bot.macro.errors import MacroRequestError
from bot.macro.permissions import MacroUser
from config.macro import ForgeSettings
from config.site import SiteSettings
from connectors.forge.tokens import ForgeTokenVerifier, InvalidTokenError, KeysUnavailableError


class ForgeAuthenticator:
    def __init__(self, services: Services, site: SiteSettings, forge: ForgeSettings) -> None:
        self._services = services
        self._host = urlsplit(site.url).hostname
        self._api_url = forge.api_url
        self._tokens = ForgeTokenVerifier(forge)

    def authenticate(self) -> MacroUser:
        try:
            claims = self._tokens.verify_token(request.headers.get("Authorization", ""))
        except InvalidTokenError:
            raise MacroRequestError(
                401, "The Forge token is wrong or missing. Check macro.forge in the settings."
            ) from None
        except KeysUnavailableError:
            raise MacroRequestError(503, "Forge's signing keys could not be fetched. Try again in a moment.") from None
        account, token = claims.get("principal"), request.headers.get("X-Forge-OAuth-User")
        if not (account and token):
            raise MacroRequestError(403, "Sign in to Confluence and allow this app's access, then ask again.")
        forge_context = claims.get("context") or {}
        # If the settings held another site's cloud id, permissions there would grant access to this site's pages.
        if urlsplit(forge_context.get("siteUrl", "")).hostname != self._host:
            raise MacroRequestError(
                403, "Storytrace reads another site. Check confluence.url and macro.forge.cloud_id."
            )
        content = (forge_context.get("extension") or {}).get("content") or {}
        return MacroUser(
            account, str(content.get("id", "")), self._services.confluence.connect_as_user(token, self._api_url)
        )
