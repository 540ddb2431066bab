import json

import pytest

from config.errors import InputError
from connectors.files.input_file import InputFile
from connectors.files.items import read_items
from connectors.files.tickets import read_tickets

FIELD_NAMES = {"summary": "Summary", "customfield_1": "Acceptance Criteria", "customfield_2": "Story Points"}
ADF_DOCUMENT = {
    "type": "doc",
    "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Loans last 21 days."}]}],
}
CRITERIA = "* A loan is renewed twice at most"


def make_search_file(fields, **extra_keys):
    issue = {"id": "101", "key": "B-1", "fields": {"summary": "Borrow", **fields}}
    return InputFile("search.json", json.dumps({"total": 1, "issues": [issue], **extra_keys}).encode())


@pytest.mark.parametrize("read", [read_tickets, read_items])
@pytest.mark.parametrize("description", [ADF_DOCUMENT, "Loans last *21* days."])
def test_saved_search_response_is_parsed(read, description):
    fields = {"description": description, "status": {"name": "Live", "statusCategory": {"key": "done"}}}
    (ticket,) = read(make_search_file(fields | {"customfield_1": CRITERIA, "customfield_2": 3.0}, names=FIELD_NAMES))
    assert ticket.text == "Borrow\nLoans last 21 days.\n- A loan is renewed twice at most"
    assert (ticket.key, ticket.points, ticket.done) == ("B-1", 3, True)


def test_field_names_are_required_only_for_custom_text_fields():
    assert read_tickets(make_search_file({"customfield_3": "0|i0001:"}))[0].title == "Borrow"
    for text in (CRITERIA, ADF_DOCUMENT):
        with pytest.raises(InputError, match="expand=names"):
            read_tickets(make_search_file({"customfield_1": text}))


def test_malformed_fields_are_rejected():
    with pytest.raises(InputError, match="as CSV"):
        read_tickets(make_search_file({"status": "Open"}))
