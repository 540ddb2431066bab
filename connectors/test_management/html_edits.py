"""Changes words in HTML source and leaves every tag in place. The caller verifies the result by parsing it."""

import re
from html import escape, unescape

from rapidfuzz.distance import Indel

_SOURCE_TOKEN = re.compile(
    r"""(?P<markup><!--.*?--> | <(?P<hidden>s|del|strike|style|script)\b.*?</(?P=hidden)>
                 | </?[a-z](?:"[^"]*+"|'[^']*+'|[^>"'])*+>)
      | &\#?\w+; | .""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_INLINE_END_TAGS = re.compile(r"(?:</(?:a|b|code|em|i|span|strong|sub|sup|u)>)*", re.IGNORECASE)
_TEXT_TOKEN = re.compile(r"\w+|\s+|.")


def escape_html(text: str) -> str:
    return escape(text, quote=False).replace("\n", "<br>")


def edit_html(source: str, old_text: str, new_text: str) -> str:
    """Apply the word differences between `old_text`, the plain text of `source`, and `new_text`."""
    spans = _map_to_source(source, old_text)
    old, new = _TEXT_TOKEN.findall(old_text), _TEXT_TOKEN.findall(new_text)
    slots = [*source, ""]  # edits replace characters in place, so that offsets never shift
    for start, end, inserted in reversed(_compute_replacements(old, new)):
        removed = [spans[index] for index in range(start, end) if index in spans]
        for span_start, span_end in removed:
            slots[span_start:span_end] = [""] * (span_end - span_start)
        offset = removed[0][0] if removed else _find_insertion_offset(source, spans, start)
        slots[offset] = escape_html(inserted) + slots[offset]
    return "".join(slots)


def _compute_replacements(old: list[str], new: list[str]) -> list[tuple[int, int, str]]:
    """Return (start, end, inserted text), with character offsets in the joined `old` tokens."""
    replacements = []
    old_index = new_index = offset = 0
    for block in Indel.opcodes(old, new).as_matching_blocks():
        removed, inserted = "".join(old[old_index : block.a]), "".join(new[new_index : block.b])
        if removed or inserted:
            replacements.append((offset, offset + len(removed), inserted))
        offset += len("".join(old[old_index : block.a + block.size]))
        old_index, new_index = block.a + block.size, block.b + block.size
    return replacements


def _map_to_source(source: str, text: str) -> dict[int, tuple[int, int]]:
    """Map indices of `text` to spans of `source`. Characters that the parser adds, such as list markers, have none."""
    tokens = [token for token in _SOURCE_TOKEN.finditer(source) if not token["markup"]]
    characters = [" " if (character := unescape(token[0])).isspace() else character for token in tokens]
    blocks = Indel.opcodes(list(text), characters).as_matching_blocks()
    return {block.a + step: tokens[block.b + step].span() for block in blocks for step in range(block.size)}


def _find_insertion_offset(source: str, spans: dict[int, tuple[int, int]], index: int) -> int:
    """Return the offset after the preceding character and its inline formatting, or else before the next one."""
    if index - 1 not in spans:
        return next((span[0] for later_index, span in spans.items() if later_index >= index), len(source))
    end_tags = _INLINE_END_TAGS.match(source, spans[index - 1][1])
    assert end_tags  # the pattern matches the empty string
    return end_tags.end()
