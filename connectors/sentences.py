"""Splits a paragraph into sentences, dropping only the whitespace between them."""

import re

from config.lexicons import list_phrases


def _join_abbreviations(key: str) -> str:
    return "|".join(map(re.escape, list_phrases("structure", key)))


_BOUNDARY = re.compile(r"""[.!?…]["'”’»)\]]*\s+(?=["'“‘«(\[¿¡]*\w)|[。！？]\s*(?=\S)""")
_NON_TERMINAL_PERIOD = re.compile(
    rf"(?:(?:^|[\s(])(?:{_join_abbreviations('abbreviations')})"
    r"|(?:^|[^\d\s] |\()(?-i:[a-z])(?:\. ?[a-zä])*"  # "n.", "z. B.", "i.d.R."; after a number, a letter is a unit
    r"|^\(?(?:\d{1,3}(?:\.\d{1,3})*|[a-z]|[ivx]+)"
    r"|^\(?\d{1,3}(?:\.\d{1,3})*\.?[a-z](?:\.?\d{1,2})?)\.$",  # a use case's branch: 3a, 3a1
    re.IGNORECASE,
)
_ABBREVIATION_BEFORE_DIGIT = re.compile(rf"\b(?:{_join_abbreviations('number_abbreviations')})\.$", re.IGNORECASE)
# A number with one or two words is no sentence, so the period before it ends an abbreviation, listed or not.
_AMOUNT_FRAGMENT = re.compile(r"\d+(?:[.,]\d+)*(?: ?[^\s\d.!?:]+){1,2}(?:[.!?](?:\s|$)|$)")
_SHORT_WORD = re.compile(r"(?:^|\W)(?:\w{1,4}|\.)\.\W*$")
# The period in "Ann E. Smith" ends no sentence, unlike those in "Appendix E. Members" and "Platform E. The".
_INITIAL = re.compile(r"(?:\b[A-ZÀ-Þ][a-zß-ÿ]+\.?,? |\b[A-Z]\. ?|\b(?:by|von) |\()[A-Z]\.$")
_LETTERED_LABEL = re.compile(
    r"\b(?:Appendix|Annex|Anhang|Anlage|Section|Part|Table|Figure|Option|Variante?|Type?|Class|Level|Group|Plan) .\.$"
)
_SURNAME = re.compile(
    r"(?!(?:The|This|That|These|Then|There|They|It|Its|If|In|On|For|When|After|An|All|Each|No|We|You|See"
    r"|Der|Die|Das|Eine?|Es|Wenn)\b)[A-ZÀ-Þ][\w.']"
)
_TAIL_LENGTH = 25  # covers any abbreviation or clause number
_FOLLOWING_LENGTH = 80  # exceeds any amount with two words


def split_sentences(paragraph: str) -> list[str]:
    sentences, start = [], 0
    for boundary in _BOUNDARY.finditer(paragraph):
        tail = paragraph[max(start, boundary.end() - _TAIL_LENGTH) : boundary.end()].strip()
        if _is_sentence_end(tail, paragraph[boundary.end() : boundary.end() + _FOLLOWING_LENGTH]):
            sentences.append(paragraph[start : boundary.end()].strip())
            start = boundary.end()
    rest = paragraph[start:].strip()
    return [*sentences, rest] if rest else sentences


def _is_sentence_end(tail: str, following: str) -> bool:
    if _NON_TERMINAL_PERIOD.search(tail) or (following[0].isdigit() and _ABBREVIATION_BEFORE_DIGIT.search(tail)):
        return False
    if tail.endswith(".") and tail[-2:-1].isalpha() and _AMOUNT_FRAGMENT.match(following):
        return False
    if _INITIAL.search(tail) and _SURNAME.match(following) and not _LETTERED_LABEL.search(tail):
        return False
    # Sentences may start in lower case, but a period after a short word more likely ends an abbreviation.
    return not (following[0].islower() and (_SHORT_WORD.search(tail) or not tail.endswith((".", "?", "!"))))
