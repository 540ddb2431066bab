"""The complete state of the fake server, which its routes read and change."""

from collections.abc import Callable

from bot.demo.site.confluence_state import ConfluenceState
from bot.demo.site.tool_state import TestToolState


class SiteState(TestToolState, ConfluenceState):
    macro_html: Callable[[str], str] | None = None  # returns trusted HTML for a page id
