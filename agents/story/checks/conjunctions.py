"""Find conjunctions that join several requests in a need."""

import re
from dataclasses import dataclass

from agents.story.sentence import MAX_SEARCH_CHARS
from agents.story.vocabulary import VERBS, get_phrase_list

_PARENTHETICAL_OR_QUOTE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\"[^\"]*\"|“[^“”]*”|(?<!\w)'[^']*'(?!\w)")
_CONJUNCTION = re.compile(r"(?<= )(?:and ?/ ?or|and|or|&|as well as|plus|but also)(?= )", re.I)
_RANGE = re.compile(r"\bbetween\b.*? and\b", re.I)
_SLASHED = re.compile(r"(?<![\w/.])([a-z]+) ?/ ?([a-z]+)(?![\w/])", re.I)
_BEFORE_VERB = r"(?:(?:also|then|to|be able to|I want to|I want|I can|I need to|have the ability to|later|\w+ly) )*"
_NEXT_ACTION = re.compile(rf" {_BEFORE_VERB}(?P<verb>[\w-]+)(?: (?P<next>\w+))?", re.I)
_FIRST_ACTION = re.compile(rf"(?:to )?(?:(?:have )?the (?:ability|option|possibility) )?{_BEFORE_VERB}", re.I)
_OBJECT_STARTS = frozenset(["a", "an", "the", "my", "our", "their", "all", "any", "it", "them", "its", "this", "these"])
_NOT_VERBS = frozenset(
    ["in", "on", "at", "for", "from", "with", "by", "of", "if", "when", "how", "what", "where", "all"]
)
_SAME_OBJECT = re.compile(r" (?:then )?[\w-]+ (?:it|them)\b", re.I)
_INNER_CLAUSE = re.compile(r"\b(?:that|which|who|where|how|to(?= (?P<verb>[\w-]+)))\b", re.I)
_ADVERB = re.compile(r"(?!hour|dai|night|week|month|quarter|year)\w{3,}ly\W*", re.I)
# A relative clause or a choice that extends to the end of the text.
_RELATIVE_CLAUSE = re.compile(r"\b(?:that|which|who) (?:is|are|was|were|has|have)\b(?!.*(?:,| and | or ))", re.I)
_CHOICE = re.compile(r"\b(?:whether|any|one of)\b(?!.*(?:,| and | or ))", re.I)


@dataclass(frozen=True, slots=True)
class Conjunction:
    """A conjunction in a need."""

    start: int
    end: int
    second_verb: str  # empty if the conjunction joins nouns, not actions


def find_conjunctions(need: str) -> list[Conjunction]:
    """Return the conjunctions in `need`, except those in examples, ranges, quotations or fixed phrases."""
    text = need[:MAX_SEARCH_CHARS]
    if "/" not in text and not _CONJUNCTION.search(text):
        return []
    text = get_phrase_list("fixed_pairs").pattern.sub(_blank_match, _PARENTHETICAL_OR_QUOTE.sub(_blank_match, text))
    skipped = [range(match.start(), len(text)) for match in get_phrase_list("examples").find_all(text)]
    skipped += [range(*match.span()) for match in _RANGE.finditer(text)]
    conditions = [
        range(match.start(), f"{text},".find(",", match.end()))
        for match in get_phrase_list("conditions").find_all(text)
    ]
    conjunctions = []
    for match in _CONJUNCTION.finditer(text):
        is_new_wish = text.startswith(" I want", match.end())
        if is_new_wish or not (any(match.start() in span for span in skipped) or _is_within_one_feature(text, match)):
            # A conjunction inside a condition joins cases, never actions of the role.
            is_case = not is_new_wish and any(match.start() in span for span in conditions)
            conjunctions.append(Conjunction(*match.span(), "" if is_case else _find_second_verb(text, match)))
    action_offset = find_action_start(text)
    if (slashed := _SLASHED.match(text, action_offset)) and {slashed[1].lower(), slashed[2].lower()} <= VERBS:
        conjunctions.insert(0, Conjunction(slashed.end(1), slashed.start(2), slashed[2].lower()))
    return conjunctions


def find_action_conjunctions(need: str) -> list[Conjunction]:
    """Return the conjunctions between independent actions; "fill in a form and send it" is one action."""
    action_offset = find_action_start(need)
    return [
        conjunction
        for conjunction in find_conjunctions(need)
        if conjunction.second_verb
        and conjunction.second_verb not in get_phrase_list("outcomes")
        and not (
            conjunction.second_verb in get_phrase_list("completions")
            and need[action_offset : conjunction.end].split()[1:] == ["and"]
        )
        and not _SAME_OBJECT.match(need, conjunction.end)
        and (
            need.startswith(" I want", conjunction.end) or not _has_inner_clause(need, action_offset, conjunction.start)
        )
    ]


def find_action_start(need: str) -> int:
    prefix = _FIRST_ACTION.match(need)
    return prefix.end() if prefix else 0


def _has_inner_clause(need: str, start: int, end: int) -> bool:
    return any(
        not match["verb"] or match["verb"].lower() in VERBS for match in _INNER_CLAUSE.finditer(need, start, end)
    )


def _has_leading_verb(need: str) -> bool:
    """Return whether `need` starts with a verb; any word after "to" counts as one."""
    action_offset = find_action_start(need)
    return need[:action_offset].endswith("to ") or need[action_offset:].split(" ")[0].strip(",").lower() in VERBS


def _find_second_verb(text: str, conjunction: re.Match[str]) -> str:
    action = _NEXT_ACTION.match(text, conjunction.end())
    if not action:
        return ""
    verb, following = action["verb"].lower(), (action["next"] or "").lower()
    before = text[find_action_start(text) : conjunction.start()].lower().replace(",", " ").split()
    if verb not in VERBS:
        is_unlisted_verb = (
            following in _OBJECT_STARTS and verb not in _NOT_VERBS and not verb.endswith(("ing", "s", "ed"))
        )
        return verb if is_unlisted_verb and verb not in _OBJECT_STARTS else ""
    # Many verbs are nouns too: "name and email" joins things, "print and email the invoice" actions.
    only_verbs_before = _has_leading_verb(text) and all(word in VERBS or word in ("and", "or") for word in before[1:])
    has_object = following in _OBJECT_STARTS or (following and verb not in get_phrase_list("nouns_too"))
    return verb if only_verbs_before or has_object or _is_parallel(before, verb, following) else ""


def _is_parallel(before: list[str], verb: str, following: str) -> bool:
    """Return whether both sides are a verb and a plural, as in "create invoices and issue refunds"."""
    are_plurals = len(before) > 1 and before[-1].endswith("s") and following.endswith("s")
    is_verb = verb in get_phrase_list("mostly_verbs") and following not in get_phrase_list("compound_ends")
    return are_plurals and before[0] in VERBS and is_verb


def _is_within_one_feature(text: str, conjunction: re.Match[str]) -> bool:
    """Return whether `conjunction` joins two adverbs, alternatives for one object, or parts of a relative clause."""
    before, after = text[: conjunction.start()], text[conjunction.end() :]
    adjacent_words = [*before.split()[-1:], *after.split()[:1]]
    if all(_ADVERB.fullmatch(word) and word not in VERBS for word in adjacent_words):
        return True
    if _find_second_verb(text, conjunction):
        return False
    return bool(_RELATIVE_CLAUSE.search(before) or (conjunction[0].lower() == "or" and _CHOICE.search(before)))


def _blank_match(match: re.Match[str]) -> str:
    return "_" * len(match[0])
