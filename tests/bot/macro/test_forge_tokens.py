"""Forge token validation for the macro API and for events."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.demo.macro import get_identity_provider, get_macro_settings
from config.macro import MacroSettings
from tests.bot.macro.macro_client import MacroClient, extract_text, start_with_macro


def build_invalid_tokens(forge, claims):
    key_id, now = {"kid": forge.key_id}, int(time.time())
    return {
        "empty": "",
        "no JWT": "not.a.token",
        "another key": jwt.encode(claims, rsa.generate_private_key(65537, 2048), "RS256", key_id),
        "unknown key": jwt.encode(claims, forge.key, "RS256", {"kid": "other"}),
        "unsigned": jwt.encode(claims, None, "none", key_id),
        "shared secret": jwt.encode(claims, "s" * 32, "HS256", key_id),
        "issuer": forge.sign_claims(claims | {"iss": "someone"}),
        "audience": forge.sign_claims(claims | {"aud": "ari:cloud:ecosystem::app/other"}),
        "expired": forge.sign_claims(claims | {"exp": now - 60}),
        "not yet valid": forge.sign_claims(claims | {"nbf": now + 600}),
        "no expiry": forge.sign_claims({name: value for name, value in claims.items() if name != "exp"}),
        "another site": forge.sign_claims(claims | {"app": {"apiBaseUrl": f"{forge.settings.api_url}0"}}),
    }


@pytest.fixture
def page(cloud_bot, add_loans_page):
    page_id = add_loans_page(cloud_bot)
    start_with_macro(cloud_bot)
    return page_id


@pytest.fixture
def forge(cloud_site):
    return get_identity_provider(cloud_site)


def request_chapters(bot, token, user_token=None, **options):
    headers = {"Authorization": f"Bearer {token}", "X-Forge-OAuth-User": user_token or bot.site.get_token("ann")}
    return bot.client.get("/macro/api/chapters", headers=headers, **options)


def test_invalid_token_returns_401_without_side_effects(cloud_bot, page, forge):
    cloud_bot.site.requests.clear()
    for fault, token in build_invalid_tokens(forge, forge.build_claims("ann", page)).items():
        event = cloud_bot.client.post(
            "/forge/events", json={"content": {"id": page}}, headers={"Authorization": f"Bearer {token}"}
        )
        for response in (request_chapters(cloud_bot, token), event):
            assert response.status_code == 401 and response.json["error"], fault
    assert cloud_bot.client.get("/macro/api/chapters").status_code == 401
    assert cloud_bot.client.post("/forge/events", json={"content": {"id": page}}).status_code == 401
    assert not cloud_bot.site.requests and not cloud_bot.get_jobs(state="waiting")


def test_authorization_failures_return_403(cloud_bot, page, forge):
    claims = forge.build_claims("ann", page)
    other_site_claims = claims | {"context": claims["context"] | {"siteUrl": "https://other.example"}}
    for response in (
        request_chapters(cloud_bot, forge.sign_claims(forge.build_claims())),
        request_chapters(cloud_bot, forge.sign_claims(other_site_claims)),
        request_chapters(cloud_bot, forge.sign_claims(forge.build_claims("ann", ""))),
        request_chapters(cloud_bot, forge.sign_claims(claims), "revoked"),
        cloud_bot.client.get("/macro/api/chapters", headers={"Authorization": f"Bearer {forge.sign_claims(claims)}"}),
    ):
        assert response.status_code == 403 and response.json["error"]


def test_the_page_comes_from_the_token_and_the_site_from_the_settings(cloud_bot, page, forge):
    claims = forge.build_claims("ann", page)
    claims["app"]["apiBaseUrl"] = f"{cloud_bot.site.url}/elsewhere/{forge.settings.cloud_id}"
    cloud_bot.site.requests.clear()
    response = request_chapters(cloud_bot, forge.sign_claims(claims), query_string={"page": "1"})
    assert ["Loans"] in response.json["chapters"]
    assert [(call.path, call.user) for call in cloud_bot.site.requests] == [("/wiki/api/v2/pages", "ann")]


@pytest.mark.parametrize("keys_path", ["/forge/missing.json", "/"])
def test_unavailable_signing_keys_return_503(cloud_bot, forge, keys_path):
    settings = forge.settings.model_copy(update={"keys_url": cloud_bot.site.url + keys_path})
    cloud_bot.start(macro=MacroSettings(forge=settings))
    assert request_chapters(cloud_bot, forge.sign_claims(forge.build_claims("ann", "1"))).status_code == 503
    assert cloud_bot.client.post("/forge/events", json={}, headers=forge.build_headers("ann", "1")).status_code == 503


@pytest.mark.parametrize("nested", [False, True])
def test_forge_event_reindexes_the_edited_page(cloud_bot, page, forge, nested):
    cloud_bot.site.send_webhooks_to(None)
    cloud_bot.site.edit_page(page, cloud_bot.site.pages[page].storage.replace("21 days", "28 days"))
    event = {"eventType": "avi:confluence:updated:page", "content": {"id": page}}
    headers = {"Authorization": f"Bearer {forge.sign_claims(forge.build_claims())}"}
    response = cloud_bot.client.post("/forge/events", json={"payload": event} if nested else event, headers=headers)
    assert response.status_code == 200
    cloud_bot.run_pending_jobs()
    assert "28 days" in extract_text(MacroClient(cloud_bot, "ann", page).ask("How long may a member keep a book?"))


def test_documented_claims_and_event_are_parsed(cloud_bot, add_loans_page, forge, shared):
    samples = shared / "atlassian" / "samples" / "confluence-events"
    page, text = add_loans_page(cloud_bot), (samples / "forge-token-claims-macro.json").read_text()
    context = json.loads(text)["context"]
    text = text.replace(context["cloudId"], forge.settings.cloud_id).replace(context["siteUrl"], cloud_bot.site.url)
    claims = json.loads(text.replace(context["extension"]["content"]["id"], page))
    settings = get_macro_settings(cloud_bot.site)
    cloud_bot.start(macro=MacroSettings(forge=settings.forge.model_copy(update={"app_id": claims["aud"]})))
    token = forge.sign_claims(claims | {name: forge.build_claims()[name] for name in ("iat", "nbf", "exp")})
    assert ["Loans"] in request_chapters(cloud_bot, token).json["chapters"]

    event = json.loads((samples / "forge-remote-page-updated.json").read_text())
    cloud_bot.client.post("/forge/events", json=event, headers={"Authorization": f"Bearer {token}"})
    assert [job.item for job in cloud_bot.get_jobs(state="waiting")] == [event["payload"]["content"]["id"]]


def test_cloud_has_no_sign_in_and_serves_no_page(cloud_bot, page):
    assert {cloud_bot.client.get(path).status_code for path in ("/macro/", "/macro/sign-in")} == {404}
