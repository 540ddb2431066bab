"""`apply` writes an alert's wording that has an assumption only if the command names it."""

import re

from tests.bot.library_project import populate_site, replace_page_text
from tests.impact_model import create_impact_model

STORY = "h3. Acceptance criteria\n* A reserved book is kept at the desk for 5 days."
NEW_LINES = ["The desk labels the book.", "The desk tells the member."]


def test_assumed_wording_is_written_only_if_named(cloud_bot):
    bot = cloud_bot
    page = populate_site(bot.site)
    bot.site.add_issue("LIB-6", "Keep reserved books", STORY)
    bot.start()
    rewrite = {"new_lines": [{"after_line": 2, "text": text} for text in NEW_LINES]}
    replacements = {"at the desk for 5 days": "at the desk for 9 days"}
    bot.start(create_impact_model(replacements, rewrite=rewrite, statuses={"desk labels": "assumption"})[1])
    replace_page_text(bot.site, page, "5 days", "9 days")
    bot.run_pending_jobs()
    (alert,) = bot.get_bot_comments("LIB-6", "alert")
    command = re.search(r"storytrace (apply \w+) a1", alert)[1]
    assert "To confirm" in alert
    for refused_command in (command, f"{command} a2"):
        assert "Nothing was applied" in bot.send_command("LIB-6", refused_command)
    assert "Applied" in bot.send_command("LIB-6", f"{command} a1")
    assert bot.services.jira.get_issue("LIB-6").ticket.text.splitlines()[-3:] == [
        f"- {line}" for line in ("A reserved book is kept at the desk for 9 days.", *NEW_LINES)
    ]
    assert "Resolved" in bot.get_bot_comments("LIB-6", "alert")[0]
