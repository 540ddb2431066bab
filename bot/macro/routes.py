"""Registers the macro's routes for the configured Confluence edition."""

from flask import Blueprint

from bot.core.services import Services
from bot.macro.api import create_api_blueprint
from bot.macro.cloud import ForgeAuthenticator
from bot.macro.datacenter import OAuthAuthenticator
from config.errors import InputError


def create_macro_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("macro", __name__, url_prefix="/macro")
    site, macro = services.settings.confluence, services.settings.macro
    if site and site.is_cloud and macro.forge:
        blueprint.register_blueprint(
            create_api_blueprint(services, ForgeAuthenticator(services, site, macro.forge).authenticate)
        )
    elif site and not site.is_cloud and macro.oauth:
        authenticator = OAuthAuthenticator(services, site, macro.oauth)
        blueprint.register_blueprint(create_api_blueprint(services, authenticator.authenticate))
        blueprint.register_blueprint(authenticator.create_blueprint())
    elif macro.forge or macro.oauth:
        raise InputError(
            "The macro needs a Confluence site, with macro.forge for Cloud or macro.oauth for Data Center."
        )
    return blueprint
