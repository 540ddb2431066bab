"""Assesses two versions of a specification file against given tickets and tests."""

from collections.abc import Sequence
from dataclasses import replace

from agents.impact.assess import assess_impact
from agents.impact.records import Assessment
from agents.trace.rules import derive_row_rules
from agents.trace.work_items import WorkItems
from connectors.document import Document
from connectors.models.language_model import LanguageModel


def compare_versions(
    old: Document, new: Document, work_items: WorkItems, plans: Sequence[Document], model: LanguageModel | None
) -> Assessment:
    rules = derive_row_rules([old], work_items, plans) if work_items.tests else []
    assessment = assess_impact(old, new, work_items, rules=rules, model=model)
    return replace(assessment, notes=(*assessment.notes, *(note for plan in plans for note in plan.notes)))
