"""Ask for the Jira and Confluence connection settings until authentication succeeds."""

from functools import partial

import requests
from pydantic import SecretStr

from bot.setup.terminal import (
    ask_for_secret,
    ask_until_valid,
    ask_yes_no,
    print_error,
    print_heading,
    print_wrapped,
    require_nonempty,
)
from bot.setup.urls import build_gateway_url, get_site_url, is_cloud_host, is_unencrypted, normalize_url
from config.errors import InputError
from config.site import JiraSettings, SiteSettings
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteError
from connectors.atlassian.jira import connect_jira

TOKEN_PAGE_URL = "https://id.atlassian.com/manage-profile/security/api-tokens"
LOOKUP_TIMEOUT_SECONDS = 10


def ask_for_jira() -> JiraSettings:
    print_heading("Jira")
    print_wrapped("Use an account made for the bot: its comments appear under that account's name.")
    url = user = ""
    while True:
        page_url = ask_until_valid("Address of any Jira page", parse_secure_url, url)
        is_cloud = is_cloud_host(page_url) or ask_yes_no("Is this Jira Cloud? No means Data Center", default=False)
        url = get_site_url(page_url, is_cloud=is_cloud)
        if is_cloud:
            user = ask_until_valid("E-mail address of the bot's account", require_nonempty, user)
            print_wrapped(f"That account makes its API token at {TOKEN_PAGE_URL}")
            token = SecretStr(ask_for_secret("API token"))
            is_scoped = ask_yes_no("Was the token made with scopes, or for a service account?", default=False)
            api_url = _ask_for_gateway(url) if is_scoped else ""
            settings = JiraSettings(url=url, api_url=api_url, user=user, token=token, edition="cloud")
        else:
            print_wrapped("That account makes its token under Profile > Personal Access Tokens.")
            settings = JiraSettings(
                url=url, token=SecretStr(ask_for_secret("Personal access token")), edition="datacenter"
            )
        try:
            account = connect_jira(settings).get_current_user()
        except SiteError as error:
            print_error(error)
        else:
            print_wrapped(f"Signed in to {url} as {account.display_name}.")
            return settings


def ask_for_confluence(jira: JiraSettings) -> SiteSettings | None:
    """Return the Confluence settings, or None. On Cloud, try the `jira` credentials first, which usually work."""
    print_heading("Confluence")
    if not ask_yes_no("Are your specifications in Confluence?", default=True):
        print_wrapped(
            "The bot will review stories and follow their tests. Change alerts for pages and the macro stay off."
        )
        return None
    settings = _derive_confluence_settings(jira) if jira.is_cloud else _ask_for_confluence_credentials(jira, "")
    while True:
        try:
            account = connect_confluence(settings).get_current_user()
        except SiteError as error:
            print_error(error)
        else:
            print_wrapped(f"Signed in to {settings.url} as {account.display_name}.")
            return settings
        if not ask_yes_no("Try another address or token? No goes on without Confluence", default=True):
            return None
        settings = _ask_for_confluence_credentials(jira, settings.url)


def parse_secure_url(answer: str) -> str:
    url = normalize_url(require_nonempty(answer))
    if is_unencrypted(url) and not ask_yes_no("With http, tokens and text travel unencrypted. Go on?", default=False):
        raise InputError("Give the address that starts with https://.")
    return url


def _derive_confluence_settings(jira: JiraSettings) -> SiteSettings:
    api_url = jira.api_url and build_gateway_url(jira.api_url, "confluence")
    return SiteSettings(url=f"{jira.url}/wiki", api_url=api_url, user=jira.user, token=jira.token, edition="cloud")


def _ask_for_confluence_credentials(jira: JiraSettings, default_url: str) -> SiteSettings:
    page_url = ask_until_valid("Address of any Confluence page", parse_secure_url, default_url)
    url = get_site_url(page_url, is_cloud=jira.is_cloud or is_cloud_host(page_url))
    if not (jira.is_cloud or is_cloud_host(url)):
        token = ask_for_secret("Personal access token for Confluence")
        return SiteSettings(url=url, token=SecretStr(token), edition="datacenter")
    user = ask_until_valid("E-mail address of the bot's account", require_nonempty, jira.user)
    token = ask_for_secret("API token for Confluence")
    is_scoped = ask_yes_no("Was the token made with scopes, or for a service account?", default=bool(jira.api_url))
    api_url = build_gateway_url(_ask_for_gateway(url), "confluence") if is_scoped else ""
    return SiteSettings(url=f"{url}/wiki", api_url=api_url, user=user, token=SecretStr(token), edition="cloud")


def _ask_for_gateway(site_url: str) -> str:
    tenant_info_url = f"{site_url}/_edge/tenant_info"
    try:
        return build_gateway_url(
            requests.get(tenant_info_url, timeout=LOOKUP_TIMEOUT_SECONDS, allow_redirects=False).json()["cloudId"],
            "jira",
        )
    except (requests.RequestException, LookupError, TypeError, InputError):
        print_wrapped(
            f"Such a token works only through Atlassian's gateway, which needs the cloudId shown at {tenant_info_url}"
        )
        return ask_until_valid("Cloud id, or the gateway's address", partial(build_gateway_url, product="jira"))
