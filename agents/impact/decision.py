"""The model decides which changes alter the meaning, which items they affect, and which need a new test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from agents.diff import Change
from agents.impact.context import ImpactContext, format_change
from agents.impact.findings import Cause
from agents.impact.item_fields import list_statements
from agents.verification import ControlledBatch, build_control_batches, count_control_tokens, find_quote, mix_controls
from config.controls import Control
from config.prompts import fence_untrusted_text
from connectors.models.language_model import BYTES_PER_TOKEN, LanguageModel, ReplySchema, count_tokens
from connectors.records import Ticket

CONTROLS_NAME = "impact"
PAGE_SIZE = 10  # candidates of one change; the changes of one call share twice this number
MIN_PAGE_SIZE = 6
MAX_CHANGES_PER_CALL = 8
CONTEXT_DISTANCE = 1
MODEL_REASON = "This no longer agrees with the specification."


class AffectedItem(BaseModel):
    item: int
    change: int
    quote: str


class ImpactDecision(ReplySchema):
    affected: list[AffectedItem]
    same_meaning: list[int]
    untested: list[int]


@dataclass(frozen=True, slots=True)
class _PromptItem:
    kind: str
    text: str
    key: str = ""  # empty for a control
    control_change: str = ""


@dataclass(slots=True)
class Decision:
    causes: dict[str, dict[str, Cause]] = field(default_factory=dict)  # by item key and change id
    cleared: set[tuple[str, str]] = field(default_factory=set)  # (item key, change id) that the model read
    same_meaning: set[str] = field(default_factory=set)  # change ids
    untested: set[str] = field(default_factory=set)
    judged: set[str] = field(default_factory=set)

    def merge(self, other: "Decision") -> None:
        """Add `other`. A change keeps its meaning, or is untested, only if every call about it says so."""
        for key, causes in other.causes.items():
            self.causes[key] = causes | self.causes.get(key, {})
        for own_ids, other_ids in ((self.same_meaning, other.same_meaning), (self.untested, other.untested)):
            own_ids -= other.judged - other_ids
            own_ids |= other_ids - self.judged
        self.cleared |= other.cleared
        self.judged |= other.judged


def decide_impact(
    model: LanguageModel,
    context: ImpactContext,
    rankings: Mapping[str, Sequence[str]],
    required_keys: Mapping[str, Sequence[str]],
) -> Decision:
    """Judge the changes that have a ranking of item keys. Both mappings are by change id."""
    texts = {
        change: format_change(context, change, CONTEXT_DISTANCE) for change in context.changes if change.id in rankings
    }
    # The changes take at most half of a prompt. A longer one stays unjudged.
    limit = model.max_prompt_tokens // 2
    groups: list[list[Change]] = []
    for change in (change for change, text in texts.items() if count_tokens(text) <= limit):
        group = [*groups[-1], change] if groups else []
        if 0 < len(group) <= MAX_CHANGES_PER_CALL and sum(count_tokens(texts[entry]) for entry in group) <= limit:
            groups[-1] = group
        else:
            groups.append([change])

    def decide_group(changes: list[Change]) -> Decision:
        return _decide_pages(model, context, {change: texts[change] for change in changes}, rankings, required_keys)

    decision = Decision()
    for group_decision in model.map(decide_group, groups):
        decision.merge(group_decision)
    decision.same_meaning -= {change_id for causes in decision.causes.values() for change_id in causes}
    decision.untested -= decision.same_meaning
    return decision


def _decide_pages(
    model: LanguageModel,
    context: ImpactContext,
    texts: dict[Change, str],
    rankings: Mapping[str, Sequence[str]],
    required_keys: Mapping[str, Sequence[str]],
) -> Decision:
    """Send pages of candidates while the last third of a change's page has an affected item."""
    decision, sent_keys = Decision(), set[str]()
    start, size = 0, max(MIN_PAGE_SIZE, min(PAGE_SIZE, 2 * PAGE_SIZE // len(texts)))
    keys = [key for change in texts for key in required_keys.get(change.id, ())]
    while texts:
        pages = {change: rankings[change.id][start : start + size] for change in texts}
        keys = list(dict.fromkeys([*(key for page in pages.values() for key in page), *keys]))
        keys = [key for key in keys if key not in sent_keys]
        if keys or not start:
            for batch_decision in _decide_page(model, context, texts, keys):
                decision.merge(batch_decision)
        texts = {
            change: texts[change]
            for change, page in pages.items()
            if any(change.id in decision.causes.get(key, ()) for key in page[size - size // 3 :])
        }
        sent_keys.update(keys)
        start, size, keys = start + size, 2 * size, []
    return decision


def _decide_page(
    model: LanguageModel, context: ImpactContext, texts: dict[Change, str], keys: list[str]
) -> list[Decision]:
    reserved_tokens = count_control_tokens(CONTROLS_NAME, lambda control: control.source + control.text)
    fixed_prompt = _render_prompt(model, list(texts.values()), {}) + " " * (reserved_tokens * BYTES_PER_TOKEN)
    max_bytes = (model.max_prompt_tokens - count_tokens(fixed_prompt)) * BYTES_PER_TOKEN // 2
    items = [item for key in keys for item in _iter_prompt_items(context, key, max_bytes)]
    batches = list(model.split_into_batches(items, lambda item: _format_item(999, item), fixed_prompt)) or [[]]
    return model.map(lambda batch: _request_decision(model, texts, batch), batches)


def _iter_prompt_items(context: ImpactContext, key: str, max_bytes: int) -> Iterator[_PromptItem]:
    """Yield the item's text, in several fragments if it exceeds `max_bytes`."""
    item = context.get_item(key)
    kind = "ticket" if isinstance(item, Ticket) else "test"
    text = "\n".join(list_statements(context.get_fields(key)))
    length = max(1, len(text) * max_bytes // max(1, len(text.encode())))
    while text:
        end = len(text) if len(text) <= length else text.rfind("\n", 0, length) + 1 or length
        yield _PromptItem(kind, text[:end], key)
        text = text[end:]


def _request_decision(model: LanguageModel, texts: dict[Change, str], items: list[_PromptItem]) -> Decision:
    batch = mix_controls(CONTROLS_NAME, items, _create_control_item)
    control_change = next(item.control_change for item in batch.items.values() if item.control_change)
    changes = dict(enumerate(texts, 1))

    def find_verdict_quote(verdict: AffectedItem) -> str | None:
        item = batch.items.get(verdict.item)
        return find_quote(item.text, verdict.quote) if item else None

    def find_problems(reply: ImpactDecision) -> list[str]:
        return [
            f"the quote for item {verdict.item} must be copied exactly from one line of it"
            for verdict in reply.affected
            if verdict.item not in batch.expected_labels and not find_verdict_quote(verdict)
        ]

    prompt = _render_prompt(model, [*texts.values(), control_change], batch.items)
    reply = model.ask(prompt, ImpactDecision, purpose="impact", check=find_problems).value
    batch.check_labels(model, _get_labels(batch, reply, len(texts) + 1))
    decision = Decision(
        same_meaning={changes[number].id for number in reply.same_meaning if number in changes},
        untested={changes[number].id for number in reply.untested if number in changes},
        judged={change.id for change in texts},
    )
    unusable_ids = set()
    for verdict in reply.affected:
        quote, change = find_verdict_quote(verdict), changes.get(verdict.change)
        if quote and change and (key := batch.items[verdict.item].key):
            decision.causes.setdefault(key, {}).setdefault(change.id, Cause(change, quote, MODEL_REASON))
        else:
            unusable_ids.add(verdict.item)  # neither confirms nor withdraws a finding of code
    decision.cleared = {
        (batch.items[item_id].key, change.id) for item_id in set(batch.real_ids) - unusable_ids for change in texts
    }
    return decision


def count_impact_misses(model: LanguageModel) -> int:
    """Send every control set, and return the number of mislabelled items."""

    def count_misses(batch: ControlledBatch[_PromptItem]) -> int:
        prompt = _render_prompt(model, [batch.items[1].control_change], batch.items)
        return batch.count_misses(_get_labels(batch, model.ask(prompt, ImpactDecision, purpose="controls").value, 1))

    return sum(model.map(count_misses, build_control_batches(CONTROLS_NAME, _create_control_item)))


def _get_labels(batch: ControlledBatch[_PromptItem], reply: ImpactDecision, control_change: int) -> dict[int, str]:
    """A control counts as affected only by the change numbered `control_change`, so a guessed item does not pass."""
    return dict.fromkeys(batch.items, "unaffected") | {
        verdict.item: "affected" if verdict.change == control_change else "misattributed" for verdict in reply.affected
    }


def _create_control_item(control: Control) -> _PromptItem:
    return _PromptItem("test", control.text, control_change=control.source)


def _format_item(item_id: int, item: _PromptItem) -> str:
    return f"{item_id} {fence_untrusted_text(item.kind, item.text)}"


def _render_prompt(model: LanguageModel, change_texts: list[str], items: Mapping[int, _PromptItem]) -> str:
    return model.prompts.render(
        "impact/decide",
        changes="\n".join(f"{number} {fence_untrusted_text('change', t)}" for number, t in enumerate(change_texts, 1)),
        items="\n".join(_format_item(item_id, item) for item_id, item in items.items()),
    )
