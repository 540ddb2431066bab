"""Exports updated tests: an importable sheet with changes highlighted, and a sheet that explains each change."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from itertools import count

from agents.impact.item_fields import list_fields, map_test_cells
from agents.impact.records import Assessment, TestUpdate
from agents.text.credentials import MASK, list_masked_values, mask_test
from bot.messages.differences import iter_changed_fields
from config.errors import InputError
from connectors.files.import_layouts import LAYOUTS, write_tests
from connectors.files.input_file import InputFile
from connectors.files.suite_workbook import SuiteWorkbook
from connectors.files.workbook import CellStyle, CellValue, Sheet, StyledCell, write_workbook
from connectors.records import Step, TestCase

FORMATS = ("xlsx", *LAYOUTS)
COLUMNS = ("Test ID", "Title", "Precondition", "Step", "Test Data", "Expected Result", "Verifies")
_ACTION_LABELS = {
    "modify": "Update",
    "add": "Add",
    "remove": "Remove by hand; an import deletes nothing",
    "review": "Review",
}
_OMITTED_NOTE = " This test holds a credential, so the update is left out of the sheet to import."
_MASKED_NOTE = " Fill in its masked credentials."
_REJECTED_NOTE = " The columns of your sheet cannot hold this wording. Enter it by hand."


def export_test_updates(findings: Assessment, tests: Sequence[TestCase], format: str, source: InputFile) -> bytes:
    """Return the updated `tests`, which were read from `source`. A workbook has the layout of `source`."""
    suite = _apply_test_updates(findings, tests)
    if format in LAYOUTS:
        return write_tests(suite, format)
    updates = _assign_missing_ids(findings.test_updates, tests)
    before, after = {test.id: test for test in tests}, {test.id: test for test in suite}
    siblings = {update.test: update.sibling for update in updates}
    workbook = SuiteWorkbook(source)
    for test_id in before.keys() - after.keys():
        workbook.remove_test(test_id)
    rejected_ids = {
        test.id
        for test in suite
        if test != before.get(test.id)
        and not (workbook.update_test(test) if test.id in before else workbook.add_test(test, siblings[test.id]))
    }
    notes = {update.test: _OMITTED_NOTE for update in updates if after.get(update.test) == before.get(update.test)}
    notes |= dict.fromkeys(rejected_ids, _REJECTED_NOTE)
    return workbook.write_bytes([_build_changes_sheet(findings, updates, notes)])


def list_credential_notes(findings: Assessment, tests: Sequence[TestCase]) -> list[str]:
    """Return a note for each new test that `export_test_updates` writes with a mask in place of a credential."""
    return [
        f'The new test "{update.after.title}" ({update.test}) contains {MASK}.{_MASKED_NOTE}'
        for update in _assign_missing_ids(findings.test_updates, tests)
        if update.after and _adds_masked_test(update)
    ]


def get_format_suffix(format: str) -> str:
    if format not in FORMATS:
        raise InputError(f'There is no format "{format}". Choose one of: {", ".join(FORMATS)}.')
    return ".csv" if format in LAYOUTS else ".xlsx"


def build_updates_workbook(findings: Assessment) -> bytes:
    """Build a workbook of only the changed and new tests."""
    updates = _assign_missing_ids(findings.test_updates, ())
    suite = _apply_test_updates(findings, ())
    before = {update.before.id: update.before for update in updates if update.before}
    notes = dict.fromkeys({update.test for update in updates} - {test.id for test in suite}, _OMITTED_NOTE)
    return write_workbook([_build_tests_sheet(suite, before), _build_changes_sheet(findings, updates, notes)])


def _apply_test_updates(findings: Assessment, tests: Sequence[TestCase]) -> list[TestCase]:
    """Return the updated suite. Restore masked credentials or skip the update, so no mask overwrites one."""
    suite = {test.id: test for test in tests}
    for update in filter(_is_proposal, _assign_missing_ids(findings.test_updates, tests)):
        if update.action == "remove":
            suite.pop(update.test, None)
        elif update.action == "add" and update.after:
            suite[update.test] = replace(update.after, id=update.test)
        elif update.after and (restored := _restore_credentials(update.after, suite.get(update.test))):
            suite[update.test] = restored
    return list(suite.values())


def _is_proposal(update: TestUpdate) -> bool:
    """Return whether `update` may be written. A suspect and an assumption are only listed."""
    return update.confidence == "high" and update.action != "review" and not update.assumption


def _adds_masked_test(update: TestUpdate) -> bool:
    return _is_proposal(update) and update.action == "add" and update.after is not None and _has_mask(update.after)


def _has_mask(test: TestCase) -> bool:
    return MASK in test.text or any(MASK in value for _, value in test.extra)


def _assign_missing_ids(updates: Iterable[TestUpdate], tests: Sequence[TestCase]) -> list[TestUpdate]:
    used_ids = {test.id for test in tests}
    unused_ids = (name for number in count(1) if (name := f"New {number}") not in used_ids)
    return [update if update.test else replace(update, test=next(unused_ids)) for update in updates]


def _restore_credentials(test: TestCase, original: TestCase | None) -> TestCase | None:
    if original is None:
        return None if _has_mask(test) else test
    cells = zip(list_fields(original), list_fields(mask_test(original)), strict=True)
    secrets = [secret for cell, shown in cells for secret in list_masked_values(cell.text, shown.text)]
    if test.text.count(MASK) != len(secrets):
        return None

    def restore_cell(cell: str) -> str:
        first, *rest = cell.split(MASK)
        return first + "".join(secrets.pop(0) + segment for segment in rest)

    return replace(map_test_cells(test, restore_cell), extra=original.extra)


def _build_tests_sheet(suite: list[TestCase], before: dict[str, TestCase]) -> Sheet:
    column_counts: Counter[str] = Counter()
    for test in suite:
        column_counts |= Counter(name for name, _ in test.extra)
    extra = [
        (name, occurrence_index)
        for name, column_count in column_counts.items()
        for occurrence_index in range(column_count)
    ]
    rows: list[list[CellValue]] = []
    for test in suite:
        old = before.get(test.id)
        style: CellStyle = "changed" if old else "added"
        values = {name: [value for other, value in test.extra if other == name] for name in column_counts}
        for step_index, step in enumerate(test.steps or (Step(),)):
            cells = [*((test.title, test.precondition) if step_index == 0 else ("", "")), *astuple(step)]
            previous_cells = _get_previous_cells(old, test, step_index)
            row: list[CellValue] = [
                test.id,
                *(
                    StyledCell(value_after, style) if value_after and value_after != value_before else value_after
                    for value_after, value_before in zip(cells, previous_cells, strict=True)
                ),
            ]
            if step_index == 0:
                row += [
                    ", ".join(test.verifies),
                    *(
                        "".join(values[name][occurrence_index : occurrence_index + 1])
                        for name, occurrence_index in extra
                    ),
                ]
            rows.append(row)
    return Sheet("Tests", (*COLUMNS, *(name for name, _ in extra)), rows, frozen_columns=1)


def _get_previous_cells(old: TestCase | None, test: TestCase, step_index: int) -> list[str]:
    if old is None:
        return [""] * 5
    unchanged_steps = [step for step in test.steps[step_index : step_index + 1] if step in old.steps]
    step = next(iter([*unchanged_steps, *old.steps[step_index : step_index + 1]]), Step())
    return [old.title, old.precondition, *astuple(step)]


def _build_changes_sheet(findings: Assessment, updates: list[TestUpdate], notes: Mapping[str, str]) -> Sheet:
    """`notes` says, by test id, why a proposal was not written."""
    header = ("Concerns", "Proposal", "Where", "Before", "After", "Why", "The specification said", "It now says")
    updates = sorted(updates, key=lambda update: not _is_proposal(update))
    return Sheet("Changes", header, list(_build_change_rows(findings, updates, notes)), frozen_columns=1)


def _build_change_rows(
    findings: Assessment, updates: list[TestUpdate], notes: Mapping[str, str]
) -> Iterator[list[CellValue]]:
    changes = {change.id: change for change in findings.changes}
    for update in updates:
        related_changes = [changes[change_id] for change_id in update.changes if change_id in changes]
        source = [
            "\n".join(change.before for change in related_changes).strip(),
            "\n".join(change.after for change in related_changes).strip(),
        ]
        reason = update.why
        if update.assumption:
            reason += f" Not written until you confirm: {update.assumption}"
        elif _is_proposal(update) and update.after:
            reason += notes.get(update.test, "") + _MASKED_NOTE * _adds_masked_test(update)
        action_label = _ACTION_LABELS[update.action if update.confidence == "high" else "review"]
        action_label += " (draft)" * update.draft
        if update.before and update.after:
            changed_fields = list(iter_changed_fields(update.before, update.after))
        else:
            changed_fields = [("Whole test", update.text * bool(update.before), update.text * bool(update.after))]
        for location, old, new in changed_fields:
            diff_cells = (
                StyledCell(old, "removed" if old and update.action != "review" else ""),
                StyledCell(new, "added" if new else ""),
            )
            yield [update.test, action_label, location, *diff_cells, reason, *source]
