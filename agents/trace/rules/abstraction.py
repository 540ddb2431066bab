"""Has the model abstract common rules from a document's links and the test plan, and verifies them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from agents.trace.records import TraceLink
from agents.trace.requirements import Requirement, compute_text_digest, get_requirement_key, list_requirements
from agents.trace.rules.listings import find_listings
from agents.trace.rules.records import Rule, RuleScope, build_rule_id
from agents.trace.rules.statement_rules import get_ordered_quotes, get_section_location, list_test_ids
from agents.trace.work_items import WorkItems
from agents.verification import Draft, verify_items
from config.prompts import fence_untrusted_text
from connectors.document import Document
from connectors.models.language_model import LanguageModel, ReplySchema

# Fewer tests than this show a convention only if the test plan demands it.
MIN_TEST_COUNT = 2
# A rule keeps the id of a previous one if their tests have at least this Jaccard index.
MIN_TEST_OVERLAP = 0.5


class AbstractedRule(BaseModel):
    text: str
    scope: RuleScope
    plan_sentence: int
    tests: list[str]


class AbstractedRules(ReplySchema):
    rules: list[AbstractedRule]


def abstract_rules(
    document: Document,
    links: Sequence[TraceLink],
    work_items: WorkItems,
    plan_sentences: Sequence[str],
    previous_rules: Sequence[Rule],
    model: LanguageModel,
) -> list[Rule]:
    """Return the verified common rules of `document`. Raises ModelError if `model` fails."""
    requirements = {requirement.key: requirement for requirement in list_requirements(document)}
    linked: defaultdict[str, list[Requirement]] = defaultdict(list)
    for link in links:
        if requirement := requirements.get(get_requirement_key(link)):
            linked[link.target].append(requirement)
    evidence = {
        key: "\n".join(
            (
                *(f"Requirement: {requirement.block.text_with_context}" for requirement in linked[key]),
                f"Test {key}: {work_items.tests[key].text}",
            )
        )
        for key in sorted(linked, key=lambda key: (linked[key][0].block.section_index, key))
    }
    plan = "\n".join(f"{number}. {sentence}" for number, sentence in enumerate(plan_sentences, 1))

    def format_link(key: str) -> str:
        return fence_untrusted_text("link", evidence[key])

    def render_prompt(keys: Sequence[str]) -> str:
        return model.prompts.render(
            "trace/rules", plan=fence_untrusted_text("plan", plan), links="\n".join(map(format_link, keys))
        )

    def request_rules(keys: list[str]) -> list[AbstractedRule]:
        return model.ask(render_prompt(keys), AbstractedRules, purpose="rules").value.rules

    drafts: list[Rule] = []
    batches = model.split_into_batches(evidence, format_link, render_prompt([]))
    for reply in (rule for rules in model.map(request_rules, batches) for rule in rules):
        demand = dict(enumerate(plan_sentences, 1)).get(reply.plan_sentence, "")
        rule = Rule("", "common", reply.scope, " ".join(reply.text.split()), (), (), document.id, demand=demand)
        rule_links = [link for link in links if link.target in reply.tests and link.target in evidence]
        if rule.text and (cited_rule := _cite_links(rule, document, rule_links)):
            drafts.append(cited_rule)
    verifications = verify_items(
        model,
        drafts,
        lambda rule: Draft(rule.text, tuple(filter(None, (rule.demand, *map(evidence.__getitem__, rule.tests))))),
        requirement=model.prompts.render("trace/rules_requirement"),
    )
    verified = [verification.item for verification in verifications if verification.status == "supported"]
    return _assign_ids(document, sorted(verified, key=lambda rule: -len(rule.tests)), previous_rules)


def refresh_rules(
    document: Document, links: Sequence[TraceLink], plan_sentences: Sequence[str], rules: Sequence[Rule]
) -> list[Rule]:
    """Return the model's earlier `rules`, reduced to the `links` that still exist."""
    plan_digests = set(map(compute_text_digest, ("", *plan_sentences)))
    refreshed = (
        _cite_links(rule, document, [link for link in links if link.target in rule.tests])
        for rule in rules
        if compute_text_digest(rule.demand) in plan_digests
    )
    return [rule for rule in refreshed if rule]


def _cite_links(rule: Rule, document: Document, links: Sequence[TraceLink]) -> Rule | None:
    """Return `rule` with the quotes and tests of `links`, or None if they are too few."""
    tests, sections = list_test_ids(links), {link.section for link in links}
    if len(tests) < (1 if rule.demand else MIN_TEST_COUNT):
        return None
    sources = tuple(filter(None, (rule.demand, *get_ordered_quotes(document, links))))
    return replace(
        rule, sources=sources, tests=tests, section=sections.pop() if len(sections) == 1 else (), by_model=True
    )


def _assign_ids(document: Document, rules: Sequence[Rule], previous_rules: Sequence[Rule]) -> list[Rule]:
    """Give each rule an id that is independent of its wording, so that stored decisions stay valid."""
    inherited_ids: dict[int, str] = {}
    overlaps = [
        (len({*rule.tests} & {*previous.tests}) / len({*rule.tests, *previous.tests}), index, previous.id)
        for index, rule in enumerate(rules)
        for previous in previous_rules
    ]
    for overlap, index, previous_id in sorted(overlaps, reverse=True):
        if overlap >= MIN_TEST_OVERLAP and index not in inherited_ids and previous_id not in inherited_ids.values():
            inherited_ids[index] = previous_id
    used_ids, identified = set(inherited_ids.values()), []
    for index, rule in enumerate(rules):
        scope, location = _locate_rule(document, rule)
        rule_id = inherited_ids.get(index) or build_rule_id(document.id, scope, *location)
        if index not in inherited_ids and rule_id in used_ids:
            rule_id = build_rule_id(document.id, scope, *location, *rule.tests)
        if index in inherited_ids or rule_id not in used_ids:
            used_ids.add(rule_id)
            identified.append(replace(rule, id=rule_id, scope=scope))
    return identified


def _locate_rule(document: Document, rule: Rule) -> tuple[RuleScope, tuple[str, ...]]:
    """Return the checked scope and the location of `rule`. For tables, lists and limits they equal those of code."""
    if rule.scope == "limits":
        return "limits", ()
    quotes = set(rule.sources) - {rule.demand}
    if rule.scope != "statements":
        for listing in find_listings(document):
            if 2 * len(quotes.intersection(block.text for block in listing.blocks)) > len(quotes):
                return rule.scope, listing.key
    first_section = next(
        (section.path for section in document.sections if any(block.text in quotes for block in section.blocks)), ()
    )
    return "statements", ("common", *((rule.demand,) if rule.demand else get_section_location(document, first_section)))
