"""A small project for the bot's tests: a public library's lending system."""

from tests.running_bot import SPACE, to_storage

SPEC = """## Loans

A member may borrow at most 8 books at a time. A loan lasts 21 days. A loan can be renewed twice.

## Reservations

A reserved book is kept at the desk for 5 days. The member is told by e-mail when the book arrives.

## Fines

An overdue book costs EUR 0.20 a day. Only a Librarian may waive a fine.
"""
LOAN_STORY = """As a member, I want to borrow books so that I can read them at home.

h3. Acceptance criteria
* A member can borrow at most 8 books at a time.
* Borrowing is refused when the member's card has expired."""
GOOD_STORY = """As a member, I want to change my e-mail address so that notices reach me.

h3. Acceptance criteria
* Given a valid address, when I save it, then my profile shows the new address.
* Given an address without an @, when I save it, then it is refused with an error message."""
POOR_STORY = (
    "As a member I want to search the catalogue and export my reading list. It should be fast and user-friendly."
)
LOAN_TEST = """||Step||Test data||Expected result||
|Borrow books as a member|8 books|The loan is accepted|
|Borrow one more book|9 books|The loan is refused|"""


def populate_site(site):
    """Add the project's issues and specification to `site`, and return the specification's page id."""
    site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    site.add_issue("LIB-2", "Change e-mail address", GOOD_STORY)
    site.add_issue("LIB-3", "Catalogue", "As a member, I want to search the catalogue so that I find books.")
    site.add_issue("LIB-4", "Order shelves", "Order 8 shelves for the children's corner.", type="Task")
    site.add_issue("LIB-5", "Loan limit", LOAN_TEST, type="Test", links=[("tests", "LIB-1")])
    return site.add_page(SPACE, "Lending rules", to_storage(SPEC))


def replace_page_text(site, page, before, after, **options):
    assert before in site.pages[page].storage
    site.edit_page(page, site.pages[page].storage.replace(before, after), **options)
