import hashlib
import hmac
import json
from dataclasses import replace

import pytest
import requests
from flask import Flask, request

from bot.demo.site import BOT_USER, FakeAtlassianServer
from bot.demo.site.app import RecordedRequest
from bot.web.server import BackgroundServer
from connectors.atlassian.errors import SiteRefusedError, SiteUnavailableError
from connectors.atlassian.jira import connect_jira
from connectors.message import make_paragraph
from tests.connectors.atlassian.spec_validation import find_violations


def request_status(site, method, path, **arguments):
    site.observers.clear()
    api = "/rest/api/3" if site.cloud else "/jira/rest/api/2"
    headers = {"Authorization": f"Bearer {site.get_token(BOT_USER)}"}
    return site.app.test_client().open(api + path, method=method, headers=headers, **arguments).status_code


def test_removed_cloud_search_returns_410(cloud_site):
    assert request_status(cloud_site, "GET", "/search?jql=project=APP") == 410


def test_invalid_markup_and_oversized_text_are_rejected(site):
    site.add_issue("APP-1", "Pay")
    invalid_body = "wiki" if site.cloud else {"type": "doc", "version": 1, "content": []}
    bodies = [invalid_body, site.convert_body("x" * 32_768), site.convert_body("x" * 32_000)]
    assert [request_status(site, "POST", "/issue/APP-1/comment", json={"body": body}) for body in bodies] == [
        400,
        400,
        201,
    ]


@pytest.mark.parametrize(
    "jql", ["", "text ~ pay", "colour = red", 'updated >= "2026-01-01"', "project = APP OR id = 1"]
)
def test_unsupported_jql_is_rejected(cloud_site, jql):
    cloud_site.add_issue("APP-1", "Pay")
    with pytest.raises(SiteRefusedError):
        list(connect_jira(cloud_site.get_jira_settings()).search_issues(jql))


def test_jira_events_are_signed_and_contain_wiki_markup(site):
    site.add_issue("APP-1", "Pay", "Old")
    received = []
    site.send_webhooks_to(lambda *delivery: received.append(delivery))
    site.edit_issue("APP-1", description="# New", by="kim")

    ((path, body, headers),) = received
    secret = site.get_jira_settings().webhook_secret.get_secret_value().encode()
    assert (path, headers["X-Hub-Signature"]) == (
        "/webhooks/jira",
        f"sha256={hmac.new(secret, body, hashlib.sha256).hexdigest()}",
    )
    event = json.loads(body)
    (change,) = event["changelog"]["items"]
    assert (event["webhookEvent"], change["fromString"], change["toString"]) == ("jira:issue_updated", "Old", "# New")
    assert ("fieldId" in change) == site.cloud


def test_bot_comment_emits_webhook_and_receiver_can_call_server(site):
    site.add_issue("APP-1", "Pay")
    jira, received = connect_jira(site.get_jira_settings()), []
    site.send_webhooks_to(
        lambda path, body, headers: received.append((json.loads(body), len(jira.list_comments("APP-1"))))
    )
    jira.add_comment("APP-1", (make_paragraph("Hello"),))
    event, comments = received[0]
    assert (event["webhookEvent"], event["comment"]["body"], comments) == ("comment_created", "Hello", 1)
    assert (("issue" in event), len(received)) == ((True, 1) if site.cloud else (False, 2))


def test_missed_page_events_can_be_replayed_over_http(site):
    site.send_webhooks_to(None)
    id = site.add_page("DOC", "Rules", "")
    received, app = [], Flask(__name__)
    app.post("/<path:path>")(lambda path: received.append((path, request.json["page"]["id"])) or "")
    receiver = BackgroundServer(app)
    site.send_webhooks_to(receiver.url)
    site.replay_webhooks(site.deliveries)
    site.wait_for_webhooks()
    receiver.stop()
    assert received == [("webhooks/automation", id) if site.cloud else ("webhooks/confluence", int(id))]


def test_random_faults_are_deterministic_per_seed():
    def generate_outcomes():
        with FakeAtlassianServer() as site:
            site.fail_randomly(0.5, seed=3)
            jira = connect_jira(site.get_jira_settings())
            for _ in range(12):
                try:
                    yield jira.get_current_user().display_name
                except SiteUnavailableError:
                    yield "failed"

    first = list(generate_outcomes())
    assert first == list(generate_outcomes())
    assert set(first) == {"Storytrace Bot", "failed"}


def test_stopped_server_releases_port():
    with FakeAtlassianServer() as site:
        assert requests.get(site.url, timeout=5).ok
    with FakeAtlassianServer(port=int(site.url.rpartition(":")[2])) as restarted:
        assert restarted.url == site.url


def test_spec_validation_detects_violations(shared):
    document = {"type": "doc", "version": 1, "content": []}
    valid_request = RecordedRequest(
        "POST", "/rest/api/3/issue/A-1/comment", {}, {"body": document}, BOT_USER, 201, None
    )
    assert find_violations("cloud", valid_request, b'{"id": "1"}') == []
    assert find_violations("cloud", valid_request, b'{"id": 1}')
    for change in (
        {"path": "/rest/api/3/issue/A-1/remark"},
        {"query": {"colour": "red"}},
        {"status": 202},
        {"json": {"body": document, "jsdPublic": "no"}},
        {"json": {"body": document | {"content": [{"type": "text", "text": "bare"}]}}},
    ):
        assert find_violations("cloud", replace(valid_request, **change), b"")
