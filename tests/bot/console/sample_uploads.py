"""Sample uploads as (file name, text) pairs."""

OLD_SPECIFICATION = (
    "old.md",
    "# Ferry\n\n## Boarding\n\nThe ferry takes at most 40 bicycles. Boarding closes 5 minutes before departure.\n",
)
NEW_SPECIFICATION = "new.md", OLD_SPECIFICATION[1].replace("40", "30")
PLAN = "plan.md", "# Test plan\n\nEvery limit is tested at its value and just above it.\n"
TICKETS = "tickets.csv", "Issue key,Summary,Description\nFER-1,Count bicycles,The ferry takes at most 40 bicycles.\n"
TESTS = (
    "tests.csv",
    "Test ID,Title,Step,Expected result\nT-1,Bicycle limit,Board the ferry with 40 bicycles,All are taken on board\n",
)
