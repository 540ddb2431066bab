from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete

from agents.trace import TraceLink
from bot.console.trace_diagram import BOX_HEIGHT, STORY_COLUMN, TraceDiagram
from bot.console.trace_graph import ItemNode, RequirementNode, TraceGraph
from bot.store.tables import LinkRow, TraceStateRow
from tests.bot.console.console_client import start_and_sign_in
from tests.bot.library_project import replace_page_text
from tests.running_bot import SPACE, to_storage

RESERVATION_STORY = "As a member, I want a reserved book to be kept at the desk for 5 days so that I can collect it."


def get_box_titles(console_page, state):
    return console_page.get_texts(f"//a[@class='box {state}']/title")


def test_diagram_shows_links_gaps_and_alerts(lib):
    lib.site.add_issue("LIB-6", "Keep <i>reserved</i> books", RESERVATION_STORY)
    lib.site.add_page(SPACE, "Agenda", to_storage("We meet on Fridays."))
    admin = start_and_sign_in(lib)
    [tested] = get_box_titles(admin.get_page(f"/trace/{lib.page}"), "section")
    assert tested == "Loans: A member may borrow at most 8 books at a time. (1 test)"
    replace_page_text(lib.site, lib.page, "8 books", "6 books")
    replace_page_text(lib.site, lib.page, "waive a fine.", "waive a fine. A lost item must be paid for within 30 days.")
    lib.run_pending_jobs()

    overview = admin.get_page("/trace")
    assert overview.rows[0].startswith("Lending rules") and overview.rows[1].endswith("0 0 Nothing linked")
    alerts = len(admin.get_page("/alerts").get_texts("//details"))
    assert overview.rows[0].endswith(
        f"8 2 1 8 requirements with no test 1 story with no test 1 change not covered {alerts} alerts"
    )

    console_page = admin.follow_link(overview, "Lending rules")
    assert list(console_page.metrics.values()) == [8, 2, 1, 8, 1, alerts]
    assert get_box_titles(console_page, "alerted") == ["LIB-1: Borrow books (Alert)", "LIB-5: Loan limit (Alert)"]
    assert {
        "LIB-6: Keep <i>reserved</i> books (No test)",
        "Loans: A loan lasts 21 days. (No test)",
    } < set(get_box_titles(console_page, "gap"))
    assert "A lost item must be paid" in console_page.get_texts("//*[@id='gaps']")[0]
    evidence = admin.follow_link(console_page, "LIB-5: Loan limit").get_texts("//*[@id='evidence']//tbody/tr")
    assert "LIB-1 LIB-5 Loan limit Stated LIB-5 verifies LIB-1." in evidence and "LIB-6" not in str(evidence)


def test_weak_link_is_shown_on_request_and_closes_no_gap(admin, lib):
    fields = {"project": "LIB", "source": lib.page, "page_id": lib.page, "section": ("Fines",), "origin": "recovered"}
    lib.database.save(
        LinkRow(**fields, item="LIB-5", score=0.41, why="Weak.", quote="Only a Librarian may waive a fine.")
    )
    console_page = admin.get_page(f"/trace/{lib.page}")
    assert "Weak." not in console_page.text and "waive a fine. Similar, but not counted: LIB-5" in console_page.text
    console_page = admin.follow_link(console_page, "With weak links")
    assert "Found, 0.41, weak" in console_page.text
    assert "Fines: Only a Librarian may waive a fine. (No test)" in get_box_titles(console_page, "gap")


def test_no_gaps_is_claimed_only_for_a_traced_revision(lib):
    lib.site.edit_page(lib.page, to_storage("A member may borrow at most 8 books at a time."))
    admin = start_and_sign_in(lib)
    assert "No gaps" in admin.get_page(f"/trace/{lib.page}").text
    lib.database.execute(delete(TraceStateRow))
    text = admin.get_page(f"/trace/{lib.page}").text
    assert "No gaps" not in text and "Not traced yet" in text and "Not traced yet" in admin.get_page("/trace").text


def test_generated_drafts_close_no_gap(lib):
    lib.site.add_issue("LIB-6", "Keep reserved books", RESERVATION_STORY)
    admin = start_and_sign_in(lib)
    before = admin.get_page(f"/trace/{lib.page}").metrics
    lib.send_command("LIB-6", "tests")
    lib.run_job("trace", f"page:{lib.page}")
    console_page = admin.get_page(f"/trace/{lib.page}")
    assert before.items() < console_page.metrics.items() and "generated draft" in console_page.text


def test_links_are_per_project_and_project_selection_persists(lib):
    lib.site.add_project("OPS")
    admin = start_and_sign_in(
        lib, pairings=[{"project": key, "spaces": [SPACE], "may_quote": True} for key in ("LIB", "OPS")]
    )
    assert admin.get_page("/trace").get_texts("//option") == ["LIB", "OPS"]
    console_page = admin.get_page("/trace", project="OPS")
    assert (
        console_page.rows[0].endswith("0 0 Nothing linked")
        and "LIB-1" not in admin.follow_link(console_page, "Lending rules").text
    )
    rules = admin.follow_link(console_page, "Rules")
    assert rules.get_texts("//option[@selected]") == ["OPS"] and "No rules yet" in rules.text


def test_restricted_page_explains_missing_links(admin, lib):
    lib.site.restrict_page(lib.page, ["storytrace"])
    lib.run_job("page", lib.page)
    assert "view restriction" in admin.follow_link(admin.get_page("/trace"), "Lending rules").text


def build_subset_strategy(prefix, size):
    return st.sets(st.sampled_from([f"{prefix}-{number}" for number in range(size)]), max_size=size).map(sorted)


@given(
    st.lists(st.tuples(build_subset_strategy("S", 20), build_subset_strategy("T", 12)), max_size=4),
    st.lists(build_subset_strategy("T", 12), max_size=20),
)
def test_boxes_do_not_overlap_and_every_story_is_drawn_or_counted(sections, tested):
    def create_links(keys, section=()):
        return [TraceLink("", key, 0.5, "", "recovered", section) for key in keys]

    keys = [f"{prefix}-{number}" for prefix in "ST" for number in range(20)]
    nodes_by_key = {key: ItemNode(key, "", "", "", key[0] == "T", False, False, False) for key in keys}
    section_nodes = [
        RequirementNode(n, "", "", create_links(stories + tests, (str(n),)))
        for n, (stories, tests) in enumerate(sections)
    ]
    diagram = TraceDiagram(
        TraceGraph(section_nodes, nodes_by_key, {f"S-{n}": create_links(tests) for n, tests in enumerate(tested)}),
        section_nodes,
    )

    assert all(a.column != b.column or abs(a.y - b.y) > BOX_HEIGHT for a, b in combinations(diagram.boxes, 2))
    assert all(box.y + BOX_HEIGHT <= diagram.height for box in diagram.boxes)
    drawn_count = sum(box.column == STORY_COLUMN for box in diagram.boxes)
    omitted_count = sum(
        label.omitted_count for label in diagram.overflow_labels if label.x == diagram.columns[STORY_COLUMN]
    )
    assert drawn_count + omitted_count == len({story for stories, _ in sections for story in stories})
