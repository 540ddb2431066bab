import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from bot.demo.site.rendering import convert_markdown_to_storage, convert_storage_to_markdown
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.jira import connect_jira
from connectors.markup.storage import read_storage
from connectors.message import make_link, make_paragraph

SCRIPT_TAG = "<script>alert(1)</script>"


@pytest.fixture
def browser(site):
    return site.app.test_client()


def test_a_ticket_is_edited_and_commented_on(site, browser):
    site.add_issue("APP-1", "Pay", "Old *text*")
    before = site.issues["APP-1"].description
    browser.post("/browse/APP-1", data={"summary": "Pay now", "status": "To Do"})
    assert (site.issues["APP-1"].summary, site.issues["APP-1"].description) == ("Pay now", before)

    browser.post("/browse/APP-1", data={"description": "* one\r\n* two"})
    rendered = browser.post("/browse/APP-1/comments", data={"text": "apply"}, follow_redirects=True).text

    assert site.issues["APP-1"].text == "- one\n- two"
    assert "<p>apply</p>" in rendered


def test_a_page_is_edited_as_markdown_and_shows_the_macro(site, browser):
    id = site.add_page("DOC", "Rules", "<h2>Tries</h2><p>Three.</p>")
    site.macro_html = lambda page_id: f"<aside>Ask {page_id}</aside>"
    browser.post(f"/pages/{id}", data={"title": "Rules", "markdown": "## Tries\r\n\r\nThree."})
    assert site.pages[id].version == 1

    rendered = browser.post(
        f"/pages/{id}", data={"title": "Rules", "markdown": "## Tries\n\nFour."}, follow_redirects=True
    )

    assert read_storage(site.pages[id].storage).text == "Tries\nFour."
    assert f"<aside>Ask {id}</aside>" in rendered.text


def test_generated_urls_resolve(site, browser):
    site.add_issue("APP-1", "Wanted", labels=["stale"])
    site.add_issue("APP-2", "Other")
    id = site.add_page("DOC", "Rules", "<p>Three.</p>")
    site.edit_page(id, "<p>Four.</p>")
    jira, confluence = connect_jira(site.get_jira_settings()), connect_confluence(site.get_confluence_settings())
    search_html = browser.get(jira.get_jql_url("project = APP AND labels = stale")).text
    assert ("Wanted" in search_html, "Other" in search_html) == (True, False)
    assert "Wanted" in browser.get(jira.get_issue_url("APP-1")).text
    assert "Four." in browser.get(confluence.get_page(id).url).text
    assert "<del>Three.</del>" in browser.get(confluence.get_diff_url(id, 1, 2)).text


def test_user_content_is_escaped(site, browser):
    site.add_issue("APP-1", SCRIPT_TAG, SCRIPT_TAG)
    connect_jira(site.get_jira_settings()).add_comment(
        "APP-1", (make_paragraph(make_link(SCRIPT_TAG, "https://example.org")),)
    )
    id = site.add_page(
        "DOC",
        SCRIPT_TAG,
        f'{SCRIPT_TAG}<p onclick="alert(1)"><a href="javascript:alert(1)">{escape(SCRIPT_TAG)}</a></p>',
    )
    for url in ("/", "/browse/APP-1", site.get_page_url(id)):
        rendered = browser.get(url).text
        assert str(escape(SCRIPT_TAG)) in rendered
        assert not any(unsafe_markup in rendered for unsafe_markup in (SCRIPT_TAG, "onclick", 'href="javascript'))


def test_untrusted_host_and_cross_origin_post_are_rejected(site, browser):
    site.add_issue("APP-1", "Pay")
    assert browser.get("/", headers={"Host": "example.org"}).status_code == 400
    assert (
        browser.post(
            "/browse/APP-1/comments", data={"text": "x"}, headers={"Origin": "https://example.org"}
        ).status_code
        == 403
    )


@given(st.text("a1 .)*_`#-+>|<&;[]!\\~=", min_size=1, max_size=12).filter(str.strip))
def test_markdown_round_trip_preserves_text(text):
    escaped_text = escape(text)
    storage = (
        f"<p>{escaped_text}</p><ul><li>{escaped_text}</li></ul>"
        f"<table><tr><th>H</th></tr><tr><td>{escaped_text}</td></tr></table>"
    )
    assert (
        read_storage(convert_markdown_to_storage(convert_storage_to_markdown(storage))).text
        == read_storage(storage).text
    )
