"""Parse a story sentence into role, need and benefit."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from agents.story.vocabulary import FORMS, PhraseList, build_phrase_regex, get_phrase_list, get_word_list
from config.lexicons import split_phrases

# A story sentence must start within this prefix; longer lines are pasted text.
MAX_SEARCH_CHARS = 1500
_MODAL = re.compile(r"(?:I|we) (?:can|could|should|must|shall)$", re.I)
_SO_WITHOUT_CLAUSE = re.compile(r"\s+(?:on|far|much|many|long|forth|called)\b", re.I)
_BENEFIT_VERBS = get_word_list("gains")
_IMPLIED_BENEFIT = re.compile(
    rf"(?<!able)(?<!ability)(?<!want)(?<!need),? (?=to (?:better )?{build_phrase_regex(_BENEFIT_VERBS)})"
    rf"|, (?=(?:thereby |thus )?{build_phrase_regex(gain.removesuffix('e') + 'ing' for gain in _BENEFIT_VERBS)})",
    re.I,
)
_ARTICLE = re.compile(r"\s*(?:an?|the)\s+", re.I)
_STRIP_CHARS = " ,;:.!-–—"


class SentenceForm(NamedTuple):
    """The fixed phrases of a template. An empty phrase is absent or unknown."""

    opening: str
    wish: str
    reason: str


@dataclass(frozen=True, slots=True)
class StorySentence:
    text: str
    role: str  # with its article
    need: str
    benefit: str
    written: SentenceForm  # as the author spelled it
    form: SentenceForm  # the canonical spelling of each phrase
    language: str

    @property
    def part_count(self) -> int:
        return bool(self.role) + bool(self.need) + bool(self.benefit)


class Grammar:
    """The template phrases of one language and of the project's custom template."""

    def __init__(self, language: str, template: str) -> None:
        self.language = language
        template_form = parse_template_form(template)
        phrase_lists = [FORMS[language][name] for name in ("openings", "wishes", "reasons")]
        self._canonical_phrases = [
            {spelling.lower(): split_phrases(line)[0] for line in lines for spelling in split_phrases(line)}
            | ({phrase.lower(): phrase} if phrase else {})
            for phrase, lines in zip(template_form, phrase_lists, strict=True)
        ]
        self._openings, wishes, reasons = map(PhraseList, self._canonical_phrases)
        self.opening, self.wish, self.reason = self._openings.pattern, wishes.pattern, reasons.pattern

    def normalize_form(self, written: SentenceForm) -> SentenceForm:
        spellings = (phrase.lower().replace("’", "'").replace("`", "'") for phrase in written)
        return SentenceForm(
            *(
                canonical.get(spelling, "")
                for canonical, spelling in zip(self._canonical_phrases, spellings, strict=True)
            )
        )

    def parse(self, text: str) -> StorySentence | None:
        for opening in self._openings.find_all(text[:MAX_SEARCH_CHARS]):
            prefix = text[: opening.start()]
            is_sentence_start = not prefix.strip() or opening[0][0].isupper() or prefix.rstrip()[-1] in ":]-–,"
            if (is_sentence_start or self.reason.match(prefix)) and (sentence := self._parse_from_role(text, opening)):
                return sentence
        wish = self.wish.match(text)
        if wish and " " in wish[0] and not wish[0].lower().startswith(("we ", "would ")) and not _MODAL.match(wish[0]):
            return self._build_sentence(text, "", "", wish[0], text[wish.end() :])
        return None

    def _parse_from_role(self, text: str, opening: re.Match[str]) -> StorySentence | None:
        start = opening.end()
        article = _ARTICLE.match(text[start : start + 8])
        idiom = get_phrase_list("not_roles").pattern.match(text, start + (article.end() if article else 1))
        if idiom and (not article or re.match(r",| of | to | I | \(", text[idiom.end() :])):
            return None
        if wish := self.wish.search(text, start, start + 200):
            role, rest = text[start : wish.start()], text[wish.end() :]
            # A bare "need" or "want" after a whole clause belongs to that clause.
            is_wish = " " in wish[0] or len(role.split()) <= 4
            if is_wish and (
                article or (role.strip(_STRIP_CHARS) and len(role.split()) <= 6 and not role.startswith(" I "))
            ):
                first = self.reason.match(text, 0, opening.start())
                if first and (benefit := text[first.end() : opening.start()].strip(_STRIP_CHARS)):
                    written = SentenceForm(opening[0], wish[0], first[0])
                    parts = role.strip(_STRIP_CHARS), rest.strip(_STRIP_CHARS), benefit
                    return StorySentence(text, *parts, written, self.normalize_form(written), self.language)
                return self._build_sentence(text[opening.start() :], opening[0], role, wish[0], rest)
        role_match = re.match(r"((?:\s+[^\s,]+){2,6}?)(?:,|$|(?= I ))(.*)", text[start:])
        if article and role_match and (role_match[2] or not opening.start()) and opening[0][0].isupper():
            return self._build_sentence(text[opening.start() :], opening[0], role_match[1], "", role_match[2])
        return None

    def _build_sentence(self, text: str, opening: str, role: str, wish: str, rest: str) -> StorySentence:
        need, reason, benefit = self._split_need_and_benefit(rest)
        written = SentenceForm(opening, wish, reason)
        role = "" if role.strip(_STRIP_CHARS).lower() in ("a", "an", "the") else role.strip(_STRIP_CHARS)
        return StorySentence(
            text,
            role,
            need.strip(_STRIP_CHARS),
            benefit.strip(_STRIP_CHARS),
            written,
            self.normalize_form(written),
            self.language,
        )

    def _split_need_and_benefit(self, rest: str) -> tuple[str, str, str]:
        reasons = [
            reason
            for reason in self.reason.finditer(rest)
            if not (reason[0].lower() == "so" and _SO_WITHOUT_CLAUSE.match(rest, reason.end()))
            and (reason[0].lower() not in ("since", "um", "om") or rest[: reason.start()].rstrip().endswith(","))
        ]
        if reasons:
            return rest[: reasons[0].start()], reasons[0][0], rest[reasons[0].end() :]
        if self.language == "english" and (implied := _IMPLIED_BENEFIT.search(rest, len(" to be able"))):
            return rest[: implied.start()], "", rest[implied.end() :]
        return rest, "", ""


@cache
def get_grammar(language: str, template: str = "") -> Grammar:
    return Grammar(language if language in FORMS else "english", template)


def parse_sentence(text: str, language: str, template: str = "") -> StorySentence | None:
    """Parse `text` in `language`, then in English, because teams often keep the English template phrases."""
    return get_grammar(language, template).parse(text) or (
        None if language == "english" else get_grammar("english", template).parse(text)
    )


def parse_template_form(template: str) -> SentenceForm:
    def get_phrase_before(part: str, ending: str) -> str:
        literal = re.search(rf"([^{{}}]*)\{{{part}\}}", template)
        return re.sub(rf"\s+(?:{ending})$", "", literal[1].strip(_STRIP_CHARS), flags=re.I) if literal else ""

    return SentenceForm(
        get_phrase_before("role", r"an?|a\(n\)|a/an"),
        get_phrase_before("need", "to|to be able to"),
        get_phrase_before("benefit", "I can|I"),
    )
