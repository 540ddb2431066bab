"""Runs the stages of scenario generation in a fixed order. The orchestration makes no model call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from agents.scenarios.batches import Batch, split_into_batches
from agents.scenarios.chapters import Chapter, retrieve_chapter
from agents.scenarios.checklist import PARTIAL_REASON, build_coverage
from agents.scenarios.drafts import ScenarioDraft, build_scenarios
from agents.scenarios.exact.tables import list_overlap_notes
from agents.scenarios.exact.writer import write_exact_scenarios
from agents.scenarios.model_writer import BatchResult, write_batch
from agents.scenarios.notation import detect_source_language
from agents.scenarios.pictures import describe_pictures
from agents.scenarios.records import Scenario, ScenarioSet, SourceSection
from agents.scenarios.statements import Statement, read_statements
from agents.scenarios.story_sources import build_story_chapter
from agents.scenarios.translator import is_language, translate_scenarios
from agents.text.credentials import mask_document, mask_ticket
from agents.verification import run_with_fallback
from connectors.document import Document
from connectors.models.language_model import LanguageModel, ModelError, ModelUnavailableError
from connectors.records import Ticket

NO_MODEL_NOTE = (
    "Without a language model, only flows, Given/When/Then, limits and tables become steps. "
    "Set STORYTRACE_MODEL to have the rest written."
)

Value = TypeVar("Value")
ProgressCallback = Callable[[int, int], None]


@dataclass
class _RunStatus:
    """Notes of one run. A model error in one call does not discard the results of the others."""

    notes: list[str] = field(default_factory=list)
    outage: ModelError | None = None

    def try_model(self, compute: Callable[[], Value], note_prefix: str) -> Value | None:
        error = self.outage
        if not error:
            try:
                return compute()
            except ModelUnavailableError as raised:
                error = self.outage = raised
            except ModelError as raised:
                error = raised
        self.notes.append(f"{note_prefix}: {str(error).rstrip('.')}.")
        return None


def generate_scenarios(
    document: Document,
    request: str | None,
    model: LanguageModel | None,
    *,
    language: str = "",
    on_progress: ProgressCallback | None = None,
) -> ScenarioSet:
    """Generate scenarios for the chapter that `request` names, or for all chapters if it is empty.

    Raise UnresolvedChapterError unless `request` matches exactly one chapter.
    """
    chapter = retrieve_chapter(mask_document(document), request)
    return _generate(replace(chapter, notes=(*document.notes, *chapter.notes)), model, language, on_progress, "")


def generate_story_scenarios(
    ticket: Ticket, documents: Sequence[Document], model: LanguageModel | None, *, language: str = ""
) -> ScenarioSet:
    chapter = build_story_chapter(mask_ticket(ticket), [mask_document(document) for document in documents])
    return _generate(chapter, model, language, None, ticket.key)


def _generate(
    chapter: Chapter, model: LanguageModel | None, language: str, on_progress: ProgressCallback | None, story_key: str
) -> ScenarioSet:
    target_language = language or (model.settings.language if model else "")
    # A model that fails a control item is ignored for the whole chapter.
    outcome = run_with_fallback(
        model, lambda model: _run_stages(chapter, model, target_language, on_progress, story_key)
    )
    notes = [*chapter.notes, *outcome.notes, *outcome.value.notes]
    if all(entry.status == "background" for entry in outcome.value.coverage):
        notes.append("Nothing in this text can be tested: it states no rule or behaviour.")
    elif not model and outcome.value.uncovered:
        notes.append(NO_MODEL_NOTE)
    return replace(outcome.value, notes=tuple(dict.fromkeys(notes)))


def _run_stages(
    chapter: Chapter, model: LanguageModel | None, language: str, on_progress: ProgressCallback | None, story_key: str
) -> ScenarioSet:
    status = _RunStatus()
    sources = _read_pictures(chapter.passages, model, status)
    documents = {source.document.id: source.document for source in sources}
    document_text = " ".join(block.text for document in documents.values() for block in document.blocks)
    chapter_text = " ".join(source.section.text for source in sources)
    source_language = detect_source_language(chapter_text, detect_source_language(document_text, "english"))
    sections = read_statements(sources, source_language)
    statements = [statement for section in sections for statement in section]
    result = _write_with_model(sections, model, status, on_progress) if model else BatchResult()
    exact_count = _add_exact_scenarios(result, write_exact_scenarios(sections))
    if model and exact_count:
        status.notes.append(f"Scenarios written without the model: {exact_count}.")
    status.notes += [note for section in sections for note in list_overlap_notes(section)]
    indexes = {statement: index for index, statement in enumerate(statements)}
    drafts = sorted(result.drafts, key=lambda draft: indexes[draft.statements[0]])
    scenarios = build_scenarios(drafts, story_key)
    coverage = build_coverage(statements, drafts, scenarios, result.gaps, result.background)
    if scenarios and language and not is_language(language, source_language):
        scenarios = _translate(scenarios, model, language, status)
    return ScenarioSet(chapter.title, tuple(scenarios), coverage, tuple(status.notes), bool(status.outage), story_key)


def _read_pictures(
    sources: Sequence[SourceSection], model: LanguageModel | None, status: _RunStatus
) -> Sequence[SourceSection]:
    if model and model.settings.vision_name:
        sources = model.map(
            lambda source: (
                status.try_model(lambda: describe_pictures(source, model), "A picture was not read") or source
            ),
            sources,
        )
    descriptions = [block.cells for source in sources for block in source.section.blocks if block.kind == "image"]
    if unread_count := sum(not description for description in descriptions):
        status.notes.append(f"Pictures not read: {unread_count}. Reading them takes a vision model (llm.vision_name).")
    if any(descriptions):
        status.notes.append(
            "Steps that cite a picture rest on a model's description of it; compare them with the picture."
        )
    return sources


def _write_with_model(
    sections: Sequence[Sequence[Statement]],
    model: LanguageModel,
    status: _RunStatus,
    on_progress: ProgressCallback | None,
) -> BatchResult:
    def try_batch(batch: Batch) -> BatchResult | None:
        return status.try_model(lambda: write_batch(batch, model), "The model wrote no scenarios for some of the text")

    total = BatchResult()
    for result in filter(None, model.map(try_batch, split_into_batches(sections, model), on_progress)):
        total.drafts += result.drafts
        total.decided |= result.decided
        total.gaps |= result.gaps
        total.background |= result.background
        total.rejected_count += result.rejected_count
    if total.rejected_count:
        status.notes.append(f"Scenarios that the fact checker removed: {total.rejected_count}.")
    return total


def _add_exact_scenarios(result: BatchResult, exact_drafts: Sequence[ScenarioDraft]) -> int:
    """Add the exact scenarios of statements for which the model gave no usable reply, and return their number."""
    drafts = [draft for draft in exact_drafts if result.decided.isdisjoint(draft.statements)]
    result.drafts += drafts
    for draft in drafts:
        for statement in draft.statements:
            result.gaps.pop(statement, None)
            if draft.is_partial:
                result.gaps[statement] = PARTIAL_REASON
    return len(drafts)


def _translate(
    scenarios: list[Scenario], model: LanguageModel | None, language: str, status: _RunStatus
) -> list[Scenario]:
    note_prefix = f"Not translated into {language}"
    if not model:
        status.notes.append(f"{note_prefix}: that needs a language model (STORYTRACE_MODEL).")
        return scenarios
    translated = status.try_model(lambda: translate_scenarios(scenarios, language, model), note_prefix)
    scenarios, untranslated_count = translated or (scenarios, 0)
    if untranslated_count:
        status.notes.append(
            f"Texts not translated, as the model omitted them or changed a value or meaning: {untranslated_count}."
        )
    return scenarios
