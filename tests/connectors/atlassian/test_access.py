"""Lookups return None for deleted or hidden items, raise SiteError if access is unknown, and follow renames."""

from datetime import timedelta

import pytest
import requests

from bot.demo.site import BOT_USER
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteError, SiteRefusedError, SiteUnavailableError
from connectors.atlassian.jira import connect_jira
from connectors.atlassian.records import Ancestry, Container
from connectors.message import make_paragraph
from connectors.records import TicketLink

HOUR = timedelta(hours=1)


@pytest.fixture
def jira(site):
    site.add_issue("APP-1", "Pay")
    return connect_jira(site.get_jira_settings())


@pytest.fixture
def confluence(site):
    return connect_confluence(site.get_confluence_settings())


@pytest.fixture
def page_id(site):
    return site.add_page("DOC", "Rules", "<p>At most 3 tries.</p>")


def test_cloud_returns_404_on_v2_and_403_on_v1_for_rejected_token(cloud_site):
    paths = ("api/v2/pages", "rest/api/user/current")
    responses = [requests.get(f"{cloud_site.url}/wiki/{path}", auth=("a", "b"), timeout=5) for path in paths]
    assert [(response.status_code, bool(response.json())) for response in responses] == [(404, True), (403, True)]


@pytest.mark.parametrize("fault", ["expired token", 403, 404])
def test_lookups_raise_when_site_rejects_all_requests(site, jira, confluence, page_id, fault):
    space = confluence.find_space_by_key("DOC")
    comment_id = confluence.add_comment(page_id, (make_paragraph("Hello"),))
    calls = [
        confluence.get_current_user,
        lambda: confluence.get_page(page_id),
        lambda: confluence.get_ancestry(page_id),
        lambda: confluence.filter_readable([page_id]),
        lambda: confluence.find_space_by_key("DOC"),
        lambda: confluence.find_space_by_id(space.id, "DOC"),
        lambda: list(confluence.list_pages(space)),
        lambda: list(confluence.list_changed_pages(space, HOUR)),
        lambda: confluence.delete_comment(comment_id),
        lambda: jira.get_issue("APP-1"),
        lambda: jira.find_project("APP"),
        lambda: jira.delete_comment("APP-1", "1"),
    ]
    if fault == "expired token":
        site.expire_token("jira")
        site.expire_token("confluence")
    else:
        site.fail_next(fault, times=10**6)

    for call in calls:
        with pytest.raises(SiteRefusedError, match="token, which may have expired") as error_info:
            call()
        assert error_info.value.status == 401
        assert fault == "expired token" or "could not be confirmed" in str(error_info.value)

    site.clear_faults()
    site.renew_token("jira")
    site.renew_token("confluence")
    assert (confluence.get_page(page_id).title, jira.get_issue("APP-1").ticket.title) == ("Rules", "Pay")


def test_missing_issue_raises_while_current_user_route_is_unavailable(site, jira):
    site.fail_next(500, path="myself")
    with pytest.raises(SiteUnavailableError, match="could not be confirmed"):
        jira.get_issue("APP-9")
    assert jira.get_issue("APP-9") is None


@pytest.mark.parametrize("status", [401, 403, 404])
@pytest.mark.parametrize("refused", ["page", "folder"])
def test_rejected_restriction_lookup_raises_and_is_not_cached(site, confluence, status, refused):
    ids = {"folder": site.add_folder("DOC", "Folder")}
    ids["page"] = site.add_page("DOC", "Rules", "", parent=ids["folder"])
    cache = {}
    site.fail_next(status, path=f"{ids[refused]}/restriction")
    with pytest.raises(SiteError):
        confluence.get_ancestry(ids["page"], cache)
    assert confluence.get_ancestry(ids["page"], cache) == Ancestry((ids["folder"],), restricted=False)


def test_rejected_lookup_does_not_mask_known_restriction(site, confluence, page_id):
    child_id = site.add_page("DOC", "Child", "", parent=page_id)
    site.restrict_page(child_id, [BOT_USER])
    site.fail_next(403, path=f"{page_id}/restriction")
    assert confluence.get_ancestry(child_id).restricted


@pytest.mark.parametrize("status", ["draft", "trashed"])
def test_a_page_below_an_ancestor_that_is_not_current_counts_as_restricted(site, confluence, page_id, status):
    child_id = site.add_page("DOC", "Child", "", parent=page_id)
    site.pages[page_id].status = status
    assert confluence.get_ancestry(child_id) == Ancestry((page_id,), restricted=True)
    site.restore_page(page_id)
    assert not confluence.get_ancestry(child_id).restricted


def test_hidden_project_or_space_returns_none(site, jira, confluence, page_id):
    project, space = jira.find_project("APP"), confluence.find_space_by_key("DOC")
    site.projects["APP"].denied_permissions.add("BROWSE_PROJECTS")
    site.restrict_space("DOC", ["kim"])
    assert (jira.find_project("APP"), jira.find_project(project.id)) == (None, None)
    assert (confluence.find_space_by_key("DOC"), confluence.find_space_by_id(space.id, "DOC")) == (None, None)
    for listing in (confluence.list_pages(space), confluence.list_changed_pages(space, HOUR)):
        with pytest.raises(SiteRefusedError, match="no space 'DOC'"):
            list(listing)


def test_a_renamed_project_is_found_by_id_and_by_either_key(site, jira):
    site.add_issue("WEB-1", "Form", links=[("blocks", "APP-1")])
    before = jira.get_issue("APP-1")
    site.rename_project("APP", "SHOP")

    project = Container(before.project_id, "SHOP")
    assert [jira.find_project(name) for name in ("APP", "SHOP", project.id)] == [project] * 3
    (after,) = jira.list_issues(project.id, HOUR)
    assert (after.ticket.key, after.ticket.links) == ("SHOP-1", before.ticket.links)
    assert (jira.get_issue("APP-1"), list(jira.list_issue_ids(project.id))) == (after, [before.id])
    assert jira.get_issue("WEB-1").ticket.links == (TicketLink("blocks", "SHOP-1"),)
    assert list(jira.list_issue_updates(project.id, HOUR)) == [(before.id, before.updated)]
    assert site.requests[-1].query["fields"] == "updated"


def test_a_renamed_space_is_found_by_id(site, confluence, page_id):
    before = confluence.find_space_by_key("DOC")
    assert confluence.get_page(page_id).space_id == before.id
    site.rename_space("DOC", "SPEC")

    after = Container(before.id, "SPEC")
    assert (confluence.find_space_by_id(before.id, "DOC"), confluence.find_space_by_key("SPEC")) == (after, after)
    assert confluence.find_space_by_key("DOC") == (after if site.cloud else None)
    assert (confluence.get_page(page_id).space, confluence.list_spaces()) == ("SPEC", {"SPEC": "Doc"})
    for space in (before, after):
        assert [(stub.id, stub.space) for stub in confluence.list_pages(space)] == [(page_id, "SPEC")]
        assert list(confluence.list_changed_pages(space, HOUR)) == [page_id]


def test_a_comment_is_retracted_and_restored_without_notification(site, jira):
    comment_id = jira.add_comment("APP-1", (make_paragraph("Quote [a]"),), internal=True)
    original = jira.list_comments("APP-1")
    jira.edit_comment("APP-1", comment_id, (make_paragraph("Edited"),))
    jira.edit_comment("APP-1", comment_id, (make_paragraph("Retracted"),), notify=False)
    jira.restore_comment("APP-1", comment_id, original[0].body, internal=True)
    assert jira.list_comments("APP-1") == original
    no_notify_query = {"notifyUsers": "false"} if site.cloud else {}
    assert [call.query for call in site.requests if call.method == "PUT"] == [{}, no_notify_query, no_notify_query]
