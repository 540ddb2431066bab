"""Verify that a translation preserves the numbers and labels of its original."""

import re
from collections import Counter

from agents.text.quantities import find_quantities, find_unsupported_quantities

# Text that a translation must copy: identifiers, URLs and quoted labels.
_LABEL = re.compile(
    r"""["“„«](?P<quoted>[^"“”«»\n]{1,80})["”“»]
      | (?P<bare>https?://\S*[\w/] | (?<![\w.@-])(?:
            [A-Z]{2,}(?=s\b|-[A-Z]?[a-zà-ÿ]{2,}(?![\w-]))  # the PDF of PDFs, PDF-based and PDF-Datei
          | [A-Z]{2,}[\w-]*                    # STOPPED, EAN-13
          | [^\W\d][\w-]*\d[\w-]*              # db01
          | \w+(?:[_@]\w+|\.[^\W\d]\w+)+       # order_id, report.pdf
          | [a-z]+[A-Z]\w*                     # orderId
        ))""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_ANY_SEPARATOR = r"(?:[.,:'’]|\s?h\s?|\s)?"
_CURRENCY_SIGNS = {"EUR": "€", "USD": "$", "GBP": "£"}


def restore_number_formats(translation: str, original: str) -> str:
    """Revert localized formats such as "1.200,00 €" in `translation`, so that numbers match the cited quote."""
    numbers = set(_NUMBER.findall(original))
    for number in sorted(numbers, key=lambda number: (-len(number), number)):
        digits = _ANY_SEPARATOR.join(re.split("[.,:]", number))
        for match in reversed(list(re.finditer(rf"(?<!\d)(?<!\d[.,:]){digits}(?![.,:]?\d)", translation))):
            if match[0] not in numbers:
                translation = f"{translation[: match.start()]}{number}{translation[match.end() :]}"
    for code, sign in _CURRENCY_SIGNS.items():
        if code in original and sign not in original:
            translation = re.sub(rf"{re.escape(sign)}(?=\d)", f"{code} ", translation)
            translation = re.sub(rf"(?<=\d){re.escape(sign)}", f" {code}", translation).replace(sign, code)
    return translation


def validate_translation(translation: str, original: str) -> str:
    if not translation:
        return "a line is missing"
    if _has_changed_numbers(translation, original):
        return "numbers and their units must stay as they are"
    labels = [(match["quoted"] or match["bare"]).strip() for match in _LABEL.finditer(original)]
    if changed := [label for label in labels if label not in translation]:
        return f"{', '.join(changed)} must stay unchanged"
    return "an address was added" if translation.count("://") > original.count("://") else ""


def _has_changed_numbers(translation: str, original: str) -> bool:
    old, new = (Counter(_NUMBER.findall(text)) for text in (original, translation))
    spelt_out = Counter(f"{value.number:g}" for value in find_quantities(original) if not _NUMBER.search(value.text))
    if old - new or new - old - spelt_out:
        return True
    # Not all number words and units are known, so a value counts as changed only if another one replaces it.
    lost, gained = (
        find_unsupported_quantities(original, translation),
        find_unsupported_quantities(translation, original),
    )
    return any(lost_value.kind == gained_value.kind for lost_value in lost for gained_value in gained)
