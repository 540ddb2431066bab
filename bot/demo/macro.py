"""Installs the macro on the fake server's pages. Its requests are authenticated as on a real site."""

import re

from werkzeug.middleware.dispatcher import DispatcherMiddleware

from bot.demo.site import DEFAULT_USER, FakeAtlassianServer, forge, oauth
from bot.macro.installation import render_user_macro
from config.macro import MacroSettings

FULL_WIDTH_ATTRIBUTES = 'width="100%" frameborder="0"'


def get_identity_provider(site: FakeAtlassianServer) -> forge.FakeForge | oauth.FakeOAuthProvider:
    """Return the edition's fake identity provider. The first call mounts it on `site`, which must be running."""
    if "macro" not in site.app.extensions:
        new_provider, path = (
            (forge.FakeForge(site), forge.URL_PREFIX)
            if site.cloud
            else (oauth.FakeOAuthProvider(site), oauth.URL_PREFIX)
        )
        site.app.wsgi_app = DispatcherMiddleware(site.app.wsgi_app, {path: new_provider.app})  # type: ignore[method-assign]
        site.app.extensions["macro"] = new_provider
    provider: forge.FakeForge | oauth.FakeOAuthProvider = site.app.extensions["macro"]
    return provider


def get_macro_settings(site: FakeAtlassianServer) -> MacroSettings:
    provider = get_identity_provider(site)
    if isinstance(provider, forge.FakeForge):
        return MacroSettings(forge=provider.settings)
    return MacroSettings(oauth=provider.settings)


def install_macro(site: FakeAtlassianServer, bot_url: str) -> None:
    provider = get_identity_provider(site)
    if isinstance(provider, forge.FakeForge):
        provider.bot_url = bot_url
        iframe_url = f"{forge.URL_PREFIX}/macro/index.html?page=${{content.id}}"
        sandbox = "allow-downloads allow-forms allow-modals allow-same-origin allow-scripts"  # as Forge sets it
        html = (
            f'<iframe title="Ask Storytrace" src="{iframe_url}" sandbox="{sandbox}" {FULL_WIDTH_ATTRIBUTES}></iframe>'
        )
    else:
        provider.redirect_uri = f"{bot_url}/macro/signed-in"
        user_meta_tag = f'<meta name="ajs-remote-user-key" content="{site.get_account_id(DEFAULT_USER)}">'
        html = user_meta_tag + re.sub(r"(?m)^##.*", "", render_user_macro(bot_url))
    site.macro_html = lambda page_id: f"<p>{html.replace('${content.id}', page_id)}</p>"
