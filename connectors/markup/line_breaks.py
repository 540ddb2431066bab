"""Restores line breaks in wiki markup that an export replaced with spaces."""

import re

_MAX_HEADING_LENGTH = 120  # a longer heading has lost its line break and includes the section body
_MAX_FIRST_ITEM_LENGTH = 500  # a marker starts a list only if a second one follows within this length
_GAP = re.compile(
    r"""(?<=\S)[ \t]++(?:
        (?= (?P<heading>h[1-6]\.\ ) | (?P<quote>bq\.\ ) | (?P<row>\|)
          | (?P<bullet>[*\#]{1,6}|[-•])\ ++\S | (?P<number>\d\d?[.)])\ ++\S )
      | (?<=[ \t]{2})(?=\S))""",
    re.VERBOSE,
)
_FIRST_MARKER = re.compile(r"\s*(?:(?P<heading>h[1-6]\. )|(?P<bullet>[*#]{1,6}|[-•]) |(?P<number>1[.)]) |(?P<row>\|))")


def restore_line_breaks(source: str) -> str:
    """Replace spaces that were line breaks with newlines, preserving all character offsets."""
    if "\n" in source.strip():
        return source
    characters = list(source)
    first = _FIRST_MARKER.match(source)
    kind, bullet = (first.lastgroup, first["bullet"] or "") if first else (None, "")
    one_space_apart = False  # whether a single space separates the current line from the previous one
    for gap in _GAP.finditer(source):
        if _is_line_break(gap, kind, bullet, one_space_apart):
            characters[gap.end() - 1] = "\n"
            kind, bullet, one_space_apart = gap.lastgroup, gap["bullet"] or "", len(gap[0]) == 1
    return "".join(characters)


def is_overlong_heading(text: str) -> bool:
    return len(text) > _MAX_HEADING_LENGTH


def _is_line_break(gap: re.Match[str], line_kind: str | None, line_bullet: str, one_space_apart: bool) -> bool:
    source, width = gap.string, len(gap[0])
    before, after = source[gap.start() - 1], source[gap.end()]
    follows_colon = before == ":" or source.endswith(":*", 0, gap.start())
    match gap.lastgroup:
        case "heading" | "quote":
            return True
        case "bullet":
            bullet = gap["bullet"]
            if width > 1 or source[gap.end("bullet") + 1].isdigit():  # "2 * 3" and "rank # 1" are not lists
                return width > 1
            if bullet[0] == line_bullet[:1]:
                return bullet != "-" or one_space_apart  # otherwise it is a dash within the item
            starts_list = follows_colon or line_kind == "heading" or (before in ".!?" and bullet != "-")
            return starts_list and f" {bullet[0]}" in source[gap.end() : gap.end() + _MAX_FIRST_ITEM_LENGTH]
        case "number":
            return width > 1
        case "row":
            return source.startswith("||", gap.end()) if line_kind != "row" else before == "|" and width > 1
    if after.islower() or before == ",":
        return False
    # Two spaces also occur between sentences and as typos.
    return width > 2 or follows_colon or line_kind == "heading" or (line_kind is not None and before not in ".!?")
