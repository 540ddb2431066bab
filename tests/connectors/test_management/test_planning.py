from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.records import Step
from connectors.test_management.errors import UpdateRefusedError
from connectors.test_management.planning import plan_update
from connectors.test_management.records import SharedPrecondition, ToolStep, ToolTest
from connectors.test_management.rich_text import edit_markup, read_markup, render_text

OPEN, PAY = ToolStep(action="Open the order"), ToolStep(action="Pay 5 EUR")
INSERTION = {"steps": (Step("Sign in"), Step("Open the order"), Step("Pay 5 EUR"))}


@pytest.mark.parametrize(
    ("markup", "source", "old", "new"),
    [
        ("wiki", "Pay *5 EUR* at [the shop|https://shop.example] !a.png!", "5", "7"),
        ("wiki", "Check:\n* the _total_ is 5\n* a mail is sent", "5", "7"),
        ("wiki", "||Fee||Limit||\n|5|${limit}|", "5", "7"),
        ("html", '<p>Pay <b>5 EUR</b> at <a href="https://shop.example/">the shop</a><img src="a.png"></p>', "5", "7"),
        ("html", "<ul><li>the <em>total</em> is 5</li><li>a&nbsp;mail &amp; a text</li></ul>", "5", "7"),
        ("html", "<table><tr><th>Fee</th><th>Limit</th></tr><tr><td>5</td><td>9</td></tr></table>", "5", "7"),
        ("html", '<p title="a > b">Wait <s>nine</s> five days</p>', "five", "seven"),
    ],
)
def test_only_the_changed_word_is_replaced(markup, source, old, new):
    text = read_markup(source, markup).text.replace(old, new)
    assert edit_markup(source, text, markup, "Step 1") == source.replace(old, new)


@pytest.mark.parametrize(
    ("markup", "source"),
    [("wiki", "Open [secret|https://a.example]"), ("html", 'Open <a href="https://a.example">secret</a>')],
)
def test_removing_a_link_is_refused_without_quoting_the_test(markup, source):
    with pytest.raises(UpdateRefusedError, match=r"^Step 1 cannot be edited") as raised:
        edit_markup(source, "Open", markup, "Step 1")
    assert "secret" not in str(raised.value)


@given(
    st.sampled_from(
        [("wiki", "Pay *5 EUR* now\n* then wait"), ("html", "<p>Pay <b>5 EUR</b> now</p><p>then wait</p>")]
    ),
    st.lists(
        st.sampled_from(["Pay", "5", "EUR", "now", "wait", "\n", "*a*", "<i>", "&lt;", "|", "!b.png!", "#"]), max_size=8
    ),
)
def test_users_text_stays_text(field, words):
    (markup, source), text = field, " ".join(words)
    assert read_markup(render_text(text, markup), markup).text.split() == text.split()
    try:
        edited = edit_markup(source, text, markup, "Step 1")
    except UpdateRefusedError:
        return
    assert read_markup(edited, markup).text.split() == text.split()


@pytest.mark.parametrize(
    ("fields", "changes", "reason"),
    [
        ({"steps": (OPEN, PAY.model_copy(update={"attachments": ("1",)}))}, INSERTION, "Step 2 .* its attachments"),
        ({"steps": (OPEN, PAY.model_copy(update={"custom_fields": {"Count": 0}}))}, INSERTION, "custom fields"),
        ({"tool": "zephyr-cloud"}, INSERTION, "Zephyr does not report"),
        ({"tool": "zephyr-cloud"}, {"steps": (Step("Open the order"),)}, "Step 2 would be moved or removed"),
        ({"tool": "zephyr-cloud", "steps": (PAY,) * 101}, {"steps": (Step("Pay 7 EUR"),) * 101}, "more than 100"),
        ({"required_step_fields": ("Role",)}, INSERTION, "required field Role"),
        ({"steps": (ToolStep(called_test="PAY-9"),)}, {"steps": (Step("Call test PAY-8"),)}, "calls another test"),
        ({"shared_preconditions": (SharedPrecondition(key="PAY-2"),)}, {"precondition": "New"}, "edit it in PAY-2"),
        ({}, {"precondition": "New"}, "separate issue"),
        ({}, {"title": "x" * 256}, "255"),
        ({"kind": "gherkin", "script": "Given a"}, {"steps": (Step("a", "", "b"),)}, "replaced by steps"),
        ({"tool": "xray-datacenter", "kind": "gherkin", "script": "Given a"}, {"steps": (Step("b"),)}, "Only manual"),
    ],
)
def test_a_lossy_update_is_refused(fields, changes, reason):
    record = ToolTest(
        **{"tool": "xray-cloud", "id": "1", "key": "PAY-3", "title": "Pay", "steps": (OPEN, PAY)} | fields
    )
    assert plan_update(record, record.to_test_case(disclosed_keys=["PAY-2"])) == record
    with pytest.raises(UpdateRefusedError, match=reason):
        plan_update(record, replace(record.to_test_case(), **changes))


def test_a_moved_step_keeps_its_markup():
    record = ToolTest(tool="xray-cloud", id="1", key="PAY-3", title="Pay", steps=(OPEN, ToolStep(action="Pay *5 EUR*")))
    target = plan_update(record, replace(record.to_test_case(), **INSERTION))
    assert [step.action for step in target.steps] == ["Sign in", "Open the order", "Pay *5 EUR*"]
