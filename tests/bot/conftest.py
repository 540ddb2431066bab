import pytest

from tests.bot.library_project import populate_site


@pytest.fixture
def lib(bot):
    """The library project, loaded, on both editions."""
    bot.page = populate_site(bot.site)
    return bot.start()


@pytest.fixture
def cloud_lib(cloud_bot):
    cloud_bot.page = populate_site(cloud_bot.site)
    return cloud_bot.start()
