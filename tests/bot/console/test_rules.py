from sqlalchemy import select

from bot.core.job_context import JobContext
from bot.services.rules import get_active_rules
from bot.store.revisions import load_latest_revision
from bot.store.tables import AlertRow, SourceRow
from tests.bot.console.console_client import start_and_sign_in
from tests.bot.library_project import replace_page_text
from tests.running_bot import SPACE, to_storage


def get_active_rule_texts(lib):
    source, document = lib.database.get(SourceRow, lib.page), load_latest_revision(lib.database, lib.page)
    with JobContext(lib.services).open_project("LIB") as view:
        return [rule.text for rule in get_active_rules(lib.services, view, source, source.revision, document)]


def test_decisions_change_the_active_rules(admin, lib):
    derived = get_active_rule_texts(lib)
    console_page = admin.get_page("/rules")
    assert console_page.get_texts("//article/h2") == derived != []

    console_page = admin.submit_form(console_page, "Confirm")
    assert "Confirmed 1" in console_page.text and get_active_rule_texts(lib) == derived
    console_page = admin.submit_form(console_page, "Save", wording=" Test each <limit>\r\ntwice. ")
    assert get_active_rule_texts(lib)[0] == console_page.get_texts("//article/h2")[0] == "Test each <limit> twice."
    console_page = admin.submit_form(console_page, "Reject")
    assert (
        get_active_rule_texts(lib) == derived[1:]
        and len(admin.get_page("/rules", state="rejected").get_texts("//article")) == 1
    )
    console_page = admin.submit_form(console_page, "Confirm")
    assert get_active_rule_texts(lib)[0] == "Test each <limit> twice."
    admin.submit_form(console_page, "Reset")
    assert get_active_rule_texts(lib) == derived
    assert len(admin.get_page("/commands", q="rule").rows) == 5


def test_empty_wording_or_deleted_rule_is_rejected(admin, lib):
    console_page = admin.get_page("/rules")
    assert admin.submit_form(console_page, "Save", wording=" ").status == 400
    assert "Confirmed 0" in admin.get_page("/rules").text
    lib.site.trash_page(lib.page)
    lib.run_pending_jobs()
    assert "no longer follows" in admin.submit_form(console_page, "Reject").text


def test_rejecting_a_rule_withdraws_its_proposals(cloud_bot):
    site, fees = cloud_bot.site, {"Atlas": 3, "Comic": 4, "Journal": 5}
    site.add_issue("LIB-1", "Deposits", "As a member, I want to pay the deposit of each medium.")
    for number, (name, fee) in enumerate(fees.items(), 2):
        steps = f"||Step||Expected result||\n|Borrow one {name}|The deposit is {fee} EUR|"
        site.add_issue(f"LIB-{number}", f"{name} deposit", steps, type="Test", links=[("tests", "LIB-1")])
    rows = "".join(f"| {name} | {fee} EUR |\n" for name, fee in fees.items())
    page = site.add_page(SPACE, "Deposits", to_storage(f"## Deposits\n\n| Medium | Deposit |\n|---|---|\n{rows}"))
    admin = start_and_sign_in(cloud_bot)
    replace_page_text(site, page, "</tbody>", "<tr><td>Globe</td><td>9 EUR</td></tr></tbody>")
    cloud_bot.run_pending_jobs()
    (alert,) = cloud_bot.database.fetch_all(select(AlertRow))
    assert (alert.state, [update.action for update in alert.findings.test_updates]) == ("open", ["add"])

    admin.submit_form(admin.get_page("/rules"), "Reject")
    cloud_bot.run_pending_jobs()
    alert = cloud_bot.database.get(AlertRow, alert.id)
    assert (alert.state, alert.findings.test_updates) == ("withdrawn", ())
