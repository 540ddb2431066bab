"""What only a real Jira and Confluence can settle."""

import json

import pytest
from pydantic import SecretStr

from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.jira import connect_jira
from tests.integration.content import STORY, build_mention_command, build_rich_story, build_rules
from tests.integration.polling_bot import find_apply_command

REJECTED_TOKEN = {"token": SecretStr("not-a-valid-token")}


def test_rich_text_and_mentions_survive_apply_and_undo(project, space, start_bot):
    story = project.create_issue("Borrow books", build_rich_story(project))
    page = space.create_page("Lending rules", build_rules(8))
    original = project.get_field(story, "description")
    bot = start_bot()
    space.edit_page(page, build_rules(12))
    alert = bot.wait_for_comment(story, "alert", "12 books")
    bot.poll_until(lambda: space.list_comments(page), "the page's summary comment")
    assert project.get_field(story, "labels") == [bot.services.settings.label]

    assert "Applied" in bot.send_command(story, build_mention_command(project, find_apply_command(alert)))
    assert project.get_field(story, "description") == json.loads(json.dumps(original).replace("8 books", "12 books"))
    bot.wait_for_comment(story, "alert", "Resolved")
    assert project.get_field(story, "labels") == []

    assert "Undone" in bot.send_command(story, "storytrace undo")
    assert project.get_field(story, "description") == original
    # The bot finds its comments by their marker line, in the form in which the site returns them.
    assert len(project.list_comments(story, "alert")) == len(space.list_comments(page)) == 1


def test_restriction_of_a_folder_retracts_quotes_and_hides_later_edits(project, space, start_bot):
    story = project.create_issue("Borrow books", STORY)
    folder = space.create_folder("Specifications")
    page = space.create_page("Lending rules", build_rules(8), folder)
    bot = start_bot()
    space.edit_page(page, build_rules(12))
    bot.wait_for_comment(story, "alert", "12 books")

    space.set_restricted(folder, True)
    bot.poll_until(lambda: "12 books" not in str(project.list_comments(story)), "the retraction of the quote")
    bot.wait_for_page_version(page, space.edit_page(page, build_rules(15)))
    comments = str(project.list_comments(story))
    assert "15 books" not in comments and "Lending rules" not in comments

    space.set_restricted(folder, False)
    bot.poll_until(lambda: not bot.services.confluence.get_ancestry(page).restricted, "the end of the restriction")


def test_included_restricted_page_is_neither_quoted_nor_named(project, space, workspace, start_bot):
    story = project.create_issue("Borrow books", STORY)
    restricted_page = space.create_page("Merger plan", "<p>A member of Northwind may borrow at most 40 books.</p>")
    space.set_restricted(restricted_page, True)
    page = space.create_page("Lending rules", build_rules(8))
    bot = start_bot()
    link = f'<ac:link><ri:page ri:content-title="{workspace.mark_title("Merger plan")}" /></ac:link>'
    include = (
        f'<ac:structured-macro ac:name="include"><ac:parameter ac:name="">{link}</ac:parameter></ac:structured-macro>'
    )
    space.edit_page(page, build_rules(12) + include)
    bot.wait_for_comment(story, "alert", "12 books")

    assert "12 books" in bot.send_command(story, "storytrace ask How many books may a member borrow?")
    comments = str([*project.list_comments(story), *space.list_comments(page)])
    assert not [secret for secret in ("Merger", "Northwind", "40 books") if secret in comments]


def test_rejected_token_is_never_read_as_missing_content(project, space):
    story, page = project.create_issue("Borrow books"), space.create_page("Lending rules", build_rules(8))
    container = connect_confluence(space.settings).find_space_by_key(space.key)
    jira = connect_jira(project.settings.model_copy(update=REJECTED_TOKEN))
    confluence = connect_confluence(space.settings.model_copy(update=REJECTED_TOKEN))
    reads = {
        "get_issue": lambda: jira.get_issue(story),
        "find_project": lambda: jira.find_project(project.key),
        "list_issue_ids": lambda: list(jira.list_issue_ids(project.id)),
        "list_comments": lambda: jira.list_comments(story),
        "get_page": lambda: confluence.get_page(page),
        "get_ancestry": lambda: confluence.get_ancestry(page),
        "find_space_by_key": lambda: confluence.find_space_by_key(space.key),
        "list_pages": lambda: list(confluence.list_pages(container)),
    }
    for name, read in reads.items():
        with pytest.raises(SiteRefusedError) as raised:
            read()
        assert raised.value.status == 401, name
