"""Verifies the whole ticket or test that results from a model's proposal, with one repair."""

from collections.abc import Sequence
from dataclasses import replace

from agents.impact.context import ImpactContext
from agents.impact.findings import Finding, NewTest, build_edited_test, list_edited_lines
from agents.impact.item_fields import list_fields, list_statements
from agents.impact.rewriting import TestRequest, WritingTask, WrittenProposal, describe_change, write_proposals
from agents.text.credentials import MASK
from agents.text.excerpts import truncate_characters
from agents.verification import Draft, Verification, find_invented_facts, verify_items
from connectors.models.language_model import LanguageModel
from connectors.records import TestCase

MAX_REASON_LENGTH = 300
DEFAULT_ASSUMPTION = "The specification does not state all of this."


def write_verified_proposals(
    model: LanguageModel, context: ImpactContext, tasks: Sequence[WritingTask]
) -> list[Finding | NewTest]:
    """Return the new tests that pass, and every finding of `tasks`: as a proposal if it passes, else as a suspect."""

    def repair(failures: list[Verification[WrittenProposal]]) -> list[WrittenProposal | None]:
        retries = [_build_retry(failure) for failure in failures]
        repaired = {id(entry.task): entry for entry in write_proposals(model, context, retries)}
        return [entry if (entry := repaired.get(id(task))) and _has_content(entry) else None for task in retries]

    proposals = write_proposals(model, context, tasks)
    # A finding without wording keeps the model's reason.
    results: dict[int, Finding | NewTest] = {
        id(task.subject): task.subject for task in tasks if isinstance(task.subject, Finding)
    }
    for proposal in proposals:
        if isinstance(subject := proposal.task.subject, Finding):
            results[id(subject)] = _add_reason(model, context, subject, proposal)
    verifications = verify_items(
        model, list(filter(_has_content, proposals)), lambda entry: _create_draft(model, context, entry), repair=repair
    )
    for verification in verifications:
        proposal, result = verification.item, verification.item.result
        assumption = ""
        if verification.status == "assumption":
            assumption = _check_reason(model, context, proposal, verification.reason) or DEFAULT_ASSUMPTION
        if not verification.is_accepted:
            continue
        if isinstance(result, NewTest):
            results[id(result)] = replace(result, assumption=assumption)
        elif not (result.is_obsolete and assumption):  # a removal cannot be shown as "to confirm"
            result = _add_reason(model, context, result, proposal)
            causes = tuple(replace(cause, is_handled=True) for cause in result.causes)
            results[id(proposal.task.subject)] = replace(result, causes=causes, assumption=assumption)
    return list(results.values())


def _has_content(proposal: WrittenProposal) -> bool:
    result = proposal.result
    return isinstance(result, NewTest) or any((result.wording, result.insertions, result.new_steps, result.is_obsolete))


def _build_retry(failure: Verification[WrittenProposal]) -> WritingTask:
    subject, result = failure.item.task.subject, failure.item.result
    if isinstance(subject, TestRequest) and isinstance(result, NewTest):
        subject = replace(subject, templates=tuple(test for test in subject.templates if test.id == result.sibling))
    return WritingTask(subject, f"{failure.reason}\n{_get_result_text(result)}")


def _get_result_text(result: Finding | NewTest) -> str:
    return result.test.text if isinstance(result, NewTest) else "\n".join(list_edited_lines(result))


def _list_input_texts(model: LanguageModel, context: ImpactContext, task: WritingTask) -> tuple[list[str], list[str]]:
    """Return the descriptions of the changes, and the texts of the item or the templates."""
    items = [task.subject.item] if isinstance(task.subject, Finding) else task.subject.templates
    return (
        [describe_change(model, context, change) for change in task.changes],
        ["\n".join(list_statements(list_fields(item))) for item in items],
    )


def _create_draft(model: LanguageModel, context: ImpactContext, proposal: WrittenProposal) -> Draft:
    result = proposal.result
    change_texts, item_texts = _list_input_texts(model, context, proposal.task)
    text = _get_result_text(result)
    if isinstance(result, Finding) and result.is_obsolete:
        return Draft(model.prompts.render("impact/obsolete", text=text), tuple(change_texts))
    problems = find_invented_facts(text, [*change_texts, *item_texts], proposal.quantities)
    if isinstance(result, Finding):
        problems += _find_lost_parts(result)
    originals = (model.prompts.render("impact/original", text=item_text) for item_text in item_texts)
    return Draft(text, (*change_texts, *originals), problems)


def _find_lost_parts(finding: Finding) -> tuple[str, ...]:
    problems = []
    if any(item_field.name == "title" and not text for item_field, text in finding.wording.items()):
        problems.append("keep a title")
    if any(MASK in item_field.text for item_field in finding.wording):
        problems.append("leave a line with a masked credential as it is")
    if isinstance(test := finding.item, TestCase) and test.steps and not build_edited_test(test, finding).steps:
        problems.append("keep a step, or mark the test as obsolete")
    return tuple(problems)


def _add_reason(model: LanguageModel, context: ImpactContext, finding: Finding, proposal: WrittenProposal) -> Finding:
    if not (why := _check_reason(model, context, proposal, proposal.why)):
        return finding
    return replace(finding, causes=tuple(replace(cause, why=why) for cause in finding.causes))


def _check_reason(model: LanguageModel, context: ImpactContext, proposal: WrittenProposal, reason: str) -> str:
    """Return `reason` as one line, or an empty string if it has a fact that is not in the model's input."""
    change_texts, item_texts = _list_input_texts(model, context, proposal.task)
    if find_invented_facts(reason, [*change_texts, *item_texts], proposal.quantities):
        return ""
    return truncate_characters(" ".join(reason.split()), MAX_REASON_LENGTH)
