"""`apply` does not resolve an alert while a line of the ticket may depend on the old value."""

import re

from tests.bot.library_project import populate_site, replace_page_text

STORY = """h3. Acceptance criteria
* A reserved book is kept at the desk for 5 days.
* On day 6 the book goes back to the shelf."""


def test_the_alert_stays_open_until_the_dependent_line_is_edited(cloud_bot):
    bot = cloud_bot
    page = populate_site(bot.site)
    bot.site.add_issue("LIB-6", "Keep reserved books", STORY)
    bot.start()
    replace_page_text(bot.site, page, "5 days", "9 days")
    bot.run_pending_jobs()
    (alert,) = bot.get_bot_comments("LIB-6", "alert")
    assert "Check this" in alert and "On day 6" in alert
    bot.send_command("LIB-6", re.search(r"storytrace (apply \w+)", alert)[1])
    (alert,) = bot.get_bot_comments("LIB-6", "alert")
    assert "On day 6" in alert and "Resolved" not in alert and "storytrace apply" not in alert
    bot.site.edit_issue("LIB-6", description=STORY.replace("5 days", "9 days").replace("day 6", "day 10"))
    bot.run_pending_jobs()
    assert "Resolved" in bot.get_bot_comments("LIB-6", "alert")[0]


def test_a_paraphrase_with_a_superseded_value_is_not_resolved(cloud_bot):
    bot, text = cloud_bot, "Staff hold the reserved title for {} days, then shelve it."
    page = populate_site(bot.site)
    bot.site.add_issue("LIB-6", "Reserved books at the desk", text.format(5))
    bot.start()
    for replacement in (("5 days", "9 days"), ("9 days", "21 days")):
        replace_page_text(bot.site, page, *replacement)
        bot.run_pending_jobs()
    bot.site.edit_issue("LIB-6", description=text.format(9))
    bot.run_pending_jobs()
    assert "Check this" in bot.get_bot_comments("LIB-6", "alert")[-1]


def test_the_alert_stays_open_while_a_line_beyond_the_suspect_limit_has_the_old_value(cloud_bot):
    bot, branches = cloud_bot, ("north", "south", "east", "west")
    page = populate_site(bot.site)
    lines = [f"* The {branch} courier van returns unclaimed parcels after 5 days." for branch in branches]
    description = "\n".join(["* A reserved book is kept at the desk for 5 days.", *lines])
    bot.site.add_issue("LIB-6", "Keep reserved books", description)
    bot.start()
    replace_page_text(bot.site, page, "5 days", "9 days")
    bot.run_pending_jobs()
    (alert,) = bot.get_bot_comments("LIB-6", "alert")
    assert "east courier" in alert and "west courier" not in alert
    bot.site.edit_issue("LIB-6", description=description.replace("5 days", "9 days", 4))
    bot.run_pending_jobs()
    (alert,) = bot.get_bot_comments("LIB-6", "alert")
    assert "west courier" in alert and "Resolved" not in alert
