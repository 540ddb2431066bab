"""Maps the character codes of symbol fonts to Unicode: the letter P in Wingdings 2 is displayed as a tick."""

import re
from functools import lru_cache
from string import ascii_letters

PRIVATE_USE_OFFSET = 0xF000  # Word and its PDF export store the code of a symbol either plain or with this offset
CHECK_MARKS = "✓✔✗✘☐☑☒✅❌"

_GREEK_LETTERS = "αβχδεφγηιϕκλµνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"
_SYMBOL_SIGNS = "0123456789<=>+-%()[]/.,:;!?#&_|*{}"
# The codes and their characters, by font. Variants of one sign share a character, so restyling is not a change.
_CHARACTERS = {
    "symbol": (ascii_letters + _SYMBOL_SIGNS + "£³±¹´°®¬«Þ¥»¸Ö·", _GREEK_LETTERS + _SYMBOL_SIGNS + "≤≥±≠×°→←↔⇒∞≈÷√•"),
    "wingdings": ("üûþýx¨opqràèßçJLl¡n§Ø", "✓✗☑☒☒☐☐☐☐☐→→←←☺☹●○■▪➢"),
    "wingdings2": ("POÍÎÏÐÑÒÓRQST£\x98\x99", "✓✗✗✗✗✗✗✗✗☑☒☒☒☐●○"),
    "wingdings3": ("", ""),
    "webdings": ("arc", "✓✗☐"),
    "zapfdingbats": ("✔✘345678opqrln", "✓✗✓✓✗✗✗✗☐☐☐☐●■"),
}
# A PDF adds a subset prefix and a style suffix to the name: ABCDEF+Wingdings-Regular.
_FONT_NAME = re.compile(r"(?:\w{6}\+)?(symbol|wingdings[23]?|webdings|zapfdingbats)(?:mt)?(?:[-,].*)?")


def decode_symbols(text: str, font_name: str) -> str:
    """Return `text` as displayed in `font_name`. An unknown symbol becomes a private use character, not a letter."""
    table = _get_translation_table(font_name)
    return text.translate(table) if table else text


@lru_cache(maxsize=256)
def _get_translation_table(font_name: str) -> dict[int, str]:
    match = _FONT_NAME.fullmatch(font_name.lower().replace(" ", "").replace("#20", ""))
    if not match:
        return {}
    table = {code: chr(PRIVATE_USE_OFFSET + code) for code in range(0x21, 0x100) if code != 0xA0}
    table |= str.maketrans(dict(zip(*_CHARACTERS[match[1]], strict=True))) | {0x20: " "}
    return table | {PRIVATE_USE_OFFSET + code: character for code, character in table.items()}
