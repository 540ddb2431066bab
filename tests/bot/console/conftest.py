import pytest

from tests.bot.console.console_client import start_and_sign_in
from tests.bot.library_project import populate_site


@pytest.fixture
def lib(cloud_bot):
    """A bot whose site contains the library project, before the initial load."""
    cloud_bot.page = populate_site(cloud_bot.site)
    return cloud_bot


@pytest.fixture
def admin(lib):
    return start_and_sign_in(lib)
