"""A story edit produces one review comment, or a recorded reason for skipping the review."""

from connectors.models.language_model import ModelUnavailableError
from tests.bot.library_project import GOOD_STORY, LOAN_STORY, POOR_STORY, populate_site, replace_page_text
from tests.scripted_model import ScriptedChat


def edit_story(bot, key="LIB-3", text=POOR_STORY):
    bot.site.edit_issue(key, description=text)
    bot.run_pending_jobs()


def test_the_first_sync_posts_nothing(bot):
    bot.site.add_issue("LIB-1", "Catalogue", POOR_STORY)
    assert not bot.start().get_write_requests()
    bot.site.edit_issue("LIB-1", status="In Progress")
    bot.run_pending_jobs()
    assert not bot.get_write_requests()
    assert "not assessed" in bot.send_command("LIB-1", "status")


def test_a_poor_story_gets_one_comment_that_quotes_its_text(lib):
    edit_story(lib)
    (comment,) = lib.get_bot_comments("LIB-3")
    assert "user-friendly" in comment
    assert lib.site.issues["LIB-3"].text.split() == POOR_STORY.split()


def test_good_stories_bugs_and_done_stories_get_no_comment(cloud_lib):
    cloud_lib.site.edit_issue("LIB-2", description=GOOD_STORY.replace("e-mail", "postal"))
    cloud_lib.site.edit_issue("LIB-1", description=POOR_STORY, type="Bug")
    cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY, status="Done")
    cloud_lib.run_pending_jobs()
    assert not cloud_lib.get_write_requests()


def get_outcome(bot, key, **fields):
    bot.site.edit_issue(key, **fields)
    bot.run_pending_jobs()
    return bot.get_jobs(kind="ticket", subject=key, state="done")[-1].outcome


def test_each_skipped_review_states_its_real_reason(cloud_lib):
    assert "not assessed" in get_outcome(cloud_lib, "LIB-3", status="In Progress")
    assert "is done" in get_outcome(cloud_lib, "LIB-3", status="Done")
    assert "is done" in get_outcome(cloud_lib, "LIB-3", description=POOR_STORY)
    assert "is done" in get_outcome(cloud_lib, "LIB-3", assignee="sam")
    assert "is done" in cloud_lib.send_command("LIB-3", "status") and not cloud_lib.get_bot_comments("LIB-3", "review")
    get_outcome(cloud_lib, "LIB-3", status="In Progress")
    assert cloud_lib.get_bot_comments("LIB-3", "review")
    assert "not changed" in get_outcome(cloud_lib, "LIB-3", assignee="kim")
    assert "type of ticket" in get_outcome(cloud_lib, "LIB-4", description="Order 9 shelves.")
    assert "100,000" in get_outcome(cloud_lib, "LIB-2", description="word " * 21_000)
    assert "100,000" in cloud_lib.send_command("LIB-2", "review")


def test_a_fixed_story_has_its_comment_shortened_to_one_line(cloud_lib):
    edit_story(cloud_lib, "LIB-2")
    edit_story(cloud_lib, "LIB-2", GOOD_STORY)
    (comment,) = cloud_lib.get_bot_comments("LIB-2")
    assert len(comment.splitlines()) == 2


def test_the_review_stays_one_comment_among_many_replies(lib):
    edit_story(lib)
    lib.site.send_webhooks_to(None)
    for number in range(120):
        lib.site.add_comment("LIB-3", f"Remark {number}")
    lib.site.send_webhooks_to(lib.deliver_webhook)
    edit_story(lib, text=f"{POOR_STORY} It must be intuitive.")
    edit_story(lib, text=POOR_STORY.replace("user-friendly", "intuitive"))
    (comment,) = lib.get_bot_comments("LIB-3")
    assert "intuitive" in comment and "user-friendly" not in comment


def test_the_bots_own_comment_and_repeated_deliveries_cause_nothing(lib):
    edit_story(lib)
    assert any(b"comment_created" in delivery.body for delivery in lib.site.deliveries)
    lib.site.replay_webhooks(lib.site.deliveries * 2)
    lib.run_pending_jobs()
    assert len(lib.get_write_requests()) == 1


def test_a_users_comment_with_the_signature_is_not_edited(cloud_lib):
    cloud_lib.site.add_comment("LIB-3", "My notes\n\nStorytrace · review")
    edit_story(cloud_lib)
    assert cloud_lib.site.list_comments("LIB-3")[0].text.startswith("My notes")
    assert len(cloud_lib.get_bot_comments("LIB-3")) == 1


def test_a_failed_write_is_retried_without_a_duplicate(lib):
    for key, fault in {"LIB-11": 429, "LIB-12": 500, "LIB-13": "html page", "LIB-14": "lost reply"}.items():
        lib.site.fail_next(fault, 2, method="POST", path="/comment")
        lib.site.add_issue(key, "Catalogue", POOR_STORY)
        lib.run_pending_jobs(allow_failures=True)
        assert len(lib.get_bot_comments(key)) == 1, fault
    assert not lib.get_jobs(state="failed")


def test_a_job_that_keeps_failing_stays_visible_and_can_be_retried(cloud_lib):
    cloud_lib.site.fail_next(500, 1000)
    cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY)
    cloud_lib.run_pending_jobs(allow_failures=True)
    (failed,) = cloud_lib.get_jobs(state="failed")
    assert "500" in failed.outcome
    cloud_lib.site.faults.scheduled.clear()
    cloud_lib.services.inbox.retry(failed.id)
    cloud_lib.run_pending_jobs()
    assert cloud_lib.get_bot_comments("LIB-3") and not cloud_lib.get_jobs(state="failed")


def test_a_dry_run_records_and_writes_nothing(cloud_lib):
    cloud_lib.start(dry_run=True)
    edit_story(cloud_lib)
    replace_page_text(cloud_lib.site, cloud_lib.page, "at most 8", "at most 12")
    cloud_lib.send_command("LIB-1", "apply")
    assert not cloud_lib.get_write_requests()
    assert "Storytrace · review" in cloud_lib.dump_database() and "Storytrace · alert" in cloud_lib.dump_database()


def test_criteria_in_a_custom_field_count(bot):
    story, criteria = GOOD_STORY.split("\n\nh3. Acceptance criteria\n")
    bot.start(jira=bot.site.get_jira_settings(criteria_field="Acceptance Criteria"))
    bot.site.add_issue("LIB-1", "Change e-mail address", story, criteria=criteria)
    bot.run_pending_jobs()
    assert not bot.get_write_requests()


def test_a_contradiction_with_the_page_is_quoted(cloud_lib):
    edit_story(cloud_lib, "LIB-1", LOAN_STORY.replace("8 books", "10 books"))
    assert "A member may borrow at most 8 books at a time." in cloud_lib.get_bot_comments("LIB-1", "review")[0]


def test_code_findings_are_posted_during_a_model_outage_and_the_model_is_retried(cloud_lib):
    chat = ScriptedChat(ModelUnavailableError("The model is down"))
    cloud_lib.start(chat)
    edit_story(cloud_lib)
    assert "user-friendly" in cloud_lib.get_bot_comments("LIB-3")[0]
    chat.replies, prompt_count = ["not JSON"], len(chat.prompts)
    cloud_lib.run_delayed_jobs()
    assert len(chat.prompts) > prompt_count
    assert len(cloud_lib.get_bot_comments("LIB-3")) == 1 and not cloud_lib.get_jobs(state="later")


def test_an_exhausted_budget_stops_model_calls_but_not_the_review(cloud_lib):
    chat = ScriptedChat("not JSON")
    cloud_lib.start(chat, llm={"daily_tokens": 0})
    edit_story(cloud_lib)
    assert cloud_lib.get_bot_comments("LIB-3") and not chat.prompts


def test_a_cosmetic_edit_costs_no_model_call_and_no_write(cloud_lib):
    chat = ScriptedChat("not JSON")
    cloud_lib.start(chat)
    edit_story(cloud_lib)
    before = len(chat.prompts), len(cloud_lib.get_write_requests())
    edit_story(cloud_lib, text=POOR_STORY.replace("search", "*search*"))
    edit_story(cloud_lib, text=POOR_STORY.replace(". ", ".  "))
    cloud_lib.site.edit_issue("LIB-3", status="In Progress")
    cloud_lib.run_pending_jobs()
    assert (len(chat.prompts), len(cloud_lib.get_write_requests())) == before


def test_a_review_of_text_edited_during_the_model_call_is_discarded(cloud_bot):
    def edit_during_request(prompt, result):
        cloud_bot.site.edit_issue("LIB-2", description=GOOD_STORY)
        return "not JSON"

    populate_site(cloud_bot.site)
    cloud_bot.start(ScriptedChat(edit_during_request))
    edit_story(cloud_bot, "LIB-2")
    assert not cloud_bot.get_write_requests()
