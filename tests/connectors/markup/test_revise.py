from copy import deepcopy

import pytest

from connectors.markup.body import read_body
from connectors.markup.revise import UnsafeEditError, apply_edits
from connectors.records import TextEdit
from tests.connectors.markup.adf_nodes import (
    ANN,
    BREAK,
    CHIP,
    LINK,
    SCREENSHOT,
    make_bullet_list,
    make_document,
    make_node,
    make_paragraph,
    make_row,
    make_text,
)


def apply_edit(body, action, before, after):
    return apply_edits(body, [TextEdit("description", action, before, after)], adf=isinstance(body, dict))


@pytest.mark.parametrize(
    ("source", "before", "after", "expected"),
    [
        ("# open cart\n# pay *now*", "open cart", "open the cart", "# open the cart\n# pay *now*"),
        ("# open cart\n# pay *now*", "pay now", "pay today", "# open cart\n# pay *today*"),
        ("pay *now*", "pay now", "pay now by card", "pay *now* by card"),
        ("*Pay* now", "Pay now", "Then Pay now", "Then *Pay* now"),
        ("pay *right now* please", "pay right now please", "pay now please", "pay *now* please"),
        ("pay *_now_* please", "pay now please", "pay please", "pay please"),
        ("call {{get_user}} once", "get_user once", "find_user once", "call {{find_user}} once"),
        ("Ask [~ann] fast", "Ask @ann fast", "Tell @ann today", "Tell [~ann] today"),
        ("[~ann] decides", "@ann decides", "Only @ann decides", "Only [~ann] decides"),
        ("See !a.png|width=9! it fast", "See it fast", "See it in 2 s", "See !a.png|width=9! it in 2 s"),
        ("rules: [rules|http://x.y]", "rules: rules", "Our rules: rules", "Our rules: [rules|http://x.y]"),
        ("Wait -14- 30 days", "Wait 30 days", "Wait 45 days", "Wait -14- 45 days"),
        ("a &amp; b \\* c", "a & b * c", "a b or c", "a b or c"),
        ("Size is big", "big", "*[~all]* !x.png!", "Size is \\*\\[\\~all\\]\\* \\!x.png\\!"),
        ("One. Two. Three.", "Two.", "", "One. Three."),
        ("One. Two.", "Two.", "", "One."),
        ("* a\r\n* *b*\r\n* c", "b", "", "* a\r\n* c"),
        ("* a\n* b", "b", "", "* a"),
        ("a\n\nb\n\nc", "b", "", "a\n\nc"),
        ("* b !x.png!", "b", "", "* !x.png!"),
        ("||n||v||\n|max|*8*|\n|min|2|", "| max | 8 |", "| max | 12 |", "||n||v||\n|max|*12*|\n|min|2|"),
        ("||n||v||\n|max|8|\n|min|2|", "| max | 8 |", "", "||n||v||\n|min|2|"),
        ("{panel:title=Rule}Be fast{panel}", "fast", "done in 2 s", "{panel:title=Rule}Be done in 2 s{panel}"),
        ("* Pay\n* Pay by card", "Pay", "Pay cash", "* Pay cash\n* Pay by card"),
        ("8 or 18", "8", "9", "9 or 18"),
    ],
)
def test_wiki_changes_only_the_words_that_differ(source, before, after, expected):
    assert apply_edit(source, "replace", before, after) == expected


@pytest.mark.parametrize(
    ("source", "action", "before", "after", "expected"),
    [
        ("# a\n## a1\n# b", "insert", "a", "new", "# a\n## a1\n# new\n# b"),
        ("Given a\nThen c", "insert", "Given a", "When b", "Given a\nWhen b\nThen c"),
        ("One. Three.", "insert", "One.", "Two.", "One. Two. Three."),
        ("One.\n\nThree.", "insert", "One.", "Two.", "One.\n\nTwo.\n\nThree."),
        ("||a||b||\n|1|2|", "insert", "| 1 | 2 |", "| 3 | 4 |", "||a||b||\n|1|2|\n|3|4|"),
        ("1. a\n2. b", "append", "", "c", "1. a\n2. b\n3. c"),
        ("- a\n-- b\n", "append", "", "c", "- a\n-- b\n- c\n"),
        ("* a", "append", "Criteria", "c", "* a\n\nh3. Criteria\n\n* c"),
        ("h3. Criteria\n* a", "append", "Criteria", "c", "h3. Criteria\n* a\n* c"),
        ("Text", "append", "", "# c", "Text\n\n* \\# c"),
        ("* a", "prepend", "", "h1. Story", "h1&#46; Story\n\n* a"),
        (None, "prepend", "", "Story", "Story"),
    ],
)
def test_wiki_insertion_adds_a_block_of_the_same_kind(source, action, before, after, expected):
    assert apply_edit(source, action, before, after) == expected


@pytest.mark.parametrize(
    ("body", "before", "after", "reason"),
    [
        ("Be fast. Be fast.", "Be fast.", "Be quick.", "more than once"),
        ("Be fast.", "Be slow.", "x", "not in the text"),
        ("Be fast.", "", "x", "not in the text"),
        ("{code}fast{code}", "fast", "x", "not in the text"),
        ("Ask [~ann] now", "Ask @ann now", "Ask now", "more than plain text"),
        ("See [the rules|http://x.y]", "See the rules", "", "more than plain text"),
        ("||a||b||\n|1|2 !x.png!|\n|3|4|", "| 1 | 2 |", "", "image"),
        ("x - y\nz", "x", "", "how the text around it reads"),
        (make_document(make_paragraph("Ask ", ANN)), "Ask @Ann", "Ask the owner", 'reword "@Ann"'),
        (
            make_document(make_paragraph("See ", make_text("the rules", LINK))),
            "the rules",
            "the law",
            "more than plain text",
        ),
    ],
)
def test_ambiguous_or_lossy_edit_is_rejected(body, before, after, reason):
    with pytest.raises(UnsafeEditError, match=reason):
        apply_edit(body, "replace", before, after)


def test_a_rewrite_keeps_the_screenshot_and_the_file_chip_in_a_sentence():
    body = make_document(make_paragraph("Export like ", CHIP, " fast, says ", ANN), SCREENSHOT)
    original = deepcopy(body)
    result = apply_edit(body, "replace", "Export like fast, says @Ann", "Save like in 2 s, says @Ann today")
    assert result == make_document(make_paragraph("Save like ", CHIP, " in 2 s, says ", ANN, " today"), SCREENSHOT)
    assert body == original


@pytest.mark.parametrize(
    ("body", "action", "before", "after", "expected"),
    [
        (
            make_paragraph("pay ", make_text("now", "strong")),
            "replace",
            "pay now",
            "pay soon",
            [make_paragraph("pay ", make_text("soon", "strong"))],
        ),
        (
            make_paragraph(make_text("pay", "em")),
            "replace",
            "pay",
            "pay now",
            [make_paragraph(make_text("pay", "em"), " now")],
        ),
        (make_paragraph("a ", make_text("b", "em"), " c"), "replace", "a b c", "a c", [make_paragraph("a ", "c")]),
        (make_paragraph("Use ", CHIP), "replace", "Use", "", [make_paragraph(CHIP)]),
        (make_paragraph("a", BREAK, "b", BREAK, "c"), "replace", "b", "", [make_paragraph("a", BREAK, "c")]),
        (make_paragraph("a", BREAK, "c"), "insert", "a", "b", [make_paragraph("a", BREAK, "b", BREAK, "c")]),
        (make_paragraph("a\nb c"), "replace", "b c", "b d", [make_paragraph("a\nb d")]),
        (make_paragraph("a"), "insert", "a", "b", [make_paragraph("a"), make_paragraph("b")]),
        (make_paragraph("a"), "prepend", "", "b", [make_paragraph("b"), make_paragraph("a")]),
        (make_bullet_list("a", "b"), "replace", "a", "", [make_bullet_list("b")]),
        (make_bullet_list("a"), "replace", "a", "", []),
        (make_bullet_list("a", "c"), "insert", "a", "b", [make_bullet_list("a", "b", "c")]),
        (make_bullet_list("a"), "append", "", "b", [make_bullet_list("a", "b")]),
        (
            make_paragraph("a"),
            "append",
            "AC",
            "b",
            [make_paragraph("a"), make_node("heading", "AC", level=3), make_bullet_list("b")],
        ),
        (
            make_node("table", make_row("a", "1")),
            "replace",
            "| a | 1 |",
            "| a | 2 |",
            [make_node("table", make_row("a", "2"))],
        ),
        (
            make_node("table", make_row("a", "1")),
            "insert",
            "| a | 1 |",
            "| b | 2 |",
            [make_node("table", make_row("a", "1"), make_row("b", "2"))],
        ),
    ],
)
def test_adf_edit_produces_the_expected_nodes(body, action, before, after, expected):
    assert apply_edit(make_document(body), action, before, after) == make_document(*expected)


def test_merged_cell_spanning_two_rows_is_a_single_match():
    merged = make_node(
        "tableRow",
        make_node("tableCell", make_paragraph("Silver")),
        make_node("tableCell", make_paragraph("30 days"), rowspan=2),
    )
    result = apply_edit(make_document(make_node("table", merged, make_row("Gold"))), "replace", "30 days", "45 days")
    assert read_body(result).text == "| Silver | 45 days |\n| Gold | 45 days |"


def test_a_new_task_is_open_and_follows_the_subtasks():
    subtasks = make_node("taskList", make_node("taskItem", "a1", localId="3", state="DONE"), localId="2")
    body = make_document(
        make_node("taskList", make_node("taskItem", "a", localId="1", state="DONE"), subtasks, localId="0")
    )
    result = apply_edit(body, "append", "", "b")
    assert read_body(result).text == "- a\n  - a1\n- b"
    assert result["content"][0]["content"][2]["attrs"]["state"] == "TODO"


def test_empty_body_uses_the_requested_format():
    edits = [TextEdit("criteria", "append", "", "a"), TextEdit("criteria", "append", "", "b")]
    assert apply_edits(None, edits, adf=True) == make_document(make_bullet_list("a", "b"))
    assert apply_edits(None, edits, adf=False) == "* a\n* b"
    assert apply_edits(None, [], adf=True) is None
