import pytest

from config.errors import InputError
from connectors.files.input_file import InputFile
from connectors.files.items import read_items
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets

JIRA_HEADER = "Issue key,Issue Type,Summary,Description\n"


def make_csv_file(text):
    return InputFile("table.csv", text.encode())


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_tickets, "Test ID,Title,Step,Expected Result\nT-1,Pay,Pay by card,Paid", "holds tests"),
        (read_tests, f"{JIRA_HEADER}A-1,Story,Pay,By card\nA-2,Bug,Crash,On start", "holds stories"),
        (read_tests, "Key,Summary,Acceptance criteria,Story points\nA-1,Pay,By card,3", "holds stories"),
    ],
)
def test_wrong_record_type_is_rejected_except_by_read_items(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(make_csv_file(text))
    assert read_items(make_csv_file(text))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_tests, f"{JIRA_HEADER}A-1,Test,Pay,Pay by card"),
        (read_tests, f"{JIRA_HEADER}A-1,Task,Pay,Pay by card"),
        (read_tests, f"{JIRA_HEADER}A-1,Test,Pay,Pay by card\nA-2,Story,Paying,By card"),
        (read_tests, "Issue key,Summary,Description\nA-1,Pay,Pay by card"),
        (read_tickets, "Key,Summary,Steps to reproduce,Expected result\nA-1,Pay,Pay by card,Paid"),
        (read_tickets, "Key,Issue Type,Summary,Test type,Steps,Expected result\nA-1,Bug,Pay,,Pay by card,Paid"),
    ],
)
def test_ambiguous_table_is_accepted(read, text):
    assert read(make_csv_file(text))[0].title == "Pay"
