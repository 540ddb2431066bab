"""The writing contract of the three tools, against the fake site."""

import random
from contextlib import suppress
from dataclasses import astuple, replace
from itertools import count

import pytest
from flask import request

from bot.demo.site import SiteStep
from bot.demo.site.faults import Fault
from connectors.atlassian.errors import SiteRefusedError, SiteUnavailableError
from connectors.records import Step, TestCase
from connectors.test_management.errors import StaleTestError, UpdateRefusedError
from connectors.test_management.planning import plan_update

STEPS = [("Open the order", "", "It is paid"), ("Refund 5 EUR", "Visa", "It is refunded"), ("Sign out", "", "")]
NEW_TEST = TestCase("", "Refund twice", "An order is paid", (Step("Refund *5* <EUR>", "", "Done"), Step("Repeat")))
xray_only = pytest.mark.parametrize("tool", ["xray-cloud", "xray-datacenter"], indirect=True)


def plan_changes(tool, id, **changes):
    original = tool.client.read_test(id)
    return original, plan_update(original, replace(original.to_test_case(), **changes))


def build_steps(rows):
    return tuple(Step(*row) for row in rows)


def split_words(steps):
    return [[cell.split() for cell in astuple(step)] for step in steps]


def remove_step_ids(record):
    return record.model_copy(update={"steps": tuple(step.model_copy(update={"id": ""}) for step in record.steps)})


def lose_reply(tool, monkeypatch, write_index):
    """Lose the reply to the write with `write_index`, counted from now."""
    indices = count()

    def select_fault(method, path):
        return Fault("lost reply") if tool.is_write(request) and next(indices) == write_index else None

    monkeypatch.setattr(tool.site.faults, "select_fault", select_fault)


@pytest.mark.parametrize("is_undone_halfway", [False, True])
def test_a_lost_reply_at_any_write_converges(tool, monkeypatch, is_undone_halfway):
    rows = [STEPS[0], ("Refund 7 EUR", "", "It is refunded"), STEPS[2]]
    rows[3 if tool.is_zephyr else 1 : 1] = [("Check the mail", "", ""), ("Wait", "", "")]
    for write_index in count():
        key, id = tool.add_test(STEPS)
        original, target = plan_changes(tool, id, title="Refund more", steps=build_steps(rows))
        lose_reply(tool, monkeypatch, write_index)
        with suppress(SiteUnavailableError):
            tool.client.write_test(original, target)
            break
        if not is_undone_halfway:
            tool.client.write_test(original, target)
            assert (tool.site.get_test(key).title, tool.get_cells(key)) == ("Refund more", rows)
            lose_reply(tool, monkeypatch, write_index)
            with pytest.raises(SiteUnavailableError):
                tool.client.write_test(target, original)
        tool.client.write_test(target, original)
        assert tool.client.read_test(id) == original
    assert write_index == (2 if tool.is_zephyr else 5)


def test_an_edit_keeps_everything_else_and_is_written_once(tool):
    called_key, _ = tool.add_test(STEPS)
    first = SiteStep("Refund 5 EUR", "", "", ["receipt.png"], {"Role": "Clerk"})
    key, id = tool.add_test([first, SiteStep(called_test=called_key)], labels=["smoke"], custom_fields={"Area": "Pay"})
    tool.site.required_step_fields = ["Role"]
    call = tool.client.read_test(id).to_test_case().steps[1]
    original, target = plan_changes(tool, id, title="Refund more", steps=(Step("Refund 7 EUR"), call))
    for _ in range(2):
        tool.client.write_test(original, target)
    test = tool.site.get_test(key)
    assert replace(test.steps[0], id="") == replace(first, action="Refund 7 EUR")
    assert (test.steps[1].called_test, test.labels, test.custom_fields) == (called_key, ["smoke"], {"Area": "Pay"})
    assert tool.client.read_test(id) == target and len(tool.list_writes()) == 2


@pytest.mark.parametrize("change", ["step", "new step", "removed step", "title", "deletion", "custom field"])
def test_a_stale_update_writes_nothing(tool, change):
    key, id = tool.add_test(STEPS)
    original, target = plan_changes(tool, id, steps=build_steps([STEPS[0], ("Refund 7 EUR",), STEPS[2]]))
    {
        "step": lambda: tool.site.edit_test_step(key, 1, action="Refund 6 EUR"),
        "new step": lambda: tool.site.edit_test(key, steps=[*STEPS, ("Wait",)]),
        "removed step": lambda: tool.site.edit_test(key, steps=STEPS[:2]),
        "title": lambda: tool.site.edit_test(key, title="Other"),
        "deletion": lambda: tool.site.delete_test(key),
        "custom field": lambda: tool.site.edit_test_step(key, 1, custom_fields={"Role": "Clerk"}),
    }[change]()
    with pytest.raises(StaleTestError):
        tool.client.write_test(original, target)
    assert not tool.list_writes()


@xray_only
def test_undo_does_not_remove_a_step_that_got_an_attachment(tool):
    key, id = tool.add_test(STEPS[:2])
    original, target = plan_changes(tool, id, steps=build_steps(STEPS))
    tool.client.write_test(original, target)
    tool.site.edit_test_step(key, 2, attachments=["proof.png"])
    with pytest.raises(StaleTestError):
        tool.client.write_test(target, original)
    assert tool.get_cells(key) == STEPS


@xray_only
def test_a_users_removal_is_not_mistaken_for_a_half_done_write(tool):
    key, id = tool.add_test(STEPS)
    original, target = plan_changes(tool, id, steps=build_steps(STEPS[1:]))
    tool.site.edit_test(key, steps=STEPS[:2])
    with pytest.raises(StaleTestError):
        tool.client.write_test(original, target)


def test_a_missing_required_field_leaves_the_test_unchanged(tool):
    key, id = tool.add_test([SiteStep("Pay", custom_fields={"Role": "Clerk"})])
    tool.site.required_step_fields = ["Role"]
    with pytest.raises((UpdateRefusedError, SiteRefusedError)):
        tool.client.write_test(*plan_changes(tool, id, title="Other", steps=(Step("Pay twice"), Step("Wait"))))
    assert (tool.site.get_test(key).title, tool.get_cells(key)) == ("Refund", [("Pay", "", "")])


@pytest.mark.parametrize(
    ("tool", "kind"),
    [("xray-cloud", "gherkin"), ("xray-cloud", "generic"), ("zephyr-cloud", "gherkin")],
    indirect=["tool"],
)
def test_a_script_is_edited_by_line(tool, kind):
    script = "Given an order\n\n  When I refund 5 EUR\n  Then it is refunded\n"
    key, id = tool.add_test(kind=kind, script=script)
    lines = ["Given an order", "When I refund 7 EUR", "Then it is refunded", "And a mail is sent"]
    original, target = plan_changes(tool, id, steps=tuple(map(Step, lines)))
    tool.client.write_test(original, target)
    assert tool.site.get_test(key).script == script.replace("5", "7") + "  And a mail is sent\n"
    tool.client.write_test(target, original)
    assert tool.client.read_test(id) == original


@pytest.mark.parametrize("tool", ["zephyr-cloud"], indirect=True)
def test_zephyr_precondition_and_plain_script_are_written(tool):
    key, id = tool.add_test(kind="text", script="Pay <b>5</b>", precondition="<i>Two</i> orders", objective="Refunds")
    tool.client.write_test(*plan_changes(tool, id, precondition="Three orders", steps=(Step("Pay 7"),)))
    test = tool.site.get_test(key)
    assert (test.script, test.precondition, test.objective) == ("Pay <b>7</b>", "<i>Three</i> orders", "Refunds")


def test_random_updates_are_written_and_undone_exactly(tool):
    generator, written_count = random.Random(0), 0
    words = ["pay", "5 EUR", "-5", "a*b*", "<b>", "x|y", "[z]", "{code}", "&amp;", "größer", "1."]

    def generate_text():
        return " ".join(generator.choices(words, k=generator.randint(1, 4)))

    formatted = "Pay <b>5 EUR</b> now<img src='a.png'>" if tool.is_zephyr else "Pay *5 EUR* now !a.png!"
    for _ in range(12):
        _, id = tool.add_test(generator.choices([*STEPS, (formatted, "", "Done")], k=generator.randint(1, 4)))
        steps = list(tool.client.read_test(id).to_test_case().steps)
        for operation in generator.choices(["edit", "edit", "insert", "append", "remove"], k=2):
            index = generator.randrange(len(steps)) if steps else 0
            if operation == "edit" and steps:
                steps[index] = replace(steps[index], action=f"{steps[index].action} {generate_text()}")
            elif operation == "remove":
                del steps[index : index + 1]
            else:
                steps.insert(index if operation == "insert" else len(steps), Step(generate_text(), "", generate_text()))
        try:
            original, target = plan_changes(tool, id, steps=tuple(steps))
        except UpdateRefusedError:
            continue
        tool.client.write_test(original, target)
        assert split_words(tool.client.read_test(id).to_test_case().steps) == split_words(steps)
        tool.client.write_test(target, original)
        assert remove_step_ids(tool.client.read_test(id)) == remove_step_ids(original)
        written_count += 1
    assert written_count >= (4 if tool.is_zephyr else 12)


@pytest.mark.parametrize("is_search_outdated", [False, True])
def test_creation_is_idempotent_after_a_lost_reply_at_any_write(tool, monkeypatch, is_search_outdated):
    if is_search_outdated:
        monkeypatch.setattr("bot.demo.site.api.jira_search.search_issues", lambda jql, user: [])
    for write_index in count():
        lose_reply(tool, monkeypatch, write_index)
        is_complete = False
        with suppress(SiteUnavailableError):
            is_complete = bool(tool.client.create_test("PAY", NEW_TEST, tool.story_id, f"marker {write_index}"))
        created = tool.connect().create_test("PAY", NEW_TEST, tool.story_id, f"marker {write_index}")
        assert len(tool.site.list_tests(tool.name)) == write_index + 1
        assert [issue.key for issue in tool.site.list_covered_issues(created.key)] == ["PAY-1"]
        tool.site.get_test(created.key).visible_from = None
        assert tool.client.read_test(created.id).to_test_case().steps == NEW_TEST.steps
        if is_complete:
            break
    assert write_index == (1 if tool.name == "xray-cloud" else 3)


def test_repeated_creation_keeps_a_users_edit(tool):
    created = tool.client.create_test("PAY", NEW_TEST, tool.story_id, "marker")
    tool.site.edit_test(created.key, title="Renamed", steps=[("Mine", "", "")])
    assert tool.client.create_test("PAY", NEW_TEST, tool.story_id, "marker") == created
    assert tool.get_cells(created.key) == [("Mine", "", "")]


@pytest.mark.parametrize("tool", ["xray-cloud"], indirect=True)
@pytest.mark.parametrize(("direction", "relation"), [("inward", "blocks"), ("outward", "is blocked by")])
def test_the_coverage_link_has_the_projects_type_and_direction(tool, direction, relation):
    tool.site.xray_coverage_link = ("blocks", direction)
    for _ in range(2):  # the second call restores the missing link
        issue = tool.site.issues[tool.client.create_test("PAY", NEW_TEST, tool.story_id, "marker").key]
        assert [(name, other.key) for name, other in tool.site.get_links(issue)] == [(relation, "PAY-1")]
        assert issue.text == "Precondition: An order is paid"
        tool.site.edit_issue(issue.key, links=[])
