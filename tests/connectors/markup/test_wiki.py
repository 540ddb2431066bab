import pytest

from config.errors import InputError
from connectors.document import Reference
from connectors.markup.body import read_body, read_unquoted_lines
from connectors.markup.wiki import read_wiki


def read_block_texts(source):
    return [block.text for block in read_wiki(source).blocks]


def test_a_hash_starts_a_numbered_item_and_stars_are_bold():
    (section,) = read_wiki("# open cart\n# pay *now*\n#* by card").sections
    items = [(block.kind, block.text, block.depth, block.ordered) for block in section.blocks]
    assert items == [("item", "open cart", 0, True), ("item", "pay now", 0, True), ("item", "by card", 1, False)]


def test_angle_brackets_are_preserved():
    assert read_block_texts("No {{<style>}} is saved. A name has 80 letters.") == [
        "No <style> is saved.",
        "A name has 80 letters.",
    ]


def test_a_link_in_a_panel_leads_to_its_page():
    document = read_wiki("{panel:title=Source|bgColor=#eee}[https://w.example/pages/viewpage.action?pageId=42]{panel}")
    assert next(document.blocks).text == "Source"
    assert Reference("page_id", "42") in document.references


@pytest.mark.parametrize(
    ("source", "text", "reference"),
    [
        ("[~ann.lee]", "@ann.lee", Reference("user", "ann.lee")),
        ("[~accountid:55:ab-1]", "@55:ab-1", Reference("user", "55:ab-1")),
        ("[^plan 2.xlsx]", "plan 2.xlsx", Reference("attachment", "plan 2.xlsx")),
        ("[SHOP-7]", "SHOP-7", Reference("ticket", "SHOP-7")),
        ("[it|https://j.example/browse/SHOP-7|smart-link]", "it", Reference("ticket", "SHOP-7")),
        ("[*it*|http://w.example/display/S/Tax+rules]", "it", Reference("page_title", "Tax rules")),
        (
            "http://x.example/a_b_c-d-.html.",
            "http://x.example/a_b_c-d-.html.",
            Reference("url", "http://x.example/a_b_c-d-.html"),
        ),
        ('!my shot.png|width=9,alt="Cart"!', "Cart", Reference("attachment", "my shot.png")),
    ],
)
def test_links_are_parsed_into_references(source, text, reference):
    (block,) = read_wiki(source).blocks
    assert block.text == text
    assert reference in block.references


@pytest.mark.parametrize(
    "source",
    [
        "snake_case_name and 2 * 3 * 4 in C++ or C++",
        "run with -v or --all for pre- and post-checks",
        "from -5 to 5 - or a -> b",
        "use -x for pre- and post-checks",
        "a[0] and [optional] and [yes|no]",
        "GET /users/{id} with {note} and {code}",
        r"\\server\share and C:\temp",
        "so!good!",
        "2024. it was",
        "A range: 1 - 5 - 9",
    ],
)
def test_text_resembling_markup_is_preserved(source):
    assert read_wiki(source).text == source


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Wait -14 days- *30 days*", ["Wait 30 days"]),
        ("un{*}believ{*}able {color:red}**red**{color} 10{^}6{^}", ["unbelievable red 10^6"]),
        ("{{/users/{id}}} and {{*.csv}}", ["/users/{id} and *.csv"]),
        ("Given a cart\r\nwhen I pay \\\\ then it empties", ["Given a cart", "when I pay", "then it empties"]),
        (
            "Acceptance criteria:\n- one\n  goes on\n• two\nNotes",
            ["Acceptance criteria:", "one goes on", "two", "Notes"],
        ),
        ("Run {code:sh}a | *b*\n  c{code} twice", ["Run", "a | *b*\n  c", "twice"]),
        ("> 50 items", ["> 50 items"]),
    ],
)
def test_wiki_markup_is_parsed_into_blocks(source, expected):
    assert read_block_texts(source) == expected


@pytest.mark.parametrize("header", ["||Case||Steps||", "|*Case*|*Steps*|", "|Case|Steps|\n|---|---|"])
def test_table_cells_can_contain_links_and_lists(header):
    document = read_wiki(header + "\n|[Pay|http://x.y]|Do this:\n* scan\n* tap|\n| |{{a|b}}|\nAfter")
    assert [block.labelled_text for block in document.blocks] == [
        "Case: Pay; Steps: Do this: scan; tap",
        "Steps: a|b",
        "After",
    ]


@pytest.mark.parametrize(
    "flat",
    [
        "Intro.    h3. Done when  * it saves  * it loads  ",
        "Intro. h3. Done when * it saves * it loads",
        "Intro.  h3. Done when  1. it saves  2. it loads",
        "Intro. h3. Done when - it saves - it loads",
    ],
)
def test_flattened_line_breaks_are_restored(flat):
    assert read_wiki(flat).text == "Intro.\nDone when\n- it saves\n- it loads"


def test_overlong_flattened_heading_is_parsed_as_text():
    document = read_wiki("h2. Goal " + "The till prints a receipt. " * 8)
    assert len(list(document.blocks)) == 8


def test_unquoted_lines_exclude_quotes_and_code():
    comment = "bq. a\n{quote}b\n* c{quote}\n{noformat}d{noformat}\n> e\n[~bot] apply. Thanks!\n{{undo}}"
    lines = read_unquoted_lines(comment)
    assert [line.text for line in lines] == ["@bot apply. Thanks!", "undo"]
    assert lines[0].references == (Reference("user", "bot"),)


def test_none_body_is_an_empty_document():
    assert read_body(None).sections == ()
    assert read_unquoted_lines(None) == []


def test_excessive_nesting_is_rejected():
    with pytest.raises(InputError, match="nested"):
        read_wiki("{panel:a}" * 500)
