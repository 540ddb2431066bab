"""A markdownify converter for the cases in which its defaults would turn text into Markdown syntax."""

import re
from typing import Any

from markdownify import MarkdownConverter

from connectors.markup.render.markdown import EMPHASIS_BOUNDARIES


class LiteralTextConverter(MarkdownConverter):
    """The `type: ignore` comments are for methods that markdownify's type stubs omit."""

    def __init__(self) -> None:
        super().__init__(heading_style="atx", bullets="-", autolinks=False, escape_misc=True)

    def escape(self, text: str, parent_tags: set[str]) -> str:
        """Also escape a final "!" (before a link, it starts an image) and a final "#" (it ends a heading)."""
        stripped = text.rstrip()
        if stripped.endswith(("!", "#")):
            return f"{super().escape(stripped[:-1], parent_tags)}\\{text[len(stripped) - 1 :]}"  # type: ignore[misc]
        return str(super().escape(text, parent_tags))  # type: ignore[misc]

    def convert_br(self, el: Any, text: str, parent_tags: set[str]) -> str:
        """Avoid a newline, which would end a table row or let the following text start a block."""
        return " " if "code" in parent_tags else "<br>"

    def convert_a(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return str(super().convert_a(el, text, parent_tags) or text)  # type: ignore[misc]

    def convert_code(self, el: Any, text: str, parent_tags: set[str]) -> str:
        code = str(super().convert_code(el, text, parent_tags) or text)  # type: ignore[misc]
        return code.replace("|", r"\|") if parent_tags & {"td", "th"} else code

    def convert_pre(self, el: Any, text: str, parent_tags: set[str]) -> str:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`*", text))))
        return f"\n\n{fence}\n{text}\n{fence}\n\n"

    def convert_strong(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return _emphasize(el, text, "**")

    def convert_ins(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return _emphasize(el, text, "**")

    def convert_del(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return _emphasize(el, text, "~~")

    def convert_em(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return _emphasize(el, text, "*")


def _emphasize(element: Any, text: str, delimiter: str) -> str:
    """Enclose `text` in `delimiter`, or in the HTML tag where the adjacent content could make `delimiter` literal."""
    if not text.strip():
        return text
    before, after = element.previous_sibling or "", element.next_sibling or ""
    is_delimited = isinstance(before, str) and isinstance(after, str) and text == text.strip()
    if is_delimited and before[-1:] in EMPHASIS_BOUNDARIES and after[:1] in EMPHASIS_BOUNDARIES:
        return f"{delimiter}{text}{delimiter}"
    return f"<{element.name}>{text}</{element.name}>"
