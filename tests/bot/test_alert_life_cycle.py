"""Alerts across several edits: moves between pages, reverts, tickets that lag behind, and the model's part."""

import pytest
from sqlalchemy import select

from bot.services.release.report import build_release_report
from bot.store.tables import AlertRow, CitationRow, EditOutcomeRow, LinkRow
from connectors.models.language_model import ModelUnavailableError
from tests.bot.library_project import LOAN_STORY, SPEC, replace_page_text
from tests.bot.test_alerts import edit_page, get_alerted_keys, get_summary
from tests.impact_model import create_impact_model
from tests.running_bot import SPACE, to_storage
from tests.scripted_model import ScriptedChat

LOANS, OTHER_SECTIONS = SPEC[: SPEC.index("## Reservations")], SPEC[SPEC.index("## Reservations") :]
WELCOME = "## Welcome\n\nThe building has a lift.\n\n"


def set_page(bot, page, markdown):
    bot.site.edit_page(page, to_storage(markdown))
    bot.run_pending_jobs()


def set_story(bot, text):
    bot.site.edit_issue("LIB-1", description=LOAN_STORY.replace("at most 8 books", text))
    bot.run_pending_jobs()


def get_active_alerts(bot):
    return bot.database.fetch_all(select(AlertRow).where(AlertRow.state.in_(("open", "held", "unplaced"))))


def get_gaps(bot):
    return [gap for findings in bot.database.fetch_all(select(EditOutcomeRow.findings)) for gap in findings.gaps]


@pytest.fixture
def target(cloud_lib):
    page = cloud_lib.site.add_page(SPACE, "Handbook", to_storage(WELCOME))
    cloud_lib.run_pending_jobs()
    return page


def test_a_ticket_edited_to_an_intermediate_version_is_not_resolved(cloud_lib):
    edit_page(cloud_lib)
    edit_page(cloud_lib, "at most 12", "at most 3")
    set_story(cloud_lib, "at most 12 books")
    replaced, current = cloud_lib.get_bot_comments("LIB-1", "alert")
    assert replaced.startswith("Replaced") and "at most 3 books at a time" in current
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Applied")
    assert cloud_lib.get_bot_comments("LIB-1", "alert")[1].startswith("Resolved")


def test_an_item_that_was_alerted_about_a_sentence_is_told_of_its_next_edit(cloud_lib):
    edit_page(cloud_lib, "at most 8", "at most 5")
    cloud_lib.send_command("LIB-1", "done")
    edit_page(cloud_lib, "at most 5", "at most 6")
    closed, current = cloud_lib.get_bot_comments("LIB-1", "alert")
    assert closed.startswith("Closed") and "at most 6" in current and not get_gaps(cloud_lib)


def test_a_section_that_is_pasted_and_then_cut_alerts_nobody_and_keeps_its_links(cloud_lib, target):
    cloud_lib.send_command("LIB-1", f"link {cloud_lib.page}")
    set_page(cloud_lib, target, WELCOME + LOANS)
    set_page(cloud_lib, cloud_lib.page, OTHER_SECTIONS)
    assert not (get_alerted_keys(cloud_lib) or get_active_alerts(cloud_lib) or get_gaps(cloud_lib))
    assert "person" in cloud_lib.database.fetch_all(select(LinkRow.origin).filter_by(source=target, item="LIB-1"))
    set_page(cloud_lib, target, WELCOME + LOANS.replace("at most 8", "at most 12"))
    assert "12 books" in cloud_lib.get_bot_comments("LIB-1", "alert")[0]


def test_a_cut_section_waits_for_its_paste_on_a_new_page(cloud_lib, monkeypatch):
    monkeypatch.setattr("bot.services.impact.REMOVAL_DELAY_FACTOR", 10**12)
    cloud_lib.start(quiet_seconds=1e-6)
    set_page(cloud_lib, cloud_lib.page, OTHER_SECTIONS)
    cloud_lib.site.add_page(SPACE, "Loans", to_storage(LOANS))
    cloud_lib.run_pending_jobs()
    cloud_lib.run_delayed_jobs()
    assert not cloud_lib.get_write_requests() and not get_gaps(cloud_lib)


def test_a_late_paste_withdraws_the_alerts_of_the_cut(cloud_lib, target):
    set_page(cloud_lib, cloud_lib.page, OTHER_SECTIONS)
    (alert,) = cloud_lib.get_bot_comments("LIB-1", "alert")
    assert "Check this" in alert and "storytrace apply" not in alert
    set_page(cloud_lib, target, WELCOME + LOANS)
    assert cloud_lib.get_bot_comments("LIB-1", "alert")[0].startswith("Withdrawn")
    assert "no change in meaning" in get_summary(cloud_lib).text
    assert not (get_active_alerts(cloud_lib) or get_gaps(cloud_lib))


def test_an_open_alert_survives_the_move_of_its_section_until_the_text_changes_there(cloud_lib, target):
    edit_page(cloud_lib)
    expected, loans = cloud_lib.get_bot_comments("LIB-1", "alert"), LOANS.replace("at most 8", "at most 12")
    set_page(cloud_lib, target, WELCOME + loans)
    set_page(cloud_lib, cloud_lib.page, OTHER_SECTIONS)
    assert cloud_lib.get_bot_comments("LIB-1", "alert") == expected
    set_page(cloud_lib, target, WELCOME + loans.replace("at most 12", "at most 15"))
    alerts = cloud_lib.get_bot_comments("LIB-1", "alert")
    assert "at most 15" in alerts[-1] and "can borrow at most 12" not in str(alerts)


@pytest.mark.parametrize("markdown", ["", SPEC.replace("may borrow at most 8", "may never borrow 8")])
def test_a_revert_leaves_no_alert_no_gap_and_a_true_summary(cloud_lib, markdown):
    set_page(cloud_lib, cloud_lib.page, markdown)
    assert get_active_alerts(cloud_lib)
    set_page(cloud_lib, cloud_lib.page, SPEC)
    assert not (get_active_alerts(cloud_lib) or get_gaps(cloud_lib))
    assert "an earlier version was restored" in get_summary(cloud_lib).text


def test_a_sentence_that_is_restored_after_another_edit_withdraws_its_alert(cloud_lib):
    sentence = "A member may borrow at most 8 books at a time. "
    edit_page(cloud_lib, sentence, "")
    edit_page(cloud_lib, "EUR 0.20", "EUR 0.50")
    edit_page(cloud_lib, "A loan lasts", f"{sentence}A loan lasts")
    assert cloud_lib.get_bot_comments("LIB-1", "alert")[0].startswith("Withdrawn")


def test_a_revert_alerts_a_ticket_that_had_followed_the_edit(cloud_lib):
    edit_page(cloud_lib)
    cloud_lib.send_command("LIB-1", "apply")
    edit_page(cloud_lib, "at most 12", "at most 8")
    assert "can borrow at most 8 books" in cloud_lib.get_bot_comments("LIB-1", "alert")[-1]


def start_with_model(bot, replacements):
    """Start the bot with a model that fails every call but those of the impact agent, and return their prompts."""
    _, impact_chat = create_impact_model(replacements)
    state = {"error": None}

    def reply(prompt, result):
        is_impact = result.__name__.startswith("Impact") or "specification's edit" in prompt
        return (state["error"] or impact_chat("", [{"content": prompt}], result, 0)) if is_impact else "not JSON"

    bot.start(ScriptedChat(reply))
    return impact_chat.prompts, state


def test_a_models_alert_costs_no_further_call_and_is_resolved_when_applied(cloud_lib):
    prompts, _ = start_with_model(cloud_lib, {"at most 8": "at most 12"})
    edit_page(cloud_lib)
    assert len(prompts) == 3 and get_alerted_keys(cloud_lib) == {"LIB-1"}
    (outcome,) = cloud_lib.database.fetch_all(select(EditOutcomeRow.findings))
    assert [entry.item for entry in outcome.withdrawn] == ["LIB-5"]
    edit_page(cloud_lib, "21 days", "three weeks")
    cloud_lib.send_command("LIB-1", "status")
    cloud_lib.run_job("page", cloud_lib.page)
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Applied")
    assert cloud_lib.get_bot_comments("LIB-1", "alert")[0].startswith("Resolved")
    assert not [prompt for prompt in prompts[3:] if "In: Loans" in prompt]


def test_a_models_alert_cites_what_the_model_read_and_outlasts_its_outage(cloud_lib):
    _, state = start_with_model(cloud_lib, {"at most 8": "at most 12", "Order 8": "Order 12"})
    edit_page(cloud_lib)
    story, task = (f"issue:{cloud_lib.site.issues[key].id}" for key in ("LIB-1", "LIB-4"))
    assert task in cloud_lib.database.fetch_all(select(CitationRow.cited).filter_by(target=story))
    state["error"] = ModelUnavailableError("Down")
    cloud_lib.site.edit_issue("LIB-4", description="Order 8 shelves for the attic.")
    replace_page_text(cloud_lib.site, cloud_lib.page, "EUR 0.20", "EUR 0.50")
    cloud_lib.run_pending_jobs()
    assert cloud_lib.site.issues["LIB-4"].labels


def test_the_release_report_has_the_resolved_and_the_withdrawn_part_of_an_alert(cloud_lib):
    def build_report():
        return build_release_report(cloud_lib.services, cloud_lib.services.settings.pairings[0], "project", "", "")

    story = f"{LOAN_STORY}\n* A loan lasts 21 days."
    cloud_lib.site.edit_issue("LIB-1", description=story)
    cloud_lib.run_pending_jobs()
    edited = SPEC.replace("at most 8", "at most 12").replace("5 days", "6 days")
    set_page(cloud_lib, cloud_lib.page, edited.replace("21 days", "28 days"))
    cloud_lib.site.edit_issue("LIB-1", description=story.replace("8 books", "12 books"))
    cloud_lib.run_pending_jobs()
    report = build_report()
    (alert,) = (entry for entry in report.active_alerts if entry.ticket == "LIB-1")
    assert [change.after for change in alert.changes] == ["A loan lasts 28 days."]
    linked = [entry.change.after for entry in report.changes if alert.id in entry.alert_ids]
    assert linked == ["A member may borrow at most 12 books at a time.", "A loan lasts 28 days."]

    set_page(cloud_lib, cloud_lib.page, edited)
    (alert,) = build_report().closed_alerts
    assert (alert.state, alert.source.version) == ("withdrawn", "2")
    assert {change.after for change in alert.changes} == set(linked)
