"""Synthetic test project: a ferry booking system."""

from dataclasses import replace

from connectors.markup.markdown import read_markdown
from connectors.records import Step, TestCase, Ticket

SPEC = """# Ferry bookings

## Vehicles

| Vehicle | Length | Fare |
|---|---|---|
| Bicycle | 2 m | 4 EUR |
| Cargo bicycle | 3 m | 7 EUR |
| Camper | 8 m | 55 EUR |

## Cancelling

A passenger can cancel a crossing until 12 hours before departure. The refund goes back to the card that paid.

## Pets

Dogs travel in the kennel on the upper deck. A cabin sleeps at most 4 passengers.

## Boarding

The gate closes 25 minutes before the ferry sails.

## Test plan

Each vehicle gets a test of its fare and a test of an overlong one.
"""


def make_page(text=SPEC, **fields):
    return replace(read_markdown(text), **{"id": "100", "title": "Ferry bookings", **fields})


def make_story(key, title, text="", **fields):
    return Ticket(key, title, read_markdown(text), **fields)


def make_test_case(key, title, action="", expected="", **fields):
    return TestCase(key, title, steps=(Step(action, "", expected),), **fields)


def make_vehicle_tests(number, name, metres, fare):
    return [
        make_test_case(f"V-{number}", f"{name} fare", f"Book a crossing with a {name}", f"The basket shows {fare} EUR"),
        make_test_case(
            f"V-{number + 1}", f"Overlong {name}", f"Declare a {name} of {metres + 1} m", "The form refuses it"
        ),
    ]


VEHICLE_TESTS = [
    *make_vehicle_tests(1, "Bicycle", 2, 4),
    *make_vehicle_tests(3, "Cargo bicycle", 3, 7),
    *make_vehicle_tests(5, "Camper", 8, 55),
]
CANCEL_TEST = make_test_case(
    "T-1", "Late cancellation", "A passenger cancels a crossing 11 hours before departure", "It cannot be cancelled"
)
KENNEL_TEST = make_test_case(
    "T-2", "Dog on board", "Add a dog to the booking", "A kennel on the upper deck is reserved"
)
UNRELATED_TEST = make_test_case(
    "T-3", "Payroll export", "Export the salaries of March", "The accountant receives a ledger"
)
STORIES = [
    make_story("FER-1", "Cancel a crossing", "As a passenger I want to cancel before departure and get a refund."),
    make_story("FER-2", "Kennels", "As a dog owner I want to reserve a kennel on deck for my dog."),
    make_story("FER-3", "Newsletter", "As a marketer I want to send seasonal offers by email."),
]


def get_link_pairs(links):
    return {(link.source, link.target) for link in links}
