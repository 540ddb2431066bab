"""`storytrace macro`: generate the Forge app or the user macro for Confluence."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

FORGE_REGISTRATION_STEPS = """\
  forge register Storytrace
Put the app id that this prints, and the cloudId from https://YOUR-SITE.atlassian.net/_edge/tenant_info,
into the settings, and restart the bot:
  [macro.forge]
  app_id = "ari:cloud:ecosystem::app/..."
  cloud_id = "..."
Then:
"""
FORGE_STEPS = """\
The Forge app is in {directory}. In that directory, with Node.js and the Forge CLI:
  npm install
  npm run build
{register}\
  forge deploy --environment production
  forge install --environment production --product confluence"""
USER_MACRO_STEPS = """\
The user macro is in {path}. As a system administrator of Confluence:
1. Under Application links, create an incoming link for an external application,
   with the permission Read and the redirect URL {url}/macro/signed-in
2. Put its credentials into the settings, and restart the bot:
     [macro.oauth]
     client_id = "..."
     client_secret = "..."
3. Under User Macros, create a macro named storytrace with no body, and paste the file as its template."""


class EditionOption(StrEnum):
    CLOUD = "cloud"
    DATACENTER = "datacenter"


@app.command()
def macro(
    directory: Annotated[Path, typer.Argument(help="Where to write it.")],
    url: Annotated[str, typer.Option(help="The bot's https address. Default: public_url in the settings.")] = "",
    edition: Annotated[
        EditionOption | None, typer.Option(help="Default: that of the Confluence in the settings, or else cloud.")
    ] = None,
) -> None:
    """Write the Confluence macro: a Forge app for Cloud, a user macro for Data Center."""
    from bot.macro.installation import UNREGISTERED_APP_ID, validate_base_url, write_forge_app, write_user_macro
    from config.settings import load_settings

    settings = load_settings()
    url = validate_base_url(url or settings.public_url)
    site, forge = settings.confluence, settings.macro.forge
    if edition == EditionOption.DATACENTER or (edition is None and site and not site.is_cloud):
        print(USER_MACRO_STEPS.format(path=write_user_macro(directory, url), url=url))
    else:
        app_id = write_forge_app(directory, url, forge.app_id if forge else None)
        print(
            FORGE_STEPS.format(
                directory=directory, register=FORGE_REGISTRATION_STEPS if app_id == UNREGISTERED_APP_ID else ""
            )
        )
