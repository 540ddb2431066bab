from pathlib import Path

import pytest

from agents.diff import ChangeContext, Replacement, compute_diff, find_moved_blocks
from connectors.builder import DocumentBuilder
from connectors.document import Document
from connectors.markup.markdown import read_markdown

TIERS = "| Tier | Storage | Support |\n|---|---|---|\n| Basic | 5 GB | No |\n| Pro | 50 GB | Yes |\n"
RULE = "Invoices are archived for ten years after their due date."


def diff_markdown(old, new):
    return compute_diff(read_markdown(old), read_markdown(new))


def list_kinds(old, new):
    return [change.kind for change in diff_markdown(old, new).changes]


def list_changed_words(change):
    return [
        (change.before[span.old_start : span.old_end], change.after[span.new_start : span.new_end])
        for span in change.spans
    ]


def build_table(header, rows):
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows))


@pytest.mark.parametrize(
    ("old", "new", "expected_kinds"),
    [
        ("A link is valid for 2 days.", "A link is valid for 12 hours.", ["value"]),
        ("Payment is due in 5 days.", "Payment is due in 5 working days.", ["value"]),
        ("Cars stay 30 days and vans 60 days.", "Cars stay 60 days and vans 30 days.", ["value"]),
        ("The freezer holds 18 °C.", "The freezer holds -18 °C.", ["value"]),
        ("The window is 30d.", "The window is 14d.", ["value"]),
        ("Die Frist beträgt zwei Wochen.", "Die Frist beträgt drei Wochen.", ["value"]),
        ("# Trial of 30 days\n\nIt is free.", "# Trial of 14 days\n\nIt is free.", ["value"]),
        ("# 30 Day Trial\n\nIt is free.", "# 14 Day Trial\n\nIt is free.", ["value"]),
        ("```\nretries = 3\n```", "```\nretries = 5\n```", ["value"]),
        ("Orders of at least €50 ship free.", "Orders of more than €60 ship free.", ["reworded"]),
        ("Limits are in section 4.2.", "Limits are in section 5.1.", ["reworded"]),
        (TIERS, TIERS.replace("GB | No", "GB | Yes"), ["reworded"]),
        (TIERS, TIERS + "| Team | 500 GB | Yes |\n", ["row_added"]),
        (TIERS, TIERS.replace("Pro | 50", "Team | 80"), ["row_removed", "row_added"]),
        ("- Cash\n- Card\n- Voucher", "- Cash\n- Voucher", ["row_removed"]),
        ("- Cash\n- Card\n- Voucher", "- Cash\n- Invoice\n- Voucher", ["row_removed", "row_added"]),
        ("- Room 12\n- Hall\n- Yard", "- Hall\n- Yard\n- Room 30", ["row_removed", "row_added"]),
        ("Cats purr.", "Cats purr.\n\nDogs bark. Dogs dig.", ["added"]),
        ("# A\n\nCats purr.", "# A\n\nCats purr.\n\n# No dogs", ["added"]),
        ("1. Weigh it\n2. Label it\n3. Ship it", "1. Label it\n2. Weigh it\n3. Ship it", ["logic"]),
    ],
)
def test_change_kind(old, new, expected_kinds):
    assert list_kinds(old, new) == expected_kinds


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The link carries 10 Mb.", "The link carries 10 MB."),
        ("The output is 5 mW.", "The output is 5 MW."),
        ("It needs version 1.10.", "It needs version 1.1."),
        ("The code is 007.", "The code is 7."),
        ("It runs on 1 May.", "It runs on 1 May 2031."),
        ("It runs at 10:00:30.", "It runs at 10:00:45."),
        ("It retries the 2nd job.", "It retries the 2 job."),
        ("The total is a * b + c.", "The total is a * (b + c)."),
        ("It ships if total >= 50.", "It ships if total > 50."),
        ("The call is async.", "The call is sync."),
        ("Users can restake it.", "Users can retake it."),
        ("Users re-sign the form.", "Users resign the form."),
        ("The user is in active mode.", "The user is inactive mode."),
        ("It goes to Jonh.", "It goes to John."),
        ("The flag is 'open'.", "The flag is 'Open'."),
        ("The form is filled.", "The form is filed."),
        ("Set the grup. The grup is kept.", "Set the group. The grup is kept."),
        ("Die Maße werden von der Waage erfasst.", "Die Masse werden von der Waage erfasst."),
        ("P1: Respond within 4 hours.", "P2: Respond within 4 hours."),
        ("ERR-401: The card is declined.", "ERR-403: The card is declined."),
        (
            build_table(["Code", "Text"], [["ERR-401", "Denied"]]),
            build_table(["Code", "Text"], [["ERR-403", "Denied"]]),
        ),
        ("# 5 Users\n\nIt is free.", "# 10 Users\n\nIt is free."),
        ("P1\n\nRespond at once.", "P2\n\nRespond at once."),
        ("Is it free?", "Is it free."),
        ("It is kept.", "It is ~~kept~~."),
        ("```\nif a:\n  b()\n  c()\n```", "```\nif a:\n  b()\nc()\n```"),
        ("```\ncolour = 1\n```", "```\ncolor = 1\n```"),
        (build_table(["Min", "Max"], [[1, 5]]), build_table(["Max", "Min"], [[1, 5]])),
        (build_table(["Min", "Max"], [[1, 5]]), build_table(["Min", "Max"], [[5, 1]])),
        ("- Admins\n  - export\n- Guests", "- Admins\n- Guests\n  - export"),
        ("- Cash\n- Card\n- Cash", "- Cash\n- Card"),
    ],
)
def test_edit_that_resembles_a_cosmetic_one_is_listed(old, new):
    assert list_kinds(old, new)


@pytest.mark.parametrize(
    ("old", "new", "expected_reason"),
    [
        ("The recieved file is kept.", "The received file is kept.", "typo"),
        ("Die Rechung geht an den Kunden und die Bank.", "Die Rechnung geht an den Kunden und die Bank.", "typo"),
        ("The colour is authorised.", "The color is authorized.", "spelling variant"),
        ("Send an e-mail.", "Send an email.", "spelling variant"),
        ("It waits 30 minutes.", "It waits **half an hour**.", "equal quantity"),
        ("The limit is 10MB.", "The limit is 10 MB.", "white space"),
        ('Press "Save" - then wait', "Press “Save” – then wait.", "formatting"),
        ("- Basic: 5 GB", "| Tier | Storage |\n|---|---|\n| Basic | 5 GB |", "formatting"),
        ("See [terms](https://a.example).", "See [terms](https://a.example/?utm_source=mail).", "link target"),
        (
            "[Fees](https://a.example/spaces/X/pages/7/Old)",
            "[Fees](https://a.example/spaces/X/pages/7/New)",
            "link target",
        ),
        ("REQ-1: Save it.\n\nREQ-2: Print it.", "REQ-2: Save it.\n\nREQ-3: Print it.", "renumbering"),
        ("4.1.2 The form is saved.", "4.1.3 The form is saved.", "renumbering"),
        ("# 4. Fees\n\nSee section 4.", "# 5. Fees\n\nSee section 5.", "renumbering"),
        ("Table 2: Tiers\n\n" + TIERS, "Table 3: Tiers\n\n" + TIERS, "renumbering"),
        ("- Cash\n- Card", "- Card\n- Cash", "move"),
        ("# A\n\nCats purr.\n\n# B\n\nDogs bark.", "# B\n\nDogs bark.\n\n# A\n\nCats purr.", "move"),
        (TIERS, "| Tier | Support | Storage |\n|---|---|---|\n| Basic | No | 5 GB |\n| Pro | Yes | 50 GB |\n", "move"),
    ],
)
def test_cosmetic_edit_is_ignored_with_its_reason(old, new, expected_reason):
    diff = diff_markdown(old, new)
    assert diff.changes == ()
    assert diff.ignored[0].reason == expected_reason


def test_renumbered_section_does_not_hide_an_equal_value_change():
    assert list_kinds("# 4. Fees\n\nIt allows 4 tries.", "# 5. Fees\n\nIt allows 5 tries.") == ["value"]


def test_no_changed_rule_is_dropped():
    lines = Path(__file__).with_name("rewordings.txt").read_text(encoding="utf-8").splitlines()
    rules = [line[2:].split(" > ") for line in lines if line.startswith("!")]
    assert rules
    assert [rule for rule in rules if not list_kinds(*rule)] == []


@pytest.mark.parametrize("key_format", ["Plan {}", "P{}"])
def test_rows_align_by_key_when_values_shift(key_format):
    old, new = (
        build_table(
            ["Plan", "Price"], [[key_format.format(index), f"{5 * (index + shift)} EUR"] for index in range(40)]
        )
        for shift in (1, 2)
    )
    changes = diff_markdown(old, new).changes
    assert [(change.kind, change.context.row_key, change.swaps) for change in changes] == [
        ("value", key_format.format(index), (Replacement(f"{5 * index + 5} EUR", f"{5 * index + 10} EUR", "Price"),))
        for index in range(40)
    ]


@pytest.mark.parametrize(
    "page",
    [
        "# A\n\n## Limits\n\nMax {} users.\n\n# B\n\n## Limits\n\nMax {} users.",
        "Admins:\n\n| Plan | Seats |\n|-|-|\n| Pro | {} |\n\nGuests:\n\n| Plan | Seats |\n|-|-|\n| Pro | {} |",
    ],
)
def test_exchanged_values_are_not_a_move(page):
    assert list_kinds(page.format(5, 9), page.format(9, 5)) == ["value", "value"]


def test_inserted_row_renumbers_the_following_rows():
    old = build_table(["ID", "Rule"], [["R1", "Save"], ["R2", "Print"]])
    new = build_table(["ID", "Rule"], [["R1", "Open"], ["R2", "Save"], ["R3", "Print"]])
    assert list_kinds(old, new) == ["row_added"]


def test_change_has_context_and_changed_words():
    page = "# Billing\n\n## Plans\n\nTable 1: Limits\n\n"
    (change,) = diff_markdown(page + TIERS, page + TIERS.replace("50 GB | Yes", "60 GB | No")).changes
    assert change.context == ChangeContext(
        ("Billing", "Plans"), "Table 1: Limits", ("Tier", "Storage", "Support"), "Pro"
    )
    assert (change.kind, list_changed_words(change)) == ("reworded", [("50 GB", "60 GB"), ("Yes", "No")])


@pytest.mark.parametrize(("old_name", "new_name"), [("order_ref", "basket_id"), ("Duty Doctor", "Duty Physician")])
def test_renamed_name_is_one_change(old_name, new_name):
    page = "Ask the {0} first. Every doctor knows the {0}.\n\n- {0}\n- other\n\n" + TIERS.replace("Pro", "{0}")
    (change,) = diff_markdown(page.format(old_name), page.format(new_name)).changes
    assert (change.kind, change.swaps, len(change.old_blocks)) == ("rename", (Replacement(old_name, new_name),), 4)


def test_rename_does_not_hide_another_edit_of_the_sentence():
    old, new = "Send cc_1 daily. The cc_1 is required.", "Send cc_2 daily. The cc_2 is optional."
    assert list_kinds(old, new) == ["rename", "reworded"]


def test_role_replaced_in_one_rule_is_not_renamed():
    page = "The Team Lead plans shifts. The Site Owner pays. Leave is approved by the {}."
    assert list_kinds(page.format("Team Lead"), page.format("Site Owner")) == ["reworded"]


def test_rewritten_paragraph_has_no_removal():
    old = "A loan runs for 3 weeks. It can be renewed twice. Renewal is done online. Late books cost a fee."
    new = "Loans last three weeks and may be renewed online, twice. A fee is charged for books that come back late."
    assert set(list_kinds(old, new)) == {"reworded"}


@pytest.mark.parametrize(
    ("old", "new", "expected_element"),
    [
        (f"# Sellers\n\n{RULE}", f"# Buyers\n\n{RULE}", "heading"),
        (f"# Rules\n\n{RULE}", f"# Rules\n\n## Germany only\n\n{RULE}", "heading"),
        (TIERS, TIERS.replace("Storage", "Traffic"), "columns"),
        ("Clerks may:\n\n- read\n- print", "Clerks may not:\n\n- read\n- print", "text"),
    ],
)
def test_edited_context_is_one_change(old, new, expected_element):
    assert [change.element for change in diff_markdown(old, new).changes] == [expected_element]


@pytest.mark.parametrize(
    ("page", "has_other_subject"),
    [
        ("# Billing\n\nBilling is monthly.\n\n{}\n\n# Out of scope\n\nCoupons.\n\n{}", True),
        ("# Basic plan\n\nThe plan is free.\n\n{}\n\n# Premium plan\n\nThe plan has support.\n\n{}", True),
        ("# Germany\n\nVAT applies.\n\n{}\n\n# Norway\n\nDuty applies.\n\n{}", True),
        ("Clerks ensure:\n\n- order\n- {}\n\nManagers ensure:\n\n- quality\n- {}", True),
        ("# Billing\n\nBilling is monthly.\n\n{}\n\n# Retention\n\nLogs are deleted.\n\n{}", False),
        ("# Germany\n\nGermany has VAT.\n\n{}\n\n# Norway\n\nDuty applies.\n\n{}", False),
        ("# Invoices\n\nThey are numbered.\n\n{}\n\n# Notes\n\nLogs are deleted.\n\n{}", False),
    ],
)
def test_move_under_another_heading_is_a_change(page, has_other_subject):
    diff = diff_markdown(page.format(RULE, ""), page.format("", RULE))
    assert [(change.kind, change.element) for change in diff.changes] == [("logic", "position")]
    assert diff.changes[0].is_topic_move != has_other_subject


def test_replaced_picture_is_a_change():
    def build_page(image_id):
        builder = DocumentBuilder()
        builder.add_image("Network", image_id)
        return builder.build()

    assert [change.kind for change in compute_diff(build_page("a"), build_page("b")).changes] == ["image"]


def test_ids_do_not_depend_on_other_edits():
    old = "Cats get 2 meals.\n\nDogs get 3 walks."
    alone = diff_markdown(old, "Cats get 2 meals.\n\nDogs get 4 walks.").changes
    both = diff_markdown(old, "Cats get 5 meals.\n\nDogs get 4 walks.").changes
    assert alone[0].id == both[1].id != both[0].id


@pytest.mark.parametrize(
    ("target", "expected_texts"),
    [
        (f"# Archive\n\n{RULE}", [RULE]),
        (f"# Archive\n\n{RULE.replace('ten', 'six')}", []),
        (f"# Out of scope\n\n{RULE}", []),
    ],
)
def test_block_moved_to_another_document(target, expected_texts):
    source_changes = diff_markdown(f"Cats purr.\n\n{RULE} Dogs bark.", "Cats purr.").changes
    moved_blocks = find_moved_blocks(source_changes, compute_diff(Document(), read_markdown(target)).changes)
    assert [moved.old_block.text for moved in moved_blocks] == expected_texts


def test_a_lone_leading_decimal_is_a_value_and_not_a_clause_number():
    assert list_kinds("2.5 Stars are the minimum.", "3.5 Stars are the minimum.") == ["value"]
    assert not list_kinds("2.4 Users sign in.\n\n2.5 Stars are shown.", "3.4 Users sign in.\n\n3.5 Stars are shown.")


def test_replaced_link_target_is_a_change():
    (change,) = diff_markdown(*(f"See [prices](https://a.example/prices-{year})." for year in (2026, 2027))).changes
    assert "prices-2026" in change.before and "prices-2027" in change.after


@pytest.mark.parametrize(
    "page",
    [
        "The password is {}.",
        "| User | Password |\n|-|-|\n| ann | {} |",
        "Password:\n\n{}",
        "# Password {}",
        "# Password {}\n\nUsers sign in.",
    ],
)
def test_changed_credential_is_listed_masked(page):
    diff = diff_markdown(page.format("Xk29!old"), page.format("Xk29!new"))
    assert len(diff.changes) == 1 and "Xk29" not in repr(diff)
    assert not list_kinds(page.format("Xk29!old"), page.format("Xk29!old"))
