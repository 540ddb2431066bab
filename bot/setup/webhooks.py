"""Ask for the bot's public URL, then register the webhooks or print the manual steps."""

from collections.abc import Callable
from functools import partial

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
from bot.setup.urls import normalize_url
from config.errors import InputError
from config.settings import Settings
from config.site import JiraSettings, SiteSettings
from connectors.atlassian import confluence_datacenter
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteError
from connectors.atlassian.escaping import quote_query_literal
from connectors.atlassian.jira import connect_jira
from connectors.atlassian.jira_webhooks import register_jira_webhook

JIRA_STEPS = """\
As a Jira administrator, open {site}/plugins/servlet/webhooks and create a webhook:
  URL:     {url}
  Secret:  {secret}
  JQL:     project in ({projects})
  Events:  Issue created, updated and deleted; Comment created and updated"""
CONFLUENCE_STEPS = """\
As a Confluence administrator, open General Configuration > Webhooks and create a webhook:
  URL:     {url}
  Secret:  {secret}
  Events:  {events}"""
AUTOMATION_STEPS = """\
Confluence Cloud has no signed webhooks. Page edits are found by polling; to hear of them at once, install the macro \
(`storytrace macro`), or add a rule under Space settings > Automation in {spaces}:
  When:    Page edited (and a second rule for Page published)
  Then:    Send web request, POST to {url}
  Header:  X-Storytrace-Secret: {secret}
  Body:    Custom data: {{"page": {{"id": "{{{{page.id}}}}"}}}}"""


def ask_for_public_url(is_cloud: bool, default_url: str) -> str:
    print_heading("Hearing of edits")
    print_wrapped(
        "If Jira can reach this machine, webhooks tell the bot of an edit at once. "
        "If not, the bot asks for changes every few minutes and does the same work."
    )

    def parse_answer(answer: str) -> str:
        if answer.casefold() in ("", "n", "no", "none"):
            return ""
        url = normalize_url(answer)
        if is_cloud and not url.startswith("https://"):
            raise InputError("Atlassian Cloud calls only https addresses; put the bot behind a proxy with TLS.")
        return url

    return ask_until_valid("Address at which Jira can reach the bot, or 'none'", parse_answer, default_url or "none")


def set_up_webhooks(settings: Settings) -> None:
    if not settings.public_url:
        return
    print_heading("Webhooks")
    jira, confluence = settings.require_site(), settings.confluence
    base_url = f"{settings.public_url.rstrip('/')}/webhooks"
    projects = [pairing.project for pairing in settings.pairings]
    if not _offer_registration("Jira", partial(_register_in_jira, jira, f"{base_url}/jira", projects)):
        project_list = ", ".join(map(quote_query_literal, projects))
        print_wrapped(
            JIRA_STEPS.format(
                site=jira.url, url=f"{base_url}/jira", secret=_get_webhook_secret(jira), projects=project_list
            )
        )
    if not (confluence and settings.spaces):
        return
    print_wrapped()
    if confluence.is_cloud:
        spaces = " and ".join(settings.spaces)
        print_wrapped(
            AUTOMATION_STEPS.format(spaces=spaces, url=f"{base_url}/automation", secret=_get_webhook_secret(confluence))
        )
    elif not _offer_registration("Confluence", partial(_register_in_confluence, confluence, f"{base_url}/confluence")):
        events = ", ".join(confluence_datacenter.WEBHOOK_EVENTS)
        print_wrapped(
            CONFLUENCE_STEPS.format(url=f"{base_url}/confluence", secret=_get_webhook_secret(confluence), events=events)
        )


def _offer_registration(product: str, register: Callable[[], None]) -> bool:
    print_wrapped(
        f"With a {product} administrator's token, which is used once and not stored, the webhook can be made now."
    )
    question = f"Register the {product} webhook now? No shows the steps"
    while ask_yes_no(question, default=False):
        try:
            register()
        except SiteError as error:
            print_error(f"{str(error).partition(';')[0].rstrip('.')}. It takes a valid token of an administrator.")
            question = "Try again? No shows the steps"
        else:
            print_wrapped(f"The {product} webhook is registered.")
            return True
    return False


def _register_in_jira(site: JiraSettings, url: str, projects: list[str]) -> None:
    jira = connect_jira(site.model_copy(update=_ask_for_admin_credentials(site)))
    register_jira_webhook(jira, url, _get_webhook_secret(site), projects)


def _register_in_confluence(site: SiteSettings, url: str) -> None:
    confluence = connect_confluence(site.model_copy(update=_ask_for_admin_credentials(site)))
    confluence.register_webhook(url, _get_webhook_secret(site))


def _ask_for_admin_credentials(site: SiteSettings) -> dict[str, object]:
    user = ask_until_valid("Administrator's e-mail address", require_nonempty) if site.is_cloud else ""
    token = ask_for_secret(
        "Administrator's API token, made without scopes" if site.is_cloud else "Administrator's token"
    )
    return {"user": user, "token": SecretStr(token), "api_url": ""}


def _get_webhook_secret(site: SiteSettings) -> str:
    return site.webhook_secret.get_secret_value() if site.webhook_secret else ""
