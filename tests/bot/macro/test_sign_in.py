"""Signing in through Data Center's OAuth provider."""

import base64
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from bot.demo.macro import get_identity_provider
from bot.macro.datacenter import SIGN_IN_COOKIE
from bot.web.app import create_app
from config.errors import InputError
from config.macro import MacroSettings
from tests.bot.macro.macro_client import MacroClient, follow_oauth_redirect, parse_sign_in_outcome, start_with_macro


@pytest.fixture
def bot(datacenter_bot):
    return start_with_macro(datacenter_bot)


def get_sign_in_error(response):
    assert response.status_code == 400 and list(parse_sign_in_outcome(response)) == ["error"]
    return parse_sign_in_outcome(response)["error"]


def test_bearer_does_not_expose_the_access_token(bot):
    callback_url = follow_oauth_redirect(bot.client)
    response = bot.client.get(callback_url)
    outcome, token = parse_sign_in_outcome(response), bot.site.get_token("alex")
    assert outcome["user"] == bot.site.get_account_id("alex")
    assert token not in response.text and token.encode() not in base64.urlsafe_b64decode(outcome["bearer"])
    assert response.headers["Cache-Control"] == "no-store"
    assert "not started in this browser" in get_sign_in_error(bot.client.get(callback_url))


def test_callback_is_bound_to_the_initiating_browser(bot):
    callback_url, other = follow_oauth_redirect(bot.client), create_app(bot.services).test_client()
    assert "not started in this browser" in get_sign_in_error(other.get(callback_url))
    follow_oauth_redirect(other)
    assert "not started in this browser" in get_sign_in_error(other.get(callback_url))
    # The second browser's state with the first browser's code fails the PKCE verifier check.
    other_callback_url = follow_oauth_redirect(other)
    assert "refused" in get_sign_in_error(
        other.get(re.sub(r"code=\w+", re.search(r"code=\w+", callback_url)[0], other_callback_url))
    )


def test_declined_authorization_returns_an_error_message(bot):
    get_identity_provider(bot.site).consenting_user = None
    assert "not allowed" in get_sign_in_error(bot.client.get(follow_oauth_redirect(bot.client)))


def test_expired_or_invalid_bearer_is_rejected(bot):
    get_identity_provider(bot.site).token_lifetime_seconds = 0
    expired = MacroClient(bot, "ann", "1").bearer
    bot.client.get("/macro/sign-in")
    cookie = bot.client.get_cookie(SIGN_IN_COOKIE, path="/macro/signed-in").value
    for bearer in ("", "ünknown", expired, expired[:-8], cookie, bot.site.get_token("ann")):
        response = bot.client.get("/macro/api/chapters?page=1", headers={"Authorization": f"Bearer {bearer}"})
        assert response.status_code == 401 and response.json["error"]


def test_redirect_uri_uses_public_url(datacenter_bot):
    response = start_with_macro(datacenter_bot, public_url="https://tools.example/bot/").client.get("/macro/sign-in")
    assert parse_qs(urlsplit(response.location).query)["redirect_uri"] == ["https://tools.example/bot/macro/signed-in"]
    cookie = response.headers["Set-Cookie"]
    assert all(part in cookie for part in ("Secure", "HttpOnly", "SameSite=Lax", "Path=/bot/macro/signed-in"))


def test_only_confluence_may_frame_the_front_end(bot):
    with bot.client.get("/macro/?page=1") as response:
        policy = response.headers["Content-Security-Policy"]
    assert policy.endswith(f"frame-ancestors {bot.site.url}") and "unsafe" not in policy
    assert bot.client.get("/macro/storytrace.vm").status_code == 404


def test_settings_for_the_other_edition_are_rejected(cloud_bot, datacenter_site):
    with pytest.raises(InputError, match=r"macro\.forge for Cloud"):
        cloud_bot.start(macro=MacroSettings(oauth=get_identity_provider(datacenter_site).settings))
