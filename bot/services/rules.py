"""Stores the coverage rules derived from a page, and users' decisions on them."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from sqlalchemy import delete, select

from agents.trace import Correction, TraceLink
from agents.trace.requirements import compute_text_digest, get_requirement_key, list_requirements
from agents.trace.rules import Rule, derive_row_rules, derive_rules
from agents.trace.rules.derive import list_plan_sentences
from agents.verification import run_with_fallback
from bot.core.page_retrieval import load_pages
from bot.core.project_cache import ProjectView
from bot.core.services import Services
from bot.services.coverage import load_covering_links, load_draft_keys
from bot.store.database import compute_digest
from bot.store.tables import IssueRow, LinkCorrectionRow, LinkRow, RuleDecisionRow, RuleRow, SourceRow
from config.settings import Pairing
from connectors.document import Document
from connectors.models.language_model import LanguageModel


def load_plan_pages(services: Services, pairing: Pairing) -> list[Document]:
    return load_pages(services, pairing, pairing.plan_pages) if pairing.plan_pages else []


def load_link_corrections(services: Services) -> list[Correction]:
    query = (
        select(IssueRow.key, LinkCorrectionRow.page_id, LinkCorrectionRow.linked).join(IssueRow).order_by(IssueRow.key)
    )
    return [Correction(*row) for row in services.database.fetch_rows(query)]


def store_rules(
    services: Services, view: ProjectView, documents: Mapping[SourceRow, Document], model: LanguageModel | None = None
) -> tuple[str, ...]:
    """Derive the rules of `documents` from their stored links. Return the notes on a model failure."""
    database, project = services.database, view.pairing.project
    source_ids = [source.id for source in documents]
    plans, compute_basis = load_plan_pages(services, view.pairing), _prepare_basis(services, view)
    # Generated drafts do not show how the team derives its tests.
    drafts, corrections = load_draft_keys(database, project), load_link_corrections(services)
    links: defaultdict[str, list[TraceLink]] = defaultdict(list)
    for link in load_covering_links(database, project, LinkRow.source.in_(source_ids)):
        if link.target in view.items.tests and link.target not in drafts:
            links[link.source].append(link)
    is_replaced = (RuleRow.project == project) & RuleRow.source_id.in_(source_ids)
    previous_rules: defaultdict[str, list[Rule]] = defaultdict(list)
    for source_id, rule in database.fetch_rows(select(RuleRow.source_id, RuleRow.rule).where(is_replaced)):
        previous_rules[source_id].append(rule)

    rows: dict[str, RuleRow] = {}
    notes: tuple[str, ...] = ()
    model_digests: dict[str, str] = {}
    for source, document in documents.items():
        unlinked = [*corrections, *(Correction(key, source.id, linked=False) for key in drafts)]
        derive = partial(
            derive_rules,
            [document],
            view.items,
            links[source.id],
            plans,
            corrections=unlinked,
            previous_rules=previous_rules[source.id],
        )
        compute_model_digest = partial(_compute_model_digest, view, document, links[source.id], plans)
        name = f"abstracted:{project}:{source.id}"
        # The model is asked again only if a requirement, a test or the test plan has changed.
        is_due = model and database.get_value(name) != compute_model_digest(previous_rules[source.id])
        outcome = run_with_fallback(model if is_due else None, derive)
        if is_due and not outcome.notes:
            model_digests[name] = compute_model_digest(outcome.value)
        notes += outcome.notes
        basis = compute_basis(source.revision)
        for rule in outcome.value:
            rows[rule.id] = RuleRow(project=project, id=rule.id, source_id=source.id, basis=basis, rule=rule)
    with database.begin_transaction() as session:
        # The ids are short digests, so a rule of another source may have the same one.
        session.execute(delete(RuleRow).where(is_replaced | ((RuleRow.project == project) & RuleRow.id.in_(rows))))
        session.add_all(rows.values())
    for name, digest in model_digests.items():
        database.set_value(name, digest)
    return notes


def get_active_rules(
    services: Services, view: ProjectView, source: SourceRow, revision: int, document: Document
) -> list[Rule]:
    """Return the rules of `source` with users' decisions applied. They are derived again if their inputs changed."""
    database, project = services.database, view.pairing.project
    current = select(RuleRow.rule).filter_by(
        project=project, source_id=source.id, basis=_prepare_basis(services, view)(revision)
    )
    rules = database.fetch_all(current.order_by(RuleRow.id)) or derive_row_rules(
        [document], view.items, load_plan_pages(services, view.pairing), load_link_corrections(services)
    )
    decisions = database.fetch_all(select(RuleDecisionRow).filter_by(project=project, source_id=source.id))
    rejected = {decision.id for decision in decisions if decision.rejected}
    wordings = {decision.id: decision.wording for decision in decisions}
    return [replace(rule, text=wordings.get(rule.id) or rule.text) for rule in rules if rule.id not in rejected]


def save_rule_decision(services: Services, rule: RuleRow, *, rejected: bool, wording: str = "") -> None:
    """Confirm `rule`, optionally with a new `wording`, or reject it."""
    with services.database.begin_transaction() as session:
        session.merge(
            RuleDecisionRow(
                project=rule.project, id=rule.id, source_id=rule.source_id, rejected=rejected, wording=wording
            )
        )


def _prepare_basis(services: Services, view: ProjectView) -> Callable[[int], str]:
    """Return a function that computes `RuleRow.basis` for a revision number."""
    plans = [(plan.id, plan.version) for plan in load_plan_pages(services, view.pairing)]
    tests_digest, corrections = view.compute_items_digest(list(view.items.tests)), load_link_corrections(services)
    return lambda revision: compute_digest(revision, plans, tests_digest, corrections)


def _compute_model_digest(
    view: ProjectView, document: Document, links: list[TraceLink], plans: list[Document], rules: list[Rule]
) -> str:
    """Return a digest of the model's inputs and of the `rules` that it wrote."""
    digests = {requirement.key: requirement.digest for requirement in list_requirements(document)}
    inputs = (
        sorted((digests.get(get_requirement_key(link), ""), link.target) for link in links),
        sorted(compute_text_digest(view.items.tests[link.target].text) for link in links),
        list(map(compute_text_digest, list_plan_sentences([document], plans))),
    )
    return compute_digest(inputs, sorted(rule.id for rule in rules if rule.by_model))
