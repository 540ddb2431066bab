"""The verifier's false rejections and false acceptances on labelled drafts, with the configured model."""

import argparse
import random
from collections import Counter

from agents.verification import Draft, verify_items
from benchmarks.data import DATA_DIRECTORY, read_jsonl
from bot.cli.context import CliContext
from connectors.models.language_model import ModelError

LABELS = ("supported", "assumption", "contradicted")
STATUSES = (*LABELS, "unverified", "model failed")


def verify_rows(rows):
    """Return the rows' statuses and the usage. Each group has its own client, as each job has."""
    model = CliContext().model
    try:
        verifications = verify_items(model, rows, lambda row: Draft(row["draft"], (row["source"],)))
    except ModelError as error:
        print(f"{len(rows)} drafts: {error}")
        return ["model failed"] * len(rows), model.usage
    return [verification.status for verification in verifications], model.usage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--label", choices=LABELS, help="use only drafts with this label")
    parser.add_argument("--limit", type=int, help="maximum number of drafts")
    parser.add_argument("--group-size", type=int, default=6, help="drafts per result")
    arguments = parser.parse_args()
    if (model := CliContext().model) is None:
        print("Skipped: set STORYTRACE_MODEL. Without a model there are no drafts to verify.")
        return
    rows = [
        row for row in read_jsonl(DATA_DIRECTORY / "drafts/drafts.jsonl") if arguments.label in (None, row["label"])
    ]
    random.Random(0).shuffle(rows)
    rows = rows[: arguments.limit]
    groups = [rows[start : start + arguments.group_size] for start in range(0, len(rows), arguments.group_size)]
    results = model.map(verify_rows, groups)
    statuses = [status for group_statuses, _ in results for status in group_statuses]
    counts = Counter((row["label"], status) for row, status in zip(rows, statuses, strict=True))
    totals = Counter(row["label"] for row in rows)

    print(f"{'label':14}" + "".join(f"{status:>14}" for status in STATUSES))
    for label in LABELS:
        print(f"{label:14}" + "".join(f"{counts[label, status]:14}" for status in STATUSES))
    accepted = {label: counts[label, "supported"] + counts[label, "assumption"] for label in LABELS}
    print(f"supported drafts rejected: {totals['supported'] - accepted['supported']} of {totals['supported']}")
    print(f"contradicted drafts accepted: {accepted['contradicted']} of {totals['contradicted']}")
    call_count = sum(usage.calls.total() for _, usage in results)
    print(f"uncached calls: {call_count}, tokens: {sum(usage.tokens for _, usage in results)}")


if __name__ == "__main__":
    main()
