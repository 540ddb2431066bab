"""Fixtures for the fake Atlassian server. If Atlassian's specs are available, all requests are validated."""

from contextlib import contextmanager

import pytest

from bot.demo.site import FakeAtlassianServer


@contextmanager
def start_validated_site(edition):
    from tests.connectors.atlassian.spec_validation import SPEC_DIRECTORY, find_violations

    calls = []
    with FakeAtlassianServer(edition) as site:
        if SPEC_DIRECTORY.is_dir():
            site.observers.append(
                lambda recorded_request, response_body: calls.append((recorded_request, response_body))
            )
        yield site
    problems = dict.fromkeys(
        problem
        for recorded_request, response_body in calls
        for problem in find_violations(edition, recorded_request, response_body)
    )
    if problems:
        pytest.fail("Violations of Atlassian's specs:\n" + "\n".join(problems), pytrace=False)


@pytest.fixture(params=["cloud", "datacenter"])
def site(request):
    """Run on both editions. A test that violates the specs intentionally calls `site.observers.clear()` first."""
    with start_validated_site(request.param) as site:
        yield site


@pytest.fixture
def cloud_site():
    with start_validated_site("cloud") as site:
        yield site


@pytest.fixture
def datacenter_site():
    with start_validated_site("datacenter") as site:
        yield site
