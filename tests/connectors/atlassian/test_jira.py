import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from pydantic import TypeAdapter

from bot.demo.site import BOT_USER
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.jira import connect_jira
from connectors.atlassian.jira_parsing import CustomFields, read_comment, read_issue
from connectors.atlassian.jira_webhooks import register_jira_webhook
from connectors.atlassian.records import Comment, Issue
from connectors.document import Reference
from connectors.message import make_paragraph
from connectors.records import Step, TicketLink

MESSAGE = (make_paragraph("Hello [there] *now*"),)


@pytest.fixture
def jira(site):
    site.add_issue("APP-1", "Pay by card", "Cards are *charged* at once.")
    return connect_jira(site.get_jira_settings())


def test_all_issue_fields_are_parsed(site, jira):
    site.add_issue("APP-2", "Payments", type="Epic")
    site.add_issue("APP-3", "Bank link", status="Done", links=[("blocks", "APP-1")])
    site.edit_issue("APP-1", parent="APP-2", points=5, labels=["web"], assignee="kim", links=[("tests", "APP-2")])

    issue = jira.get_issue("APP-1")

    ticket = issue.ticket
    assert (ticket.title, ticket.description.text) == ("Pay by card", "Cards are charged at once.")
    assert (ticket.type, ticket.project, ticket.epic, ticket.points, ticket.done) == ("Story", "APP", "APP-2", 5, False)
    assert ticket.links == (TicketLink("tests", "APP-2"), TicketLink("is blocked by", "APP-3", done=True))
    assert ticket.url == f"{site.url}{site.jira_path}/browse/APP-1"
    assert (issue.reporter, issue.assignee) == (site.get_account_id("alex"), site.get_account_id("kim"))
    assert (issue.labels, issue.secured, issue.service_desk, issue.steps) == (("web",), False, False, None)
    assert set(issue.fields) == {"title", "description"}
    assert jira.get_issue(issue.id) == issue
    assert TypeAdapter(Issue).validate_json(TypeAdapter(Issue).dump_json(issue)) == issue


def test_a_subtasks_parent_is_not_its_epic(site, jira):
    site.add_issue("APP-2", "Form", type="Sub-task", parent="APP-1")
    ticket = jira.get_issue("APP-2").ticket
    assert (ticket.subtask, ticket.epic) == (True, "")


def test_deleted_and_hidden_issues_return_none(site, jira):
    site.add_issue("APP-2", "Hidden", visible_to=["alex"])
    site.add_issue("APP-3", "Secured", visible_to=["alex", BOT_USER])
    id = site.issues["APP-1"].id
    site.delete_issue("APP-1")
    assert [jira.get_issue(key) for key in ("APP-1", id, "APP-2", "..", "", "APP-3?x", "APP-3#x")] == [None] * 7
    assert [(issue.ticket.key, issue.secured) for issue in jira.list_issues("APP")] == [("APP-3", True)]


def test_a_moved_issue_keeps_its_id(site, jira):
    id = jira.get_issue("APP-1").id
    site.move_issue("APP-1", "WEB-9")
    assert (jira.get_issue(id).ticket.key, jira.get_issue("APP-1").ticket.project) == ("WEB-9", "WEB")


@pytest.mark.parametrize("field", ["acceptance criteria", "customfield_10101"])
def test_criteria_in_a_custom_field_are_read_and_written(site, field):
    site.add_issue("APP-1", "Pay", "One line.", criteria="||Card||Result||\n|expired|refused|")
    jira = connect_jira(site.get_jira_settings(criteria_field=field))

    assert [row.labelled_text for row in jira.get_issue("APP-1").ticket.criteria_field.blocks] == [
        "Card: expired; Result: refused"
    ]

    jira.set_fields("APP-1", {"title": "Pay now", "criteria": site.convert_body("* Paid")})
    assert jira.get_issue("APP-1").ticket.text == "Pay now\nOne line.\n- Paid"


def test_unknown_criteria_field_error_includes_field_name(site, jira):
    with pytest.raises(SiteRefusedError, match="no field 'Criterea'"):
        connect_jira(site.get_jira_settings(criteria_field="Criterea")).get_issue("APP-1")


@pytest.mark.parametrize(
    "step",
    [
        {"step": "Pay *twice*", "data": "5", "result": "Refused"},
        {"fields": {"Action": "Pay *twice*", "Data": "5", "Expected Result": "Refused"}},
    ],
)
def test_xray_steps_are_parsed_in_both_formats(datacenter_site, step):
    datacenter_site.add_issue("APP-1", "Test", steps={"steps": [{"index": 2, **step}, {"index": 1, "step": "Open"}]})
    steps = connect_jira(datacenter_site.get_jira_settings()).get_issue("APP-1").steps
    assert steps == (Step("Open"), Step("Pay twice", "5", "Refused"))


def test_search_paginates_on_edition_specific_route(site, jira):
    site.max_page_size = 4
    for number in range(2, 11):
        site.add_issue(f"APP-{number}", "More")
    site.add_issue("WEB-1", "Elsewhere")

    assert [issue.ticket.key for issue in jira.list_issues("APP")] == [f"APP-{number}" for number in range(1, 11)]
    assert list(jira.list_issue_ids("APP")) == [issue.id for issue in site.issues.values()][:10]
    routes = {call.path for call in site.requests if "search" in call.path}
    assert routes == {"/rest/api/3/search/jql" if site.cloud else "/jira/rest/api/2/search"}


def test_deletion_during_pagination_skips_no_issue(datacenter_site):
    datacenter_site.max_page_size = 3
    ids = [datacenter_site.add_issue(f"APP-{number}", "One").id for number in range(1, 9)]
    listing = connect_jira(datacenter_site.get_jira_settings()).list_issue_ids("APP")
    first = next(listing)
    datacenter_site.delete_issue("APP-1")
    datacenter_site.delete_issue("APP-2")
    assert [first, *listing] == ids


def test_changed_issue_query_ignores_account_time_zone(site, jira):
    site.advance_clock(timedelta(hours=2))
    site.add_issue("APP-2", "Fresh")
    site.advance_clock(timedelta(minutes=5))
    issues = list(jira.list_issues("APP", timedelta(minutes=5)))
    assert [(issue.ticket.key, issue.updated[-5:]) for issue in issues] == [("APP-2", "-0800")]


def test_project_key_is_escaped_in_jql(site, jira):
    with pytest.raises(SiteRefusedError):
        list(jira.list_issues('APP" AND key = "APP-1'))


def test_comments_are_added_edited_and_deleted(site, jira):
    id = jira.add_comment("APP-1", MESSAGE)
    assert [(comment.author, comment.text) for comment in site.list_comments("APP-1")] == [
        (BOT_USER, "Hello [there] *now*")
    ]
    jira.edit_comment("APP-1", id, (make_paragraph("Again"),))
    assert [comment.text for comment in site.list_comments("APP-1")] == ["Again"]
    assert jira.list_comments("APP-1")[0].author == jira.get_current_user()
    jira.delete_comment("APP-1", id)
    jira.delete_comment("APP-1", id)
    assert site.list_comments("APP-1") == []


def test_comments_are_listed_oldest_first_with_visibility_flags(site, jira):
    site.max_page_size = 2
    ids = [
        site.add_comment("APP-1", "Open"),
        site.add_comment("APP-1", "Closed", restricted=True),
        site.add_comment("APP-1", "Open"),
    ]
    ids.append(jira.add_comment("APP-1", MESSAGE, internal=True))
    comments = jira.list_comments("APP-1")
    assert [comment.id for comment in comments] == ids
    assert [comment.restricted for comment in comments] == [False, True, False, False]
    assert [comment.internal for comment in comments] == [False, False, False, True]
    assert TypeAdapter(list[Comment]).validate_json(TypeAdapter(list[Comment]).dump_json(comments)) == comments


@pytest.mark.parametrize("text", ["[a]{b} " * 4_570, "🚲 " * 15_000], ids=["escapes", "emoji"])
def test_long_comment_is_truncated_after_rendering(site, jira, text):
    id = jira.add_comment("APP-1", (make_paragraph("Start"), make_paragraph(text), make_paragraph(text)))
    jira.edit_comment("APP-1", id, (make_paragraph("Again"), make_paragraph(text), make_paragraph(text)))
    assert site.list_comments("APP-1")[0].text.startswith("Again")


def test_label_updates_preserve_other_labels(site, jira):
    site.edit_issue("APP-1", labels=["web"])
    jira.add_label("APP-1", "stale")
    jira.add_label("APP-1", "stale")
    assert site.issues["APP-1"].labels == ["web", "stale"]
    jira.remove_label("APP-1", "stale")
    assert site.issues["APP-1"].labels == ["web"]


def test_attachment_is_uploaded_downloaded_and_deleted(site, jira):
    id = jira.upload_attachment("APP-1", "Prüfung #1?.xlsx", b"\x00\xff")
    (attachment,) = jira.get_issue("APP-1").attachments
    assert (attachment.id, attachment.name, attachment.author) == (id, "Prüfung #1?.xlsx", jira.get_current_user().id)
    assert jira.download_attachment(attachment) == b"\x00\xff"
    jira.delete_attachment(id)
    assert jira.get_issue("APP-1").attachments == ()


def test_remote_links_include_page_ids(site, jira):
    url = "https://wiki.example.org/pages/viewpage.action?pageId=42"
    site.edit_issue("APP-1", remote_links=[url, "https://example.org"])
    expected = (Reference("url", url), Reference("page_id", "42"), Reference("url", "https://example.org"))
    assert jira.list_remote_links("APP-1") == expected


def test_projects_fields_and_missing_permissions_are_listed(site, jira):
    site.max_page_size = 1
    site.add_project("HELP", "Help desk", service_desk=True).denied_permissions.add("EDIT_ISSUES")
    site.add_issue("HELP-1", "Call me")
    assert jira.list_projects() == {"APP": "App", "HELP": "Help desk"}
    assert jira.list_fields()["customfield_10101"] == "Acceptance Criteria"
    assert (jira.list_missing_permissions("APP"), jira.list_missing_permissions("HELP")) == ([], ["Edit Issues"])
    assert "Browse Projects" in jira.list_missing_permissions("NONE")
    assert jira.get_issue("HELP-1").service_desk


def test_registering_again_replaces_the_webhook(site, jira):
    register_jira_webhook(jira, "https://bot.example.org/webhooks/jira", "first", ["APP"])
    register_jira_webhook(jira, "https://bot.example.org/webhooks/jira", "second", ["APP", "WEB"])
    (hook,) = site.registered_webhooks["jira"]
    assert '"second"' in json.dumps(hook)
    assert json.dumps('project in ("APP", "WEB")') in json.dumps(hook)


def test_links_use_site_url_when_requests_use_gateway(cloud_site):
    cloud_site.add_issue("APP-1", "Pay")
    jira = connect_jira(cloud_site.get_jira_settings(gateway=True, url="https://team.example.org/"))
    assert jira.get_issue("APP-1").ticket.url == "https://team.example.org/browse/APP-1"
    assert jira.get_jql_url('labels = "a&b"') == "https://team.example.org/issues/?jql=labels%20%3D%20%22a%26b%22"


def test_client_is_thread_safe(site, jira):
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda _: jira.add_comment("APP-1", MESSAGE), range(12)))
    assert sorted(ids) == [comment.id for comment in site.list_comments("APP-1")]


def test_captured_issues_and_comments_are_read(shared):
    events = [json.loads(path.read_text()) for path in (shared / "atlassian/samples/jira-webhooks").iterdir()]
    assert events
    for event in events:
        if raw := event.get("issue"):
            issue = read_issue(raw, CustomFields((), (), (), ()), "", cloud=True)
            assert (issue.ticket.title, issue.secured) == (
                raw["fields"]["summary"],
                bool(raw["fields"].get("security")),
            )
        if raw := event.get("comment"):
            assert read_comment(raw).author.id


@pytest.mark.parametrize(
    ("roles", "secured"), [({}, False), ({"projectrole": []}, False), ({"projectrole": [{}]}, True)]
)
def test_a_team_managed_restriction_counts_as_security(roles, secured):
    raw = {"id": "1", "key": "APP-1", "fields": {"issuerestriction": {"issuerestrictions": roles}}}
    assert read_issue(raw, CustomFields((), (), (), ()), "", cloud=True).secured == secured
