"""Scenario generation for whole real documents without a model: statement coverage and CPU time."""

import time
from pathlib import Path

from agents.scenarios.chapters import UnresolvedChapterError, retrieve_chapter
from agents.scenarios.records import ScenarioSet
from agents.scenarios.supervisor import generate_scenarios
from benchmarks.data import DATA_DIRECTORY
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile

REAL_DOCUMENT_PATTERNS = ("pure_pdf/*.pdf", "openetcs_docx/*1.4.docx", "nasa_cf_jira_csv/*.csv")


def main() -> None:
    for pattern in REAL_DOCUMENT_PATTERNS:
        for path in sorted((DATA_DIRECTORY / "docs").glob(pattern)):
            measure_document(path)


def measure_document(path: Path) -> None:
    document = read_document(InputFile.from_path(path))
    start = time.process_time()
    result = generate_scenarios(document, None, None)
    seconds = time.process_time() - start
    testable = [entry for entry in result.coverage if entry.status != "background"]
    print(
        f"{path.name}: {len(result.scenarios)} scenarios, {count_steps(result)} steps in {seconds:.2f} s of CPU; "
        f"{len(testable) - len(result.uncovered)} of {len(testable)} testable statements covered; "
        f"{count_retrieved_headings(document)} of "
        f"{sum(bool(section.title) for section in document.sections)} headings found"
    )


def count_steps(result: ScenarioSet) -> int:
    return sum(len(scenario.steps) for scenario in result.scenarios)


def count_retrieved_headings(document: Document) -> int:
    """Count the headings that are retrieved by a free-text request with their number and title."""
    retrieved_count = 0
    for section in (section for section in document.sections if section.title):
        request = f"Please create a test scenario based on section {section.number} {section.title}."
        try:
            retrieved_count += retrieve_chapter(document, request).passages[0].section is section
        except UnresolvedChapterError:
            continue
    return retrieved_count


if __name__ == "__main__":
    main()
