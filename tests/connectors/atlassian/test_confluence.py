from datetime import timedelta

import pytest
from pydantic import TypeAdapter

from bot.demo.site import BOT_USER
from config.site import SiteSettings
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.records import Ancestry, Page
from connectors.message import make_paragraph


@pytest.fixture
def confluence(site):
    return connect_confluence(site.get_confluence_settings())


@pytest.fixture
def rules(site):
    return site.add_page("DOC", "Rules", "<p>At most 3 tries.</p>")


def list_pages(confluence):
    return confluence.list_pages(confluence.find_space_by_key("DOC"))


def test_a_page_is_read_in_any_version(site, confluence, rules):
    child = site.add_page("DOC", "Limits", "<p>Five.</p>", parent=rules)
    site.edit_page(child, "<h2>Tries</h2><p>Six.</p>", title="New limits", by="kim")

    page, old = confluence.get_page(child), confluence.get_page(child, 1)

    assert (page.space, page.title, page.version, page.parent_id) == ("DOC", "New limits", 2, rules)
    assert (page.author.id, page.url) == (site.get_account_id("kim"), site.get_page_url(child))
    document = page.document
    assert (document.id, document.version, document.author, document.text) == (child, "2", "Kim", "Tries\nSix.")
    assert (old.title, old.version, old.document.text, old.author.display_name) == ("Limits", 1, "Five.", "Alex")
    assert (confluence.get_page(child, 2), confluence.get_page(child, 3)) == (page, None)
    assert TypeAdapter(Page).validate_json(TypeAdapter(Page).dump_json(page)) == page


@pytest.mark.parametrize(
    "remove",
    [
        lambda site, id: site.trash_page(id),
        lambda site, id: site.archive_page(id),
        lambda site, id: site.restrict_page(id, ["kim"]),
    ],
    ids=["trashed", "archived", "hidden"],
)
def test_inaccessible_page_is_not_returned_or_listed(site, confluence, rules, remove):
    site.edit_page(rules, "<p>At most 4 tries.</p>")
    remove(site, rules)
    assert (confluence.get_page(rules), confluence.get_page(rules, 1)) == (None, None)
    assert (list(list_pages(confluence)), confluence.filter_readable([rules])) == ([], set())


def test_get_page_returns_none_for_non_page_ids(site, confluence, rules):
    comment = site.comment_on_page(rules, "Hello")
    assert [confluence.get_page(id) for id in ("1", "../space", f"{rules}?x", comment)] == [None] * 4


def test_pagination_lists_every_page_once(site, confluence):
    ids = [site.add_page("DOC", f"Page {number}", "<p>Text</p>") for number in range(130)]
    site.add_page("OTHER", "Elsewhere", "")
    assert [stub.id for stub in list_pages(confluence)] == ids


def test_listing_hidden_space_raises(site, confluence, rules):
    site.add_space("OPEN", "Open space")
    space = confluence.find_space_by_key("DOC")
    site.restrict_space("DOC", ["kim"])
    assert confluence.list_spaces() == {"OPEN": "Open space"}
    with pytest.raises(SiteRefusedError, match="no space 'DOC'"):
        list(confluence.list_pages(space))


def test_ancestry_includes_confluence_folders_up_to_root(site, confluence, rules):
    site.max_page_size = 2
    folder = site.add_folder("DOC", "Drafts", parent=rules)
    middle = site.add_page("DOC", "Middle", "", parent=folder)
    leaf = site.add_page("DOC", "Leaf", "", parent=middle)

    assert {rules, middle, leaf} <= {stub.id for stub in list_pages(confluence)}
    assert confluence.get_ancestry(leaf) == Ancestry((rules, folder, middle), restricted=False)
    for restricted in (rules, folder, leaf):
        site.restrict_page(restricted, [BOT_USER])
        assert confluence.get_ancestry(leaf).restricted
        site.restrict_page(restricted, None)
    assert confluence.get_ancestry("999").restricted


def test_cache_avoids_repeated_restriction_requests(site, confluence, rules):
    children = [site.add_page("DOC", f"Child {number}", "", parent=rules) for number in range(3)]
    cache = {}
    assert not any(confluence.get_ancestry(child, cache).restricted for child in children)
    assert sum(f"{rules}/restriction" in call.path for call in site.requests) == 1


def test_changes_include_attachments_and_comments(site, confluence, rules):
    edited, attached, commented = (site.add_page("DOC", title, "") for title in "abc")
    site.advance_clock(timedelta(hours=1))
    site.edit_page(edited, "<p>New</p>")
    site.attach_to_page(attached, "a.pdf", b"1")
    site.comment_on_page(commented, "One")
    site.comment_on_page(commented, "Two")
    site.advance_clock(timedelta(minutes=5))
    site.max_page_size = 2
    space = confluence.find_space_by_key("DOC")
    assert list(confluence.list_changed_pages(space, timedelta(minutes=5))) == [edited, attached, commented]
    site.add_space('DOC" AND space = "DOC')
    quoted = confluence.find_space_by_key('DOC" AND space = "DOC')
    assert list(confluence.list_changed_pages(quoted, timedelta(minutes=5))) == []


def test_attachments_are_downloaded_in_any_version(site, confluence, rules):
    site.attach_to_page(rules, "Spec #1 ü?.docx", b"one")
    site.attach_to_page(rules, "Spec #1 ü?.docx", b"second", by="kim")
    (attachment,) = confluence.list_attachments(rules)
    assert (attachment.version, attachment.size, attachment.author) == ("2", 6, site.get_account_id("kim"))
    assert (confluence.download_attachment(attachment), confluence.download_attachment(attachment, 1)) == (
        b"second",
        b"one",
    )


def test_comments_are_added_edited_and_deleted(site, confluence, rules):
    id = confluence.add_comment(rules, (make_paragraph("a < b & c"),))
    assert [comment.text for comment in site.list_page_comments(rules)] == ["a < b & c"]
    confluence.edit_comment(id, (make_paragraph("long " * 9_000),))
    confluence.edit_comment(id, (make_paragraph("Again"),))
    reply = site.comment_on_page(rules, "approve", by="kim", reply_to=id)

    actual = [(comment.id, comment.author.id, comment.body) for comment in confluence.list_comments(rules)]
    assert actual == [
        (id, confluence.get_current_user().id, "<p>Again</p>"),
        (reply, site.get_account_id("kim"), "<p>approve</p>"),
    ]

    for content_id in (id, id, rules):
        confluence.delete_comment(content_id)
    assert ([comment.id for comment in site.list_page_comments(rules)], site.pages[rules].status) == (
        [reply],
        "current",
    )


def test_filter_readable_applies_user_permissions(site, confluence, rules):
    secret = site.add_page("DOC", "Secret", "")
    child = site.add_page("DOC", "Below", "", parent=secret)
    other_space = site.add_page("HR", "Pay", "")
    site.restrict_page(secret, ["kim", BOT_USER])
    site.restrict_space("HR", ["kim"])
    ids = [rules, secret, child, other_space, "no id", *map(str, range(1, 150))]

    kim, sam = (confluence.connect_as_user(site.get_token(user)) for user in ("kim", "sam"))

    assert (kim.filter_readable(ids), sam.filter_readable(ids)) == ({rules, secret, child, other_space}, {rules})
    assert (sam.filter_readable([]), sam.get_current_user().display_name, confluence.get_current_user().id) == (
        set(),
        "Sam",
        site.get_account_id(BOT_USER),
    )


def test_gateway_accepts_bot_and_user_tokens(cloud_site):
    cloud_site.max_page_size = 1
    ids = [cloud_site.add_page("DOC", title, "") for title in "ab"]
    confluence = connect_confluence(cloud_site.get_confluence_settings(gateway=True, url="https://team.example.org"))
    assert [stub.id for stub in list_pages(confluence)] == ids
    assert confluence.get_page(ids[0]).url == f"https://team.example.org/wiki/spaces/DOC/pages/{ids[0]}"
    reader = confluence.connect_as_user(cloud_site.get_token("kim"), cloud_site.get_gateway_url("confluence"))
    assert reader.filter_readable(ids) == set(ids)


def test_only_data_center_registers_webhooks(site, confluence):
    if site.cloud:
        with pytest.raises(SiteRefusedError, match="Automation"):
            confluence.register_webhook("https://bot.example.org/hook", "secret")
        return
    for secret in ("first", "second"):
        confluence.register_webhook("https://bot.example.org/hook", secret)
    assert [hook["configuration"] for hook in site.registered_webhooks["confluence"]] == [{"secret": "second"}]


def connect_offline(edition):
    return connect_confluence(SiteSettings(url="https://example.org/wiki", token="unused", edition=edition))


@pytest.mark.parametrize(
    ("url", "id"),
    [
        ("https://example.org/wiki/spaces/DOC/pages/42/Some+title#part", "42"),
        ("http://EXAMPLE.org/wiki/spaces/DOC/pages/edit-v2/42", "42"),
        ("https://example.org/wiki/pages/viewpage.action?x=1&pageId=42", "42"),
        ("https://example.org/wiki/x/QOIB", "123456"),
        ("https://example.org/wiki/x/-_8", str(0xEFFF)),
        ("https://example.org/wiki/spaces/DOC/overview", None),
        ("https://example.org/wikipedia/spaces/DOC/pages/42", None),
        ("https://example.org.example.com/wiki/spaces/DOC/pages/42", None),
        ("https://[broken", None),
    ],
)
def test_page_id_is_parsed_from_same_site_urls(url, id):
    assert connect_offline("cloud").parse_page_id(url) == id


def test_heading_url_uses_edition_anchor_format():
    assert (
        connect_offline("cloud").get_heading_url("https://x/1#old", "My page", "Fees & fines")
        == "https://x/1#Fees-%26-fines"
    )
    assert (
        connect_offline("datacenter").get_heading_url("https://x/1", "My page", "Late fees")
        == "https://x/1#Mypage-Latefees"
    )
    assert connect_offline("cloud").get_heading_url("https://x/1", "My page", "") == "https://x/1"
