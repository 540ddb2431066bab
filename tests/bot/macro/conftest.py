import pytest

from tests.bot.macro.macro_client import LOANS
from tests.running_bot import SPACE, RunningBot, to_storage


@pytest.fixture
def datacenter_bot(datacenter_site, embedder, database_url):
    running = RunningBot(datacenter_site, embedder, database_url)
    yield running
    running.stop()


@pytest.fixture
def add_loans_page():
    """A function that adds an unrestricted page to a bot's site and returns the page id."""
    return lambda bot: bot.site.add_page(SPACE, "Lending", to_storage(LOANS))
