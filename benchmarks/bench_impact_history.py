"""Change impact on Reqvire's real history. Its only label is weak: a linked test was edited in the same commit."""

from collections import Counter

from agents.impact.assess import KnownLinks, assess_impact
from agents.trace.work_items import WorkItems
from benchmarks.data import DATA_DIRECTORY, read_jsonl
from connectors.markup.markdown import read_markdown
from connectors.models.embeddings import Embedder
from connectors.records import Step, TestCase

DATASET_DIRECTORY = DATA_DIRECTORY / "impact" / "reqvire"


def _build_test_case(version: dict[str, str]) -> TestCase:
    steps = tuple(Step(expected=block.text) for block in read_markdown(version["text"]).blocks)
    return TestCase(version["id"], version["title"], steps=steps)


def main() -> None:
    embedder = Embedder()
    versions = {row["version"]: row for row in read_jsonl(DATASET_DIRECTORY / "versions.jsonl")}
    snapshots = {row["commit"]: row for row in read_jsonl(DATASET_DIRECTORY / "snapshots.jsonl")}
    counts = Counter[str]()
    for change in read_jsonl(DATASET_DIRECTORY / "changes.jsonl"):
        work = WorkItems(
            embedder,
            tests=[_build_test_case(versions[key]) for key in snapshots[change["commit"]]["downstream_before"]],
        )
        old, new = (read_markdown(f"# {change['title']}\n\n{change[side]}") for side in ("before", "after"))
        linked, edited = set(change["linked_before"]), {item["id"] for item in change["linked_edited"]}
        assessment = assess_impact(old, new, work, links=KnownLinks(linked))
        flagged = {update.test for update in assessment.test_updates if update.test}
        has_changes = bool(assessment.changes)
        counts.update(
            changes=1,
            edited=len(edited),
            hits=len(flagged & edited),
            linked=len(linked),
            flagged_linked=len(flagged & linked),
            flagged_other=len(flagged - linked),
            with_edit=bool(edited),
            noticed=bool(edited) and has_changes,
            answered=bool(edited)
            and bool(flagged & edited or any(not update.test for update in assessment.test_updates)),
        )
    print(f"{counts['changes']} changes; {counts['edited']} of {counts['linked']} linked tests were edited")
    print(f"  edited tests flagged: {counts['hits']} of {counts['edited']}")
    print(f"  flagged linked tests that were edited: {counts['hits']} of {counts['flagged_linked']}")
    print(f"  flagged tests without a link, for which there is no label: {counts['flagged_other']}")
    print(f"  of {counts['with_edit']} changes with an edited test: {counts['noticed']} reported as a change,")
    print(f"  {counts['answered']} with that test flagged or a new test proposed")


if __name__ == "__main__":
    main()
