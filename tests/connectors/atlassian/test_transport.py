import logging
from contextlib import ExitStack

import pytest
from flask import Flask, redirect, request

from bot.web.server import BackgroundServer
from config.site import JiraSettings
from connectors.atlassian import transport
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteError, SiteRefusedError, SiteUnavailableError
from connectors.atlassian.jira import connect_jira
from connectors.atlassian.records import Attachment
from connectors.message import make_paragraph

ATTACHMENT = Attachment("1", "a.pdf", "1", 4, "", "file")
MESSAGE = (make_paragraph("Private words"),)


@pytest.fixture
def jira(site):
    site.add_issue("APP-1", "Pay", "Private words")
    return connect_jira(site.get_jira_settings())


@pytest.fixture
def serve():
    """Yield a function that starts a server with `view` on every path and returns its settings."""
    with ExitStack() as stack:

        def start(view):
            app = Flask(__name__)
            app.add_url_rule("/<path:path>", view_func=view)
            server = BackgroundServer(app)
            stack.callback(server.stop)
            return JiraSettings(url=server.url, token="the-token")

        yield start


@pytest.mark.parametrize("kind", ["500", "html page", "no response"])
def test_server_failure_raises_instead_of_returning_empty_result(site, jira, kind):
    page = site.add_page("DOC", "Rules", "")
    confluence = connect_confluence(site.get_confluence_settings())
    calls = [
        lambda: jira.get_issue("APP-1"),
        lambda: list(jira.list_issue_ids("APP")),
        lambda: jira.add_label("APP-1", "stale"),
        lambda: jira.delete_comment("APP-1", "1"),
        lambda: jira.download_attachment(Attachment("1", "a", "1", 1, "", "secure/attachment/1/a")),
        lambda: confluence.get_page(page),
        lambda: confluence.get_ancestry(page),
        lambda: confluence.filter_readable([page]),
    ]
    site.observers.clear()
    for call in calls:
        site.fail_next(kind)
        with pytest.raises(SiteUnavailableError):
            call()


def test_unresponsive_server_times_out(site):
    site.fail_next("no response", seconds=60)
    with pytest.raises(SiteUnavailableError, match="in time"):
        connect_jira(site.get_jira_settings(timeout_seconds=0.05)).get_current_user()


def test_read_is_retried_only_for_short_retry_after(site, jira):
    site.fail_next(429, 2)
    assert jira.get_current_user().display_name == "Storytrace Bot"
    site.fail_next(429, seconds=90)
    with pytest.raises(SiteUnavailableError) as error_info:
        jira.get_current_user()
    assert error_info.value.retry_after == 90


@pytest.mark.parametrize(("kind", "written"), [("429", 0), ("500", 0), ("no response", 0), ("lost reply", 1)])
def test_write_is_never_retried(site, jira, kind, written):
    site.fail_next(kind)
    with pytest.raises(SiteUnavailableError):
        jira.add_comment("APP-1", MESSAGE)
    assert (len(site.requests), len(site.list_comments("APP-1"))) == (1, written)


@pytest.mark.parametrize("token", ["wrong-secret", "wrong\nsecret", "wrong-secret-€"])
def test_invalid_token_is_rejected_and_omitted_from_error(site, token):
    with pytest.raises(SiteRefusedError, match="token") as error_info:
        connect_jira(site.get_jira_settings(token=token)).get_current_user()
    assert "secret" not in str(error_info.value)


def test_content_and_token_are_not_logged(site, jira, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "atlassian.rest_client")
    jira.add_comment("APP-1", MESSAGE)
    jira.get_issue("APP-1")
    assert "Private" not in caplog.text
    assert site.get_token("storytrace") not in caplog.text


def test_anonymous_response_raises_401(serve):
    settings = serve(lambda path: ({"issues": [], "total": 0}, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}))
    with pytest.raises(SiteRefusedError) as error_info:
        list(connect_jira(settings).list_issue_ids("APP"))
    assert error_info.value.status == 401


def test_proxy_404_is_not_treated_as_missing_page(serve):
    with pytest.raises(SiteRefusedError, match="context path"):
        connect_confluence(serve(lambda path: ("<h1>Not found</h1>", 404))).get_page("1")


def test_pagination_cycle_raises(serve):
    page = {"results": [{"id": 1, "key": "A", "name": "A"}], "_links": {"next": "/x?start=1"}}
    page |= {"issues": [{"id": "1"}], "startAt": 0, "total": 9, "nextPageToken": "same"}
    settings = serve(lambda path: page)
    with pytest.raises(SiteUnavailableError):
        connect_confluence(settings).list_spaces()
    for edition in ("cloud", "datacenter"):
        with pytest.raises(SiteUnavailableError):
            list(connect_jira(settings.model_copy(update={"edition": edition})).list_issue_ids("APP"))


@pytest.mark.parametrize(
    "answer", [{"operation": "read"}, {"operation": "read", "restrictions": {"user": {"results": []}}}]
)
def test_incomplete_restriction_response_raises(serve, answer):
    settings = serve(lambda path: answer if "restriction" in path else {"id": "1", "ancestors": []})
    with pytest.raises(SiteUnavailableError):
        connect_confluence(settings).get_ancestry("1")


def test_missing_item_raises_for_anonymous_account(serve):
    responses = {"rest/api/user/current": {"type": "anonymous"}, "rest/api/space": {"results": []}}
    confluence = connect_confluence(serve(lambda path: responses.get(path, ({}, 404))))
    for call in (lambda: confluence.get_page("1"), lambda: confluence.find_space_by_key("DOC")):
        with pytest.raises(SiteRefusedError, match="could not be confirmed: the account is anonymous"):
            call()


def test_permissions_are_checked_per_page_if_ids_filter_is_ignored(serve):
    def view(path):
        if path.endswith("user/current"):
            return {"userKey": "kim"}
        if path.endswith("content"):
            return {"results": [{"id": "7"}]}
        return {"type": "page", "status": "current"} if path.endswith("/1") else ({}, 404)

    assert connect_confluence(serve(view)).filter_readable(["1", "2"]) == {"1"}


def test_download_sends_no_credentials_to_other_origin(serve):
    store = serve(lambda path: (request.headers.get("Authorization", "none"), {"Content-Type": "application/pdf"}))
    assert connect_jira(serve(lambda path: redirect(f"{store.url}/x"))).download_attachment(ATTACHMENT) == b"none"


def test_download_rejects_redirect_from_other_origin(serve):
    requested_paths = []
    third_party = serve(lambda path: requested_paths.append(path) or "data")
    store = serve(lambda path: redirect(f"{third_party.url}/x"))
    with pytest.raises(SiteRefusedError, match="redirected"):
        connect_jira(serve(lambda path: redirect(f"{store.url}/x"))).download_attachment(ATTACHMENT)
    assert requested_paths == []


def test_a_download_has_a_size_limit(serve, monkeypatch):
    monkeypatch.setattr(transport, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(SiteError, match="is over"):
        connect_jira(serve(lambda path: (b"x" * 101, {"Content-Type": "application/pdf"}))).download_attachment(
            ATTACHMENT
        )
