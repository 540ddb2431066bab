"""The findings without a model: proposals for exact substitutions, and suspects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from agents.diff import Change, list_identifiers
from agents.impact.context import ImpactContext
from agents.impact.findings import Cause, Finding, limit_suspects
from agents.impact.item_fields import ItemField, TextPatch, apply_patches, list_statements
from agents.impact.relevance import MAX_SEARCHED_CHANGES, ItemRetriever, Relevance, RelevanceScorer
from agents.impact.row_tests import RowAnalyzer, format_rule_reason
from agents.impact.substitutions import ValueMention, compile_name_pattern, find_rename_patches
from agents.impact.value_effects import ValueAnalyzer, ValueUsage
from agents.text.words import contains_quote, extract_terms
from connectors.records import TestCase

SEARCH_DEPTH = 12
# Of the items that have an old value, those beyond the minimum need this ratio of the best keyword score.
MIN_VALUE_CANDIDATES = 50
MAX_VALUE_CANDIDATES = 200
MIN_VALUE_CANDIDATE_RATIO = 0.5
MIN_SEARCH_SCORE = 0.2  # no lead makes a suspect of an item below this
# Evidence is an item's search score relative to the best item's, plus this many times its lead over other blocks.
# The lead counts only up to MIN_ALERT_MARGIN, since an item about another page leads easily.
MARGIN_WEIGHT = 3
MIN_SUSPECT_EVIDENCE = 0.5
MIN_SUSPECT_SCORE = 0.1
MIN_SUSPECT_MARGIN = -0.1
# A suspect is clearly closest, and gets an alert, from these values.
MIN_ALERT_EVIDENCE = 0.65
MIN_ALERT_MARGIN = 0.05
# An item that has the old value needs less to be a suspect.
MIN_MENTION_SCORE = 0.05
MIN_MENTION_SEARCH_SCORE = 0.3
MIN_MENTION_SIMILARITY = 0.35
DERIVED_DATA_EVIDENCE = 0.15  # added for a test whose data may derive from the changed value

SUSPECT_REASON = "It is about what changed."
CLOSEST_REASON = "It is the closest to what changed, but may be unrelated."
REMOVED_VALUE_REASON = "It has a value that the changed text no longer states."
REMOVED_NAME_REASON = "It has “{}”, which the page no longer has."
DERIVED_REASON = "Its data may derive from the old value."
OTHER_SUBJECT_REASON = "These words may be about something else."
LISTING_REASON = "It names most of the other entries, but not the new one."
UNREADABLE_REASON = "This test is linked to what changed, but its steps could not be read. Check it by hand."


@dataclass(frozen=True, slots=True)
class _Effect:
    """The effect of one change on one item."""

    cause: Cause
    patches: dict[ItemField, list[TextPatch]] = field(default_factory=dict)
    is_obsolete: bool = False
    report_only: bool = False
    mention_causes: tuple[Cause, ...] = ()  # a ticket's further lines with the old value that got no wording
    line_causes: tuple[Cause, ...] = ()  # its lines that may depend on the old value


class CodeAssessor:
    def __init__(
        self, context: ImpactContext, changes: Sequence[Change], retriever: ItemRetriever, rows: RowAnalyzer
    ) -> None:
        self._context, self._changes, self._rows = context, changes, rows
        self._values = ValueAnalyzer(context, changes)
        self._closest_keys: dict[str, list[str]] = {}  # by change id: the few items with its value that are embedded
        self._search_scores = {change.id: retriever.search(change, SEARCH_DEPTH) for change in changes}
        self._updated_keys: set[str] = set()  # items that state the new text of a change
        self._candidates = {change.id: self._find_candidates(change, retriever) for change in changes}
        keys = ((change, self._candidates[change.id] | self._search_scores[change.id]) for change in changes)
        self._scorer = RelevanceScorer(context, keys, self._values.list_competing_indexes)
        self.covered_change_ids: set[str] = set()  # changes whose new text an item states already

    def find_findings(self) -> dict[str, Finding]:
        effects: defaultdict[str, list[_Effect]] = defaultdict(list)
        for change in self._changes:
            change_effects = dict(self._iter_structural_effects(change))
            for key, search_score in self._candidates[change.id].items():
                if key not in change_effects and (effect := self._assess_item(change, key, search_score)):
                    change_effects[key] = effect
            for key, effect in change_effects.items():
                effects[key] += [effect] * self._context.is_eligible(key)
        return {key: self._merge_effects(key, item_effects) for key, item_effects in effects.items() if item_effects}

    def find_weak_suspects(self, findings: dict[str, Finding]) -> dict[str, Finding]:
        """Return further suspects, which get no alert and close no gap. `findings` is the result of `find_findings`."""
        causes: defaultdict[str, list[Cause]] = defaultdict(list)
        found_keys = findings.keys() | self._updated_keys
        for change in self._changes if len(self._changes) <= MAX_SEARCHED_CHANGES else ():
            for key, cause in dict(self._iter_weak_causes(change, found_keys)).items():
                if key not in found_keys and self._context.is_eligible(key):
                    causes[key].append(cause)
        return {key: Finding(self._context.get_item(key), tuple(causes[key]), report_only=True) for key in causes}

    def _iter_weak_causes(self, change: Change, found_keys: set[str]) -> Iterator[tuple[str, Cause]]:
        """Yield the closest ticket and test if none was found, and the search results that have a removed value."""
        context, search_scores = self._context, self._search_scores[change.id]
        keys = [key for key in search_scores if change.kind != "rename" and not _cites_other_page(context, key)]
        for items in (context.work_items.tickets, context.work_items.tests):
            if not any(key in items for key in found_keys.intersection(self._candidates[change.id])):
                relevances = {
                    key: self._get_best_relevance(key, change)
                    for key in keys
                    if key in items and key in self._candidates[change.id]
                }
                key = max(relevances, key=lambda k: search_scores[k] + MARGIN_WEIGHT * relevances[k].margin, default="")
                if key and relevances[key].score >= MIN_MENTION_SCORE and relevances[key].margin >= MIN_SUSPECT_MARGIN:
                    yield key, Cause(change, relevances[key].statement, CLOSEST_REASON)
        for key in keys:
            if statement := self._values.find_removed_value(change, key, self._scorer):
                yield key, Cause(change, statement, REMOVED_VALUE_REASON)
        if change.kind != "rename":
            yield from _iter_removed_name_causes(context, change)

    def _get_best_relevance(self, key: str, change: Change) -> Relevance:
        return max(self._scorer.list_relevances(key, change), key=lambda entry: entry.score + entry.margin)

    def _find_candidates(self, change: Change, retriever: ItemRetriever) -> dict[str, float]:
        """Return the search score of each candidate. It is 0 for those that only a value or a link suggests."""
        context, work_items = self._context, self._context.work_items
        if change.kind == "rename":
            return dict.fromkeys(_find_keys_with_name(context, change.swaps[0].before), 0)
        ranking = retriever.rank_by_keywords(change, MAX_VALUE_CANDIDATES, self._values.find_keys(change))
        min_score = MIN_VALUE_CANDIDATE_RATIO * max(ranking.values(), default=0)
        keys = [key for rank, key in enumerate(ranking) if rank < MIN_VALUE_CANDIDATES or ranking[key] >= min_score]
        self._closest_keys[change.id] = keys[:SEARCH_DEPTH]
        keys += [
            *retriever.rank_by_keywords(change, SEARCH_DEPTH, context.links.linked),
            *sorted(context.get_block_links(change) & work_items.index.texts.keys()),
        ]
        scores = self._search_scores[change.id]
        keys += [key for key, score in scores.items() if score >= MIN_SEARCH_SCORE]
        return {key: scores.get(key, 0.0) for key in sorted(keys, key=lambda key: -scores.get(key, 0.0))}

    def _iter_structural_effects(self, change: Change) -> Iterator[tuple[str, _Effect]]:
        context = self._context
        for key in self._rows.find_listing_items(change):
            yield key, _Effect(Cause(change, context.get_item(key).title, LISTING_REASON))
        for key, rule in self._rows.find_obsolete_tests(change):
            why = f"Its entry was removed. {format_rule_reason(rule)}"
            yield key, _Effect(Cause(change, context.get_item(key).title, why, True), is_obsolete=True)

    def _assess_item(self, change: Change, key: str, search_score: float) -> _Effect | None:
        context, item = self._context, self._context.get_item(key)
        relevances = self._scorer.list_relevances(key, change)
        if change.kind == "rename":
            return self._assess_rename(change, key, relevances)
        if change.element == "text" and _states_only_new_text(context.get_text(key), change):
            return self._assess_updated_item(change, key)
        is_block_linked = key in context.get_block_links(change)
        if _cites_other_page(context, key) and not is_block_linked:
            return None
        best = max(relevances, key=lambda entry: entry.score + entry.margin)
        is_linked = key in context.links.linked
        why, quote = SUSPECT_REASON, best.statement
        if self._values.replacements[change.id]:
            usage = self._values.analyze_usage(change, key, self._scorer)
            is_near = is_block_linked or best.score >= MIN_MENTION_SCORE or search_score >= MIN_MENTION_SEARCH_SCORE
            if usage.mentions and not is_near and key in self._closest_keys[change.id]:
                statement = usage.mentions[0].item_field.statement
                is_near = self._scorer.compute_similarity(key, statement, change) >= MIN_MENTION_SIMILARITY
            if is_near and usage.is_updated:
                return self._assess_updated_item(change, key)
            if is_near and usage.mentions:
                is_closest = best.score >= MIN_MENTION_SCORE and search_score >= MIN_ALERT_EVIDENCE
                return self._assess_mentions(change, key, usage, is_block_linked or is_linked or is_closest)
            if usage.has_old_number and search_score >= MIN_MENTION_SEARCH_SCORE:
                search_score = 1
            elif not (is_block_linked or self._values.has_unstated_data(change, key)):
                return None
            with_values = [entry for entry in relevances[:-1] if self._values.has_changed_kind(change, entry.statement)]
            quote = max(with_values, key=lambda entry: entry.score, default=best).statement
            if isinstance(item, TestCase):
                why, search_score = DERIVED_REASON, search_score + DERIVED_DATA_EVIDENCE
        evidence = (1 if is_linked else search_score) + MARGIN_WEIGHT * min(best.margin, MIN_ALERT_MARGIN)
        is_suspect = best.score >= MIN_SUSPECT_SCORE and best.margin >= MIN_SUSPECT_MARGIN
        is_suspect &= evidence >= MIN_SUSPECT_EVIDENCE
        is_closest = is_suspect and evidence >= MIN_ALERT_EVIDENCE and best.margin >= MIN_ALERT_MARGIN
        if not change.before:  # an addition contradicts nothing that code can see
            return _Effect(Cause(change, quote, why), report_only=True) if is_closest else None
        if not (is_block_linked or is_suspect):
            return None
        return _Effect(Cause(change, quote, why), report_only=not (is_block_linked or is_closest))

    def _assess_mentions(self, change: Change, key: str, usage: ValueUsage, is_alerted: bool) -> _Effect:
        """A test is about one thing and is assessed as a whole. Each line of a ticket is assessed on its own."""
        is_test = key in self._context.work_items.tests
        groups = groupby(usage.mentions, lambda mention: None if is_test else mention.item_field)
        results = [self._assess_mention_group(change, key, list(group), usage.is_outdated) for _, group in groups]
        proposals = [effect for effect in results if effect.patches]
        if not proposals:
            effect = min(results, key=lambda effect: effect.report_only)
            return replace(effect, report_only=effect.report_only and not is_alerted)
        patches = {line: line_patches for effect in proposals for line, line_patches in effect.patches.items()}
        lines = self._values.find_dependent_lines(change, key, usage, False)
        patches |= {line: line_patches for line, line_patches in lines.items() if line_patches}
        mention_causes = tuple(effect.cause for effect in results if not effect.patches)
        line_causes = tuple(Cause(change, line.text, DERIVED_REASON) for line in lines if line not in patches)
        return _Effect(proposals[0].cause, patches, mention_causes=mention_causes, line_causes=line_causes)

    def _assess_mention_group(
        self, change: Change, key: str, mentions: list[ValueMention], is_outdated: bool
    ) -> _Effect:
        has_same_subject = self._values.has_same_subject(change, key, mentions)
        patches = self._values.build_patches(change, key, mentions) if has_same_subject and is_outdated else {}
        mention = mentions[0]
        why = f"The specification now says {mention.replacement.new.text} instead of {mention.replacement.old.text}."
        if not has_same_subject:
            why += f" {OTHER_SUBJECT_REASON}"
        elif not patches:
            why += f" {DERIVED_REASON}" * (key in self._context.work_items.tests)
        cause = Cause(change, mention.item_field.statement, why, bool(patches))
        return _Effect(cause, patches, report_only=not has_same_subject)

    def _assess_updated_item(self, change: Change, key: str) -> _Effect | None:
        """Return a suspect for the lines of a ticket that still fit the old value, although it states the new one."""
        self.covered_change_ids.add(change.id)
        self._updated_keys.add(key)
        if not self._values.replacements[change.id]:
            return None
        usage = self._values.analyze_usage(change, key, self._scorer)
        is_block_linked = key in self._context.get_block_links(change)
        lines = self._values.find_dependent_lines(change, key, usage, is_block_linked)
        mentions = usage.mentions if usage.is_outdated and key in self._context.work_items.tickets else ()
        causes = [Cause(change, mention.item_field.text, REMOVED_VALUE_REASON) for mention in mentions]
        causes += [Cause(change, line.text, DERIVED_REASON) for line in lines]
        report_only = not (lines or is_block_linked)
        return _Effect(causes[0], report_only=report_only, line_causes=tuple(causes[1:])) if causes else None

    def _assess_rename(self, change: Change, key: str, relevances: Sequence[Relevance]) -> _Effect | None:
        replacement = change.swaps[0]
        patches = {entry: find_rename_patches(entry.text, change) for entry in self._context.get_fields(key)}
        if not (fields := [entry for entry, field_patches in patches.items() if field_patches != []]):
            return None
        # A plain word may mean something else in another context.
        is_related = not replacement.before.isalpha() or any(entry.margin >= MIN_SUSPECT_MARGIN for entry in relevances)
        is_exact = is_related and None not in patches.values()
        why = f"“{replacement.before}” is now “{replacement.after}”."
        exact_patches = {entry: patches[entry] or [] for entry in fields} if is_exact else {}
        return _Effect(Cause(change, fields[0].statement, why, is_exact), exact_patches, report_only=not is_related)

    def _merge_effects(self, key: str, effects: list[_Effect]) -> Finding:
        effects = [effect for effect in effects if not effect.report_only] or effects
        if any(effect.is_obsolete for effect in effects):
            return Finding(
                self._context.get_item(key), tuple(e.cause for e in effects if e.is_obsolete), is_obsolete=True
            )
        patches: defaultdict[ItemField, set[TextPatch]] = defaultdict(set)
        for effect in effects:
            for item_field, field_patches in effect.patches.items():
                patches[item_field].update(field_patches)
        causes = tuple(cause for effect in effects for cause in (effect.cause, *effect.mention_causes))
        if any(len({patch[0] for patch in entries}) < len(entries) for entries in patches.values()):
            # Two changes claim the same value.
            causes, patches = tuple(Cause(c.change, c.quote, SUSPECT_REASON) for c in causes), defaultdict(set)
        patched_texts = {item_field.text for item_field in patches}
        causes += tuple(cause for e in effects for cause in e.line_causes if cause.quote not in patched_texts)
        wording = {item_field: apply_patches(item_field.text, entries) for item_field, entries in patches.items()}
        return Finding(self._context.get_item(key), limit_suspects(causes), wording, report_only=effects[0].report_only)


def find_unreadable_tests(context: ImpactContext, findings: dict[str, Finding]) -> dict[str, Finding]:
    """Return suspects for the tests without steps that are linked to the document or verify an affected ticket."""
    causes = {key: finding.causes[0].change for key, finding in findings.items() if not finding.report_only}
    first_change = next((change for change in context.changes if change.kind not in ("image", "reworded")), None)
    unreadable = {}
    for key, test in context.work_items.tests.items():
        if not test.steps and context.is_eligible(key):
            change = next((causes[other] for other in test.verifies if other in causes), None)
            if change := change or (first_change if key in context.links.linked else None):
                unreadable[key] = Finding(test, (Cause(change, test.title, UNREADABLE_REASON),))
    return unreadable


def _find_keys_with_name(context: ImpactContext, name: str) -> list[str]:
    index = context.work_items.index
    terms = extract_terms(name, index.language)
    return sorted(context.find_keys_with_terms(terms) if terms else index.ids)


def _iter_removed_name_causes(context: ImpactContext, change: Change) -> Iterator[tuple[str, Cause]]:
    """Yield the items that have an identifier which `change` removes from the whole document."""
    for name in dict.fromkeys(list_identifiers(change.before)):
        pattern = compile_name_pattern(name)
        for key in () if pattern.search(context.new_text) else _find_keys_with_name(context, name):
            statement = next(filter(pattern.search, list_statements(context.get_fields(key))), "")
            if statement and not _cites_other_page(context, key):
                yield key, Cause(change, statement, REMOVED_NAME_REASON.format(name))


def _states_only_new_text(text: str, change: Change) -> bool:
    if not change.after or " ".join(change.after.rstrip(".").split()) not in " ".join(text.split()):
        return False
    return change.before in change.after or not contains_quote(text, change.before)


def _cites_other_page(context: ImpactContext, key: str) -> bool:
    """Return whether a test names the pages that it derives from, and the edited one is none of them."""
    test = context.work_items.tests.get(key)
    if not test or key in context.links.linked:
        return False
    pages = {reference.target for reference in test.references if reference.kind == "page_id"}
    # A file may be the export of any numbered page.
    is_comparable = any(page.isdigit() == context.new.id.isdigit() for page in pages)
    return is_comparable and pages.isdisjoint((context.old.id, context.new.id))
