import json
from pathlib import Path

import bot.demo
from bot.demo.site.loading import load_content
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.jira import connect_jira
from connectors.files.documents import read_documents
from connectors.files.embedded_tests import convert_ticket_to_test
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.markup.body import read_body
from connectors.records import TestCase, Ticket

SAMPLE_DIRECTORY = Path(bot.demo.__file__).with_name("sample")


def test_sample_project_round_trips_through_fake_server(site):
    tickets = read_tickets(InputFile.from_path(SAMPLE_DIRECTORY / "tickets.csv"))
    tests = read_tests(InputFile.from_path(SAMPLE_DIRECTORY / "tests.csv"))
    documents = read_documents(SAMPLE_DIRECTORY / "docs")

    loaded = load_content(site, "BIKE", "SPOKE", tickets, tests, documents)

    assert (len(tickets), len(tests), len(documents), loaded.projects) == (14, 10, 5, ("BIKE",))
    tickets_by_key = {
        issue.ticket.key: issue.ticket for issue in connect_jira(site.get_jira_settings()).list_issues("BIKE")
    }
    for ticket in tickets:
        actual = tickets_by_key[ticket.key]
        assert (actual.text, actual.type, actual.done, actual.epic) == (
            ticket.text,
            ticket.type,
            ticket.done,
            ticket.epic,
        )
    for test in tests:
        actual = convert_ticket_to_test(tickets_by_key[test.id])
        assert (actual.steps, actual.precondition, actual.verifies) == (test.steps, test.precondition, test.verifies)
    confluence = connect_confluence(site.get_confluence_settings())
    for document in documents:
        page = confluence.get_page(loaded.pages[document.title]).document
        assert [block.text for block in page.blocks] == [block.text for block in document.blocks]
    edits = json.loads((SAMPLE_DIRECTORY / "edits.json").read_text())
    assert site.pages[loaded.pages[edits["page"]["title"]]].storage.count(edits["page"]["before"]) == 1
    assert edits["story"]["key"] in tickets_by_key


def test_valid_keys_are_kept_and_others_replaced(cloud_site):
    criteria = read_body("* Paid")
    tickets = [
        Ticket("story one", "One", criteria_field=criteria),
        Ticket("APP-1"),
        Ticket("WEB-7", status="Shipped", done=True),
    ]
    tests = [TestCase("WEB-7", "Same id as a ticket", verifies=("story one", "REQ 4"))]

    loaded = load_content(cloud_site, "APP", "DOC", tickets, tests, [])

    assert loaded.tickets == {"story one": "APP-2", "APP-1": "APP-1", "WEB-7": "WEB-7"}
    assert (loaded.tests, loaded.projects) == ({"WEB-7": "APP-3"}, ("APP", "WEB"))
    issues = cloud_site.issues
    assert (issues["APP-3"].links, issues["APP-3"].text) == ([("tests", "APP-2")], "Verifies: REQ 4")
    assert (issues["APP-2"].text, issues["WEB-7"].done) == ("Acceptance criteria\n- Paid", True)
