"""A strict in-memory fake of Jira and Confluence, for the demo and the tests."""

from bot.demo.site.base import BOT_USER, DEFAULT_USER
from bot.demo.site.server import FakeAtlassianServer
from bot.demo.site.tool_state import SiteStep

__all__ = ["BOT_USER", "DEFAULT_USER", "FakeAtlassianServer", "SiteStep"]
