"""Which lines are executed, answered with a hint, or ignored as prose."""

import pytest

from bot.commands.parsing import parse_commands
from connectors.atlassian.records import Account
from connectors.markup.body import read_unquoted_lines
from tests.bot.library_project import replace_page_text

ACCOUNT = Account(id="storytrace", name="storytrace", display_name="Storytrace Bot")
EXPECTED_ACTIONS = {
    "execute": """storytrace done - fixed it by hand
        storytrace done. Fixed it by hand.
        storytrace done (by hand)
        storytrace apply p9885a — looks right
        storytrace dismiss f12345, fabcde!
        Storytrace done.
        Storytrace, pause please
        STORYTRACE PAUSE
        `storytrace undo`
        /storytrace resume
        storytrace status?
        storytrace ask: How long - in days - is a loan?
        [~storytrace] approve - checked with the team
        Can [~storytrace] review
        Hi [~storytrace] pause
        Looks fine to me, [~storytrace] pause
        [~kim] [~storytrace] pause
        storytrace refine make it shorter""",
    "hint": """storytrace pause until Monday
        Storytrace pause until Monday
        Storytrace done - a handy command
        storytrace aply p9885a
        Storytrace aply p9885a
        storytrace puase until Monday
        storytrace aprove
        storytrace apply, but only the title
        storytrace apply p98
        storytrace done?
        storytrace undo - does that work?
        storytrace ask
        Storytrace link
        storytrace frobnicate
        [~storytrace] what do you think?
        Hi [~storytrace] pause until Monday
        Storytrace refine is useless""",
    "verify": """Storytrace tests look wrong
        Storytrace link is broken""",
    "ignore": """Storytrace apply failed
        Storytrace review is wrong
        Storytrace help was useless
        Storytrace rocks
        Storytrace apply is a bit scary
        Thanks [~storytrace]
        I think [~storytrace] is wrong here.
        [~storytrace] thanks!
        Do not let [~storytrace] pause
        Storytrace test cases look wrong
        storytrace reviews are noisy
        storytrace paused the ticket
        storytrace asks too much
        storytrace found a real problem
        Please do not let [~storytrace] apply
        Thanks [~storytrace] that helped""",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [(text.strip(), action) for action, lines in EXPECTED_ACTIONS.items() for text in lines.splitlines()],
)
def test_a_line_is_classified(text, expected):
    actions = [parsed.action for parsed in parse_commands(read_unquoted_lines(text), ACCOUNT)]
    assert actions == ([] if expected == "ignore" else [expected])


def post_comment(bot, text, key="LIB-1", **options):
    comment_id = bot.site.add_comment(key, text, **options)
    bot.run_pending_jobs()
    return "".join(bot.get_bot_comments(key, f"reply {comment_id}"))


def test_an_evident_command_is_executed_or_answered(cloud_lib):
    replace_page_text(cloud_lib.site, cloud_lib.page, "at most 8", "at most 12")
    cloud_lib.run_pending_jobs()
    assert "“storytrace pause”" in cloud_lib.send_command("LIB-1", "pause until Monday")
    assert "Did you mean “storytrace apply”?" in cloud_lib.send_command("LIB-1", "aply p9885a")
    assert "on the Confluence page" in cloud_lib.send_command("LIB-1", "approve")
    assert (
        "paused" not in cloud_lib.send_command("LIB-1", "status") and "8 books" in cloud_lib.site.issues["LIB-1"].text
    )
    assert cloud_lib.send_command("LIB-1", "done - fixed it by hand").startswith("Closed 1 change alert.")


def test_a_sentence_never_replaces_a_workbook(cloud_lib):
    post_comment(cloud_lib, "Storytrace tests for the chapter Reservations")
    (workbook,) = cloud_lib.site.issues["LIB-1"].attachments
    url = cloud_lib.site.get_page_url(cloud_lib.page)
    for words in ("look wrong", "for loans look wrong", "of fines are not there", "for Loans?", f"{url} are bad", "?"):
        assert not post_comment(cloud_lib, f"Storytrace tests {words}")
        assert cloud_lib.send_command("LIB-1", f"tests {words}").startswith("Nothing was changed")
    assert not post_comment(cloud_lib, "Storytrace tests for loans look wrong", by="sam")
    assert cloud_lib.site.issues["LIB-1"].attachments == [workbook]
    for words in ("loan", url, f"{url} Fines", "Resevations"):
        assert "test scenarios above" in cloud_lib.send_command("LIB-1", f"tests {words}")


def test_a_sentence_never_changes_a_link(lib):
    url = lib.site.get_page_url(lib.page)
    assert not post_comment(lib, f"Storytrace unlink {url} did not help")
    for words in (f"{url} did not help", f"{url} {url.replace(lib.page, '999')}"):
        assert lib.send_command("LIB-1", f"unlink {words}").startswith("Nothing was changed")
    assert post_comment(lib, f"Storytrace unlink [Lending rules|{url}]").startswith("Unlinked")


def test_commands_on_a_page_are_executed_or_answered(lib):
    def post_page_comment(text, **options):
        lib.site.comment_on_page(lib.page, text, **options)
        lib.run_job("page", lib.page)
        return lib.site.list_page_comments(lib.page)[-1].text

    replace_page_text(lib.start(pairing={"max_alerts": 1}).site, lib.page, "at most 8", "at most 12")
    lib.run_pending_jobs()
    for text in ("storytrace aprove", "storytrace approve if Kim agrees", "storytrace approve?"):
        assert "write only “storytrace approve”" in post_page_comment(text)
    assert "work on Jira tickets" in post_page_comment("storytrace done")
    assert "last editor" in post_page_comment("storytrace approve", by="sam")
    assert post_page_comment("Storytrace found a lot") == "Storytrace found a lot"
    assert not lib.get_bot_comments("LIB-1")
    post_page_comment("storytrace approve - checked with the team")
    assert lib.get_bot_comments("LIB-1", "alert")
    assert "no alert of this page is waiting" in post_page_comment("storytrace approve")
