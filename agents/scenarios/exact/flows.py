"""Scenarios from numbered flows: what a person does is an action, and what follows is its expected result."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from agents.scenarios.drafts import ScenarioDraft, StepDraft
from agents.scenarios.exact.wording import compile_cues, format_sentence, format_template, get_cue_pattern
from agents.scenarios.statements import Statement
from agents.text.limits import find_limits

MAIN_CLAUSE_WORDS = 6  # a later verb usually belongs to a subordinate clause
# A nested flow further down a list gets no scenario: its precondition would repeat too many actions to be run.
MAX_EARLIER_ITEMS = 100

_STEP_LABEL = re.compile(r"\d{1,2}[a-z]?\d?[.)]")
_IMPLICATION = re.compile(r"[-=]>|[→⇒]|\?(?: |$)")


def write_flow_scenarios(statements: Sequence[Statement]) -> list[ScenarioDraft]:
    groups: dict[int, list[Statement]] = defaultdict(list)
    indexes_in_group = {}
    for statement in statements:
        indexes_in_group[statement] = len(groups[statement.block.group])
        groups[statement.block.group].append(statement)
    drafts = []
    for items in _iter_numbered_lists(statements):
        first_item = items[0]
        earlier_count = indexes_in_group[first_item] if first_item.block.depth else 0
        if earlier_count <= MAX_EARLIER_ITEMS and (steps := _build_steps(items)):
            title = first_item.context.list_intro.rstrip(":.") or first_item.text.rstrip(".")
            earlier_items = groups[first_item.block.group][:earlier_count]
            drafts.append(ScenarioDraft(title, steps, _build_preconditions(first_item, earlier_items)))
    return drafts


def is_actor_action(text: str, language: str, other_role: str = "") -> bool:
    """Return whether the subject of `text` is a known role or `other_role`, and acts."""
    article, roles, passive = (get_cue_pattern(language, name) for name in ("article", "roles", "passive"))
    actor = f"(?:{roles}|{other_role})" if other_role else roles
    return bool(re.match(rf"(?:[^:]{{1,40}}: )?(?:{article} )?{actor} (?!{passive})", text, re.IGNORECASE))


def _iter_numbered_lists(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    """Yield each run of numbered items that have the same parent."""

    def get_list_key(statement: Statement) -> tuple[int, str] | None:
        is_numbered = statement.block.ordered or _STEP_LABEL.fullmatch(statement.context.label)
        return (statement.block.depth, statement.context.list_intro) if is_numbered else None

    # A list that resumes after a nested one would lack its first steps.
    seen_keys = set()
    for key, group in groupby(statements, get_list_key):
        items = list(group)
        if key and (key, items[0].block.group) not in seen_keys:
            seen_keys.add((key, items[0].block.group))
            yield items


def _build_preconditions(first_item: Statement, earlier_items: Sequence[Statement]) -> tuple[str, ...]:
    """Return the actions of the enclosing lists that lead to the nested list that starts with `first_item`."""
    depth, language = first_item.block.depth, first_item.language
    actions: list[Statement] = []
    for item in reversed(earlier_items):
        if item.block.depth <= depth:
            depth = item.block.depth
            actions[:0] = [item] if is_actor_action(item.text, language) else []
    return (format_template(language, "earlier_actions", actions=_join_sentences(actions)),) if actions else ()


def _build_steps(items: Sequence[Statement]) -> tuple[StepDraft, ...]:
    language = items[0].language
    initiator = _find_initiator(items)
    pairs: list[tuple[list[Statement], list[Statement]]] = []
    for item in items:
        is_action = bool(
            is_actor_action(item.text, language, initiator) or compile_cues(language, "commands").match(item.text)
        )
        main_clause = " ".join(item.text.split()[:MAIN_CLAUSE_WORDS])
        is_rule = compile_cues(language, "modal" if is_action else "obligation").search(main_clause)
        is_vague = is_action and compile_cues(language, "vague_action").search(item.text.rstrip("."))
        # Later steps may depend on this line, on a branch or on a nested list, so the flow ends here.
        if is_rule or is_vague or _is_branch(item, is_action) or item.text.endswith(":"):
            break
        # After "a dialog opens in which a reason must be given", the next result needs an action that is not listed.
        if (
            not is_action
            and pairs
            and any(compile_cues(language, "obligation").search(result.text) for result in pairs[-1][1])
        ):
            break
        is_internal = not is_action and compile_cues(language, "internal_result").search(main_clause)
        if is_internal and not compile_cues(language, "and").search(item.text):
            continue
        if is_action and (not pairs or pairs[-1][1]):
            pairs.append(([], []))
        if pairs:
            pairs[-1][not is_action].append(item)
    return tuple(
        StepDraft(_join_sentences(actions), "", _join_sentences(results), (*results, *actions))
        for actions, results in pairs
        if results
    )


def _is_branch(item: Statement, is_action: bool) -> bool:
    """Return whether `item` may hold only under a condition. In an action, an arrow is a menu path."""
    text, language = item.text, item.language
    if compile_cues(language, "branch").match(text) or compile_cues(language, "alternative").search(text):
        return True
    return not is_action and bool(
        compile_cues(language, "condition").search(text)
        or _IMPLICATION.search(text)
        or any(limit.bound for limit in find_limits(text, language))
    )


def _find_initiator(items: Sequence[Statement]) -> str:
    """Return the subject of the first item if the flow is its dialogue with the system, or ""."""
    language = items[0].language
    article = get_cue_pattern(language, "article")
    system = re.compile(rf"(?:{article} )?{get_cue_pattern(language, 'system')}", re.IGNORECASE)
    subject = re.match(rf"{article} (\w+)", items[0].text, re.IGNORECASE)
    is_dialogue = not system.match(items[0].text) and any(system.match(item.text) for item in items)
    return subject[1] if subject and is_dialogue else ""


def _join_sentences(items: Sequence[Statement]) -> str:
    return " ".join(format_sentence(item.text) for item in items)
