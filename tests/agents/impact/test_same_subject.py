"""A value gets wording only for the same subject, and a ticket's dependent lines are updated or flagged."""

from dataclasses import replace

import pytest

from agents.impact.assess import KnownLinks, assess_impact
from agents.trace.work_items import WorkItems
from bot.messages.impact_report import build_impact_report
from connectors.files.prose import read_prose
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_text
from connectors.models.embeddings import Embedder
from connectors.records import Step, TestCase, Ticket

SPEC = """# Garage
- Invoices are kept for 90 days.
- A driver may register at most 4 vehicles.
- The barrier closes after 20 seconds.
- Parking costs EUR 3 per hour.
- Reservierungen sind innerhalb von 12 Tagen kostenlos.
"""
RETENTION, VEHICLES, PRICE = ("90 days", "60 days"), ("4 vehicles", "7 vehicles"), ("EUR 3", "EUR 5")


def create_ticket(title, *lines):
    return Ticket("G-1", title, read_prose("\n".join(f"- {line}" for line in lines)))


@pytest.fixture
def assess_item(embedder):
    def run(replacement, item, *, is_block_linked=False):
        old, new = (replace(read_markdown(text), id="spec") for text in (SPEC, SPEC.replace(*replacement)))
        work_items = WorkItems(embedder)
        work_items.put(item)
        by_block = {block.text: {"G-1"} for block in old.blocks if is_block_linked}
        return assess_impact(old, new, work_items, links=KnownLinks(by_block=by_block))

    return run


@pytest.mark.parametrize("is_block_linked", [False, True])
@pytest.mark.parametrize(
    ("title", "line"),
    [("Clean up", "Invoice drafts are kept for 90 days"), ("Drafts", "Draft PDF invoices expire after 90 days")],
)
def test_a_ticket_with_a_narrower_subject_is_a_suspect(assess_item, title, line, is_block_linked):
    (impact,) = assess_item(RETENTION, create_ticket(title, line), is_block_linked=is_block_linked).impacts
    assert (impact.confidence, impact.edits) == ("low", ())


@pytest.mark.parametrize(
    ("step", "expected_action"),
    [
        (Step("Drive through", "", "The bicycle barrier closes after 20 seconds"), "review"),
        (Step("Drive through", "", "The barrier closes after 20 seconds"), "modify"),
        (Step("Verify barrier closes after 20 seconds", "", "It is down"), "modify"),
    ],
)
def test_a_test_gets_wording_only_for_the_same_subject(assess_item, step, expected_action):
    (update,) = assess_item(("20 seconds", "45 seconds"), TestCase("G-1", "Closing", steps=(step,))).test_updates
    assert update.action == expected_action


@pytest.mark.parametrize("is_block_linked", [False, True])
@pytest.mark.parametrize(
    ("rule", "replacement", "title", "line"),
    [
        ("Waitlist capped at 10 people.", ("10", "6"), "Sauna counter", "Sauna is capped at 10 people"),
        ("Booking opens 7 days ahead.", ("7", "10"), "Squash", "Courts can be booked 7 days ahead"),
        ("QR code valid 60 seconds.", ("60", "20"), "Login", "SMS code is valid for 60 seconds"),
        ("Lockers auto-open after 4 hours.", ("4", "3"), "Faults", "Broken lockers get fixed within 4 hours"),
        ("pool car max 5 days per trip", ("5", "7"), "Pool car cleaning", "Valet comes every 5 days"),
        ("Report damage within 24 hours.", ("24", "12"), "Triage", "Garage answers a damage report within 24 hours"),
        ("| Vehicle | Day rate |\n|-|-|\n| Estate | EUR 80 |", ("80", "95"), "Trailer", "Day rate EUR 80"),
        ("| Vehicle | Day rate |\n|-|-|\n| Estate | EUR 80 |", ("80", "95"), "Wash", "Cleaning an estate costs EUR 80"),
        ("Die Belege werden 90 Tage gespeichert.", ("90", "60"), "Logs", "Die Protokolle werden 90 Tage gespeichert"),
        ("Das Guthaben verfällt nach 24 Monaten.", ("24", "36"), "Aktion", "Ein Gutschein verfällt nach 24 Monaten"),
    ],
)
def test_another_subject_gets_no_wording(embedder, rule, replacement, title, line, is_block_linked):
    old, new = (replace(read_markdown(text), id="spec") for text in (rule, rule.replace(*replacement)))
    same_subject = Ticket("G-2", "Rule", read_prose(next(old.blocks).labelled_text))
    work_items = WorkItems(embedder, [create_ticket(title, line), same_subject])
    links = KnownLinks(by_block={block.text: {"G-1"} for block in old.blocks if is_block_linked})
    impacts = assess_impact(old, new, work_items, links=links).impacts
    assert [impact.ticket for impact in impacts if impact.edits] == ["G-2"]


def test_an_item_with_a_removed_value_is_a_suspect_without_an_alert(assess_item):
    ticket = create_ticket("Cron", "Purge whatever is older than 90 days")
    assessment = assess_item(("- Invoices are kept for 90 days.\n", ""), ticket)
    (impact,) = assessment.impacts
    assert "than 90 days” Possibly related." in to_text(build_impact_report(assessment))
    assert (impact.confidence, impact.report_only, impact.quote) == (
        "low",
        True,
        "Purge whatever is older than 90 days",
    )


def test_a_replaced_value_about_another_subject_is_no_suspect(embedder):
    tickets = [
        create_ticket("Calendar", "The calendar shows the next 90 days"),
        Ticket("G-2", "Retention", read_prose("Invoices are kept for 90 days")),
    ]
    old, new = read_markdown(SPEC), read_markdown(SPEC.replace(*RETENTION))
    assert [impact.ticket for impact in assess_impact(old, new, WorkItems(embedder, tickets)).impacts] == ["G-2"]


@pytest.mark.parametrize(("name", "expected_count"), [("gate.maxSpeed", 1), ("gate.maxSpeedUp", 0), ("lane-2", 0)])
def test_an_item_with_an_identifier_that_the_page_lost_is_a_suspect(embedder, name, expected_count):
    text = "Cars in lane-2 slow down to gate.maxSpeed.\n\nTrucks use lane-2."
    old, new = read_markdown(text), read_markdown(text.replace("in lane-2 slow down to gate.maxSpeed", "must stop"))
    ticket = create_ticket("Deployment", f"Copy {name} from the staging configuration into the release notes")
    others = [Ticket("G-2", "Cars slow down", read_prose("Cars in the lane slow down to the gate's speed"))]
    impacts = assess_impact(old, new, WorkItems(embedder, [ticket, *others])).impacts
    assert sum(impact.ticket == "G-1" and impact.report_only for impact in impacts) == expected_count


def test_the_new_value_in_another_rule_does_not_cover_the_change(embedder):
    text = "A reserved book is held for 5 days.\n\nA borrowed book is due after 21 days."
    work_items = WorkItems(embedder, [create_ticket("Books", "A borrowed book is due after 21 days.")])
    assert assess_impact(read_markdown(text), read_markdown(text.replace("5 days", "21 days")), work_items).gaps


def test_a_tickets_boundary_value_moves_and_each_edit_is_reported(assess_item):
    lines = "A driver can register at most 4 vehicles", "A driver with 5 vehicles is refused"
    assessment = assess_item(VEHICLES, create_ticket("Register vehicles", *lines))
    (impact,) = assessment.impacts
    text = to_text(build_impact_report(assessment))
    assert impact.expected_digest
    assert f"“{lines[0]}” → “A driver can register at most 7 vehicles”" in text
    assert f"“{lines[1]}” → “A driver with 8 vehicles is refused”" in text


@pytest.mark.parametrize(
    ("replacement", "rule", "dependent_line"),
    [
        (RETENTION, "Invoices are kept for 90 days", "On day 91 the download fails"),
        (RETENTION, "Invoices are kept for 90 days", "The download fails after 91 days"),
        (PRICE, "Parking costs EUR 3 per hour", "A whole morning comes to EUR 12"),
        (("12 Tagen", "20 Tagen"), "Reservierungen sind innerhalb von 12 Tagen kostenlos", "Am 13. Tag nicht mehr"),
    ],
)
def test_a_dependent_line_is_flagged_before_and_after_the_proposal(assess_item, replacement, rule, dependent_line):
    other_lines = dependent_line, "The logo is under 2 MB", "The barrier closes after 20 seconds"
    proposal, suspect = assess_item(replacement, create_ticket("Story", rule, *other_lines)).impacts
    assert [edit.after for edit in proposal.edits] == [rule.replace(*replacement)] and not proposal.expected_digest
    assert (suspect.quote, suspect.confidence, suspect.report_only) == (dependent_line, "low", False)
    edited = create_ticket("Story", rule.replace(*replacement), *other_lines)
    assert [entry.quote for entry in assess_item(replacement, edited, is_block_linked=True).impacts] == [dependent_line]


def test_a_ticket_that_is_fully_updated_has_no_finding(assess_item):
    ticket = create_ticket("Retention", "Invoices are kept for 60 days", "On day 61 the download fails")
    assert not assess_item(RETENTION, ticket).impacts


def test_the_report_title_distinguishes_files_of_the_same_name(storytrace, tmp_path):
    paths = [tmp_path / name / "rules.md" for name in ("may", "june")]
    for path, text in zip(paths, (SPEC, SPEC.replace(*PRICE)), strict=True):
        path.parent.mkdir()
        path.write_text(text)
    storytrace("impact", *paths, "--report", tmp_path / "report.md")
    assert "may/rules.md to june/rules.md" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    "line",
    ["The monthly report lists unpaid reminders of the last 90 days", "Invoices are kept for 90 days (2160 hours)"],
)
def test_a_line_with_its_own_subject_or_two_notations_is_a_suspect(assess_item, line):
    (impact,) = assess_item(RETENTION, create_ticket("Invoices are kept", line), is_block_linked=True).impacts
    assert (impact.confidence, impact.edits) == ("low", ())


def test_a_line_that_repeats_the_rule_gets_wording_although_another_line_has_the_value(assess_item):
    rule, other_line = "Invoices are kept for 90 days.", "Camera recordings are deleted after 90 days."
    proposal, suspect = assess_item(RETENTION, create_ticket("Retention", other_line, rule)).impacts
    assert [(edit.before, edit.after) for edit in proposal.edits] == [(rule, "Invoices are kept for 60 days.")]
    assert (suspect.quote, suspect.confidence, proposal.expected_digest) == (other_line, "low", "")


@pytest.mark.parametrize("layout", ["{}", "```\n{}\n```"])
def test_a_huge_ticket_is_assessed_by_its_related_lines_and_never_embedded_whole(assess_item, monkeypatch, layout):
    lengths, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, texts: lengths.extend(map(len, texts)) or embed(self, texts))
    lines = [f"Worker w{number} started without errors. {'Log ' * 50}" for number in range(200)]
    text = "\n\n".join([*lines, "Invoices are kept for 90 days."])
    ticket = Ticket("G-1", "Import", read_markdown(layout.format(text)))
    assert not assess_item(VEHICLES, ticket).impacts
    (impact,) = assess_item(RETENTION, ticket).impacts
    assert [edit.after for edit in impact.edits] == ["Invoices are kept for 60 days."]
    (suspect,) = assess_item(("are kept", "are not kept"), ticket).impacts
    assert suspect.quote == "Invoices are kept for 90 days." and max(lengths, default=0) < 1000


@pytest.mark.parametrize("line_count", [30, 900])
def test_a_log_gets_few_suspects_and_hides_no_proposal_or_old_value(assess_item, line_count):
    log = [f"WARN driver sync job {1000 + index} was retried after 750 ms" for index in range(line_count)]
    rules = [f"A driver may register at most 4 vehicles{ending}" for ending in (".", "!")]
    old_value_line = "Fleet import stops at 4 vehicles for rental agencies"
    impacts = assess_item(VEHICLES, create_ticket("Vehicles", rules[0], *log, old_value_line, rules[1])).impacts
    assert {edit.before for impact in impacts for edit in impact.edits} == set(rules)
    suspects = [impact.quote for impact in impacts if impact.confidence == "low"]
    assert len(suspects) == 3 and suspects[0] == old_value_line
    assert not any(impact.expected_digest for impact in impacts)


def test_all_lines_of_a_large_ticket_that_restate_the_rule_get_a_proposal(assess_item):
    rules = [f"Invoices are kept for 90 days{'!' * index}" for index in range(60)]
    impacts = assess_item(RETENTION, create_ticket("Invoices", *rules, *["unrelated filler " * 30] * 90)).impacts
    assert {edit.before for impact in impacts for edit in impact.edits} == set(rules)
