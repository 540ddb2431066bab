"""Submitting macro questions and polling their results."""

import logging
import threading
import time

from sqlalchemy import select, update

from bot.macro import question_executor
from bot.store.macro_questions import RESULT_TTL_SECONDS, MacroQuestionRow
from bot.store.tables import ModelReplyRow, TokenUsageRow
from bot.web.app import create_app
from tests.agents.qa.scripted_replies import reply_with
from tests.bot.macro.macro_client import MacroClient, extract_text, join_question_threads, start_with_macro
from tests.running_bot import SPACE, to_storage
from tests.scripted_model import ScriptedChat

LOAN_PERIOD_QUESTION = "How long may a member keep a book?"
QUESTION_BODY = {"question": LOAN_PERIOD_QUESTION}


def test_an_answer_quotes_the_page_and_links_to_the_heading(bot, add_loans_page):
    page = add_loans_page(bot)
    result = MacroClient(start_with_macro(bot), "ann", page).ask(LOAN_PERIOD_QUESTION)
    assert "A member may keep a book for 21 days." in extract_text(result)
    anchor = "Loan-period" if bot.site.cloud else "Lending-Loanperiod"
    assert f'href="{bot.site.get_page_url(page)}#{anchor}"' in result["html"]


def test_the_scope_is_the_page_its_tree_or_its_space(bot):
    def add_page(title, parent=None, space=SPACE):
        return bot.site.add_page(space, title, to_storage(f"The locker rule of {title} applies."), parent=parent)

    page = add_page("Harbour")
    add_page("Meadow", bot.site.add_folder(SPACE, "Branches", parent=page))
    add_page("Summit")
    add_page("Canyon", space="OTHER")
    ann = MacroClient(start_with_macro(bot, pairing={"spaces": [SPACE, "OTHER"]}), "ann", page)

    def search_titles(scope):
        text = extract_text(ann.ask("search for locker rule", scope=scope))
        return [title for title in ("Harbour", "Meadow", "Summit", "Canyon") if title in text]

    assert search_titles("page") == ["Harbour"]
    assert search_titles("tree") == ["Harbour", "Meadow"]
    assert search_titles("space") == ["Harbour", "Meadow", "Summit"]


def test_follow_up_uses_the_previous_question(cloud_bot, add_loans_page):
    page = add_loans_page(cloud_bot)
    cloud_bot.site.edit_page(page, cloud_bot.site.pages[page].storage.replace("21 days", "28 days"), by="maria")
    text = extract_text(
        MacroClient(start_with_macro(cloud_bot), "ann", page).ask("Who changed that?", earlier=[LOAN_PERIOD_QUESTION])
    )
    assert "Maria" in text and "21" in text and "28" in text


def test_page_text_is_html_escaped(cloud_bot):
    page = cloud_bot.site.add_page(SPACE, "<b>Tags</b>", "<p>The editor rejects &lt;script&gt; tags.</p>")
    html = MacroClient(start_with_macro(cloud_bot), "ann", page).ask("search for editor tags")["html"]
    assert "&lt;script&gt;" in html and "<script" not in html and "<b>" not in html


def test_result_is_private_to_its_user_and_served_by_any_process(bot, add_loans_page):
    page = add_loans_page(bot)
    ann, ben = MacroClient(start_with_macro(bot), "ann", page), MacroClient(bot, "ben", page)
    result = ann.ask(LOAN_PERIOD_QUESTION)
    assert ben.call_api(f"results/{ann.last_id}").status_code == 404
    ann.client = create_app(bot.services).test_client()
    assert ann.get_result().json == result


def test_rate_limit_applies_per_user_across_processes(bot, add_loans_page):
    page = add_loans_page(bot)
    ann = MacroClient(start_with_macro(bot, per_minute=2), "ann", page)
    ann.ask(LOAN_PERIOD_QUESTION)
    ann.client = create_app(bot.services).test_client()
    ann.generate_scenarios()
    refused = ann.call_api("questions", QUESTION_BODY)
    assert refused.status_code == 429 and "2 questions a minute" in refused.json["error"]
    MacroClient(bot, "ben", page).ask(LOAN_PERIOD_QUESTION)
    bot.database.execute(update(MacroQuestionRow).values(asked=time.time() - 61))
    ann.ask(LOAN_PERIOD_QUESTION)


def test_slow_model_reports_progress_and_pending_questions_are_limited(cloud_bot, add_loans_page, monkeypatch):
    monkeypatch.setattr(question_executor, "MAX_PENDING_QUESTIONS", 4)
    reached, resume = threading.Event(), threading.Event()

    def block_until_resumed(prompt, result):
        reached.set()
        resume.wait()
        return {"claims": []}

    page = add_loans_page(cloud_bot)
    start_with_macro(cloud_bot, ScriptedChat(block_until_resumed))
    ann, ben = MacroClient(cloud_bot, "ann", page), MacroClient(cloud_bot, "ben", page)
    try:
        first = ann.submit("questions", QUESTION_BODY)
        assert reached.wait(60)
        assert ann.call_api(f"results/{first}").json == {
            "state": "working",
            "status": "Reading the request",
        }
        assert [ann.call_api("questions", QUESTION_BODY).status_code for _ in range(3)] == [202, 202, 429]
        assert [ben.call_api("questions", QUESTION_BODY).status_code for _ in range(2)] == [202, 503]
    finally:
        resume.set()
        join_question_threads()
    assert "21 days" in extract_text(ben.ask(LOAN_PERIOD_QUESTION))


def test_question_fails_after_heartbeat_timeout(cloud_bot, add_loans_page):
    page = add_loans_page(cloud_bot)
    ann = MacroClient(start_with_macro(cloud_bot), "ann", page)
    last_seen = time.time() - question_executor.HEARTBEAT_TIMEOUT_SECONDS - 1
    cloud_bot.database.save(MacroQuestionRow(id="lost", asker=cloud_bot.site.get_account_id("ann"), seen=last_seen))
    result = ann.call_api("results/lost").json
    assert result["state"] == "failed" and "Ask again" in result["status"]


def test_expired_results_are_rejected_and_purged(cloud_bot, add_loans_page):
    page = add_loans_page(cloud_bot)
    ann = MacroClient(start_with_macro(cloud_bot), "ann", page)
    ann.ask(LOAN_PERIOD_QUESTION)
    cloud_bot.database.execute(update(MacroQuestionRow).values(seen=time.time() - RESULT_TTL_SECONDS - 1))
    assert ann.get_result().status_code == 404
    ann.ask(LOAN_PERIOD_QUESTION)
    assert cloud_bot.database.fetch_all(select(MacroQuestionRow.id)) == [ann.last_id]


def test_timer_purges_the_last_result(cloud_bot, add_loans_page, monkeypatch):
    monkeypatch.setattr(question_executor, "RESULT_TTL_SECONDS", -1)
    page = add_loans_page(cloud_bot)
    MacroClient(start_with_macro(cloud_bot), "ann", page).submit("scenarios", {})
    join_question_threads()
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer) and thread.interval == 0:
            thread.join()
    assert not cloud_bot.database.fetch_all(select(MacroQuestionRow))


def test_no_token_question_or_model_reply_is_stored_or_logged(bot, add_loans_page, caplog):
    caplog.set_level(logging.DEBUG)
    page = add_loans_page(bot)
    ann = MacroClient(start_with_macro(bot, ScriptedChat(reply_with())), "ann", page)
    ann.ask(LOAN_PERIOD_QUESTION)
    persisted_text = bot.dump_database() + caplog.text
    assert bot.site.get_token("ann") not in persisted_text and LOAN_PERIOD_QUESTION not in persisted_text
    assert bot.database.fetch_all(select(TokenUsageRow)) and not bot.database.fetch_all(select(ModelReplyRow))


def test_unexpected_exception_message_is_not_exposed(cloud_bot, add_loans_page):
    page = add_loans_page(cloud_bot)
    ann = MacroClient(start_with_macro(cloud_bot, ScriptedChat(RuntimeError("21 days"))), "ann", page)
    ann.submit("questions", QUESTION_BODY)
    result = ann.get_result().json
    assert result["state"] == "failed" and "21 days" not in result["status"]


def test_invalid_requests_return_json_errors(bot, add_loans_page):
    page = add_loans_page(bot)
    ann = MacroClient(start_with_macro(bot), "ann", page)
    for request_options, status, reason in (
        ({"json": {"question": " ? "}}, 400, "empty"),
        ({"json": {"question": "word " * 500}}, 400, "longer than"),
        ({"json": QUESTION_BODY | {"scope": "site"}}, 400, "scope"),
        ({"json": [LOAN_PERIOD_QUESTION]}, 400, "JSON object"),
        ({"data": b"\xff{"}, 400, "JSON object"),
        ({"json": {"question": "x" * 200_000}}, 413, ""),
    ):
        response = ann.call_api("questions", **request_options)
        assert response.status_code == status and reason in response.json["error"]
    assert ann.call_api("results/%00").status_code == 404
    assert not bot.database.fetch_all(select(MacroQuestionRow))


def test_there_are_no_routes_without_settings(bot):
    client = bot.start().client
    assert {client.get(path).status_code for path in ("/macro/", "/macro/api/chapters", "/macro/sign-in")} == {404}
