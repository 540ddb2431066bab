"""An unparsable item does not fail the request or the listing that contains it."""

import json

import pytest
from pydantic import TypeAdapter

from bot.demo.site import BOT_USER
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.decoding import decode_json
from connectors.atlassian.jira import connect_jira
from connectors.atlassian.jira_parsing import CustomFields, read_issue
from connectors.atlassian.records import Issue
from connectors.markup.body import read_body, read_unquoted_lines
from tests.nested_content import build_nested_adf, build_nested_storage


@pytest.mark.parametrize("depth", [80, 200, 2000])
def test_a_deeply_nested_issue_is_listed_with_its_metadata(cloud_site, depth):
    cloud_site.send_webhooks_to(None)
    cloud_site.add_issue("APP-1", "Deep", build_nested_adf(depth), labels=["web"], visible_to=[BOT_USER])
    cloud_site.edit_issue("APP-1", description=build_nested_adf(depth, 'Private "]} text'))
    cloud_site.attach_to_issue("APP-1", "a.txt", b"a")
    cloud_site.add_issue("APP-2", "Plain", "Text.")
    jira = connect_jira(cloud_site.get_jira_settings())

    deep, plain = jira.list_issues("APP")

    assert (plain.read_error, plain.ticket.description.text) == ("", "Text.")
    assert "description" in deep.read_error and "nested" in deep.read_error and "Private" not in deep.read_error
    assert (deep.ticket.text, deep.labels, deep.secured, len(deep.attachments)) == ("Deep", ("web",), True, 1)
    assert TypeAdapter(Issue).validate_json(TypeAdapter(Issue).dump_json(deep)) == deep == jira.get_issue("APP-1")


@pytest.mark.parametrize("depth", [80, 2000])
def test_deeply_nested_jira_text_does_not_fail_listing(site, depth):
    site.add_issue("APP-1", "Deep", build_nested_adf(depth))
    site.add_comment("APP-1", build_nested_adf(depth))
    site.add_comment("APP-1", "Plain")
    jira = connect_jira(site.get_jira_settings())
    (issue,), (deep, plain) = jira.list_issues("APP"), jira.list_comments("APP-1")
    assert bool(issue.read_error) != bool(issue.ticket.description.text)
    assert bool(read_unquoted_lines(deep.body)) != bool(issue.read_error)
    assert read_body(plain.body).text == "Plain"


@pytest.mark.parametrize("depth", [80, 2000])
def test_a_deeply_nested_page_is_returned_empty(site, depth):
    page_id = site.add_page("DOC", "Deep", build_nested_storage(depth))
    site.comment_on_page(page_id, build_nested_storage(depth))
    site.comment_on_page(page_id, "Plain")
    confluence = connect_confluence(site.get_confluence_settings())
    page = confluence.get_page(page_id)
    assert (page.document.title, page.document.sections, page.space_id) == ("Deep", (), site.spaces["DOC"].id)
    assert "nested" in page.read_error
    assert [comment.body for comment in confluence.list_comments(page_id)] == ["", "<p>Plain</p>"]


@pytest.mark.parametrize("field", [{"issuelinks": [{"type": "Private"}]}, {"steps": {"steps": ["Private"]}}])
def test_a_malformed_field_is_reported_without_its_text(field):
    raw = {"id": "1", "key": "APP-1", "fields": {"description": "Text.", "labels": ["web"], **field}}
    issue = read_issue(raw, CustomFields((), ("steps",), (), ()), "", cloud=False)
    assert (issue.ticket.text, issue.labels) == ("", ("web",))
    assert issue.read_error and "Private" not in issue.read_error


def test_lone_surrogates_and_nul_are_replaced(site):
    site.add_issue("APP-1", "a\ud83db\0c🚲", "a\udc00b &#55357; &#0;")
    page_id = site.add_page("DOC", "a\ud83db\0c🚲", "<p>a\udc00b &#55357; &#0;</p>")
    ticket = connect_jira(site.get_jira_settings()).get_issue("APP-1").ticket
    page = connect_confluence(site.get_confluence_settings()).get_page(page_id)
    assert ticket.title == page.title == "a\ufffdb\ufffdc🚲"
    for text in (ticket.description.text, page.document.text):
        assert text.startswith("a\ufffdb") and b"\0" not in text.encode()


def test_escaped_backslash_does_not_start_unicode_escape():
    assert decode_json(json.dumps(["\\ud83d \\u0000", "\\\ud83d"]).encode()) == ["\\ud83d \\u0000", "\\\ufffd"]
