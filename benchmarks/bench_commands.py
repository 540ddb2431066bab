"""Time and memory of each file command, on the demo sample and on 20,000 tickets and a 500-page document.

If a model is configured in the environment, the commands use it.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.processes import CLI_COMMAND, REPOSITORY_ROOT
from benchmarks.synthetic_text import SECTIONS_PER_PRINTED_PAGE, TextGenerator
from bot.demo.project import SAMPLE_DIRECTORY
from config.directories import get_cache_directory

QUESTION = "How long is a reservation held?"
SIZES = {"small": (0, 0), "large": (20_000, 500)}  # more tickets and printed pages
SMALL_COMMANDS = (("--help",), ("review", "one.csv"), ("demo", "--once", "--json"))
COMMANDS = (
    ("review", "tickets.csv"),
    ("review", "tickets.csv", "--docs", "old.md"),
    ("stories", "chapter.md", "--tickets", "tickets.csv"),
    ("impact", "old.md", "new.md", "--tickets", "tickets.csv", "--tests", "tests.csv"),
    ("trace", "stories.csv", "tests.csv"),
    ("rules", "old.md", "--tests", "tests.csv"),
    ("search", "old.md", QUESTION),
    ("ask", "old.md", QUESTION),
    ("history", "reservation time", "old.md", "new.md"),
    ("read", "old.md", "Summarise it"),
    ("scenarios", "old.md", "--out", "scenarios.xlsx"),
)


def _write_inputs(directory, ticket_count, printed_page_count):
    generator = TextGenerator()
    old = (SAMPLE_DIRECTORY / "docs" / "2-hiring.md").read_text(encoding="utf-8")
    (directory / "chapter.md").write_text(
        old + "\n" + TextGenerator().generate_markdown(printed_page_count // 50), encoding="utf-8"
    )
    old += "\n" + generator.generate_markdown(printed_page_count * SECTIONS_PER_PRINTED_PAGE)
    (directory / "old.md").write_text(old, encoding="utf-8")
    (directory / "new.md").write_text(old.replace("bike for 15", "bike for 10"), encoding="utf-8")

    def write_table(name, sample, rows):
        with (
            (SAMPLE_DIRECTORY / sample).open(encoding="utf-8-sig") as sample_file,
            (directory / name).open("w", encoding="utf-8") as file,
        ):
            reader = csv.DictReader(sample_file)
            writer = csv.DictWriter(file, reader.fieldnames)
            writer.writeheader()
            writer.writerows([*reader, *rows])

    stories = [generator.generate_story() for _ in range(ticket_count)]
    rows = [
        {"Issue key": f"X-{index + 1}", "Summary": title, "Description": text}
        for index, (title, text) in enumerate(stories)
    ]
    write_table("tickets.csv", "tickets.csv", rows)
    write_table("stories.csv", "tickets.csv", rows[: ticket_count // 10])
    steps = (
        {"Test ID": f"T-{index}", "Title": title, "Action": generator.generate_sentence()}
        for index, (title, _) in enumerate(stories)
    )
    write_table("tests.csv", "tests.csv", list(steps)[: ticket_count // 10])
    (directory / "one.csv").write_text("id,text\n1,As a rider I want to see my rides\n", encoding="utf-8")


def _measure_command(source_root, directory, *arguments):
    """Run the command from the checkout at `source_root`, and return its wall time and peak memory as text."""
    environment = os.environ | {"PYTHONPATH": str(source_root), "XDG_CACHE_HOME": str(directory / "cache")}
    started = time.monotonic()
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*CLI_COMMAND, *arguments], cwd=directory, env=environment, **redirections)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"storytrace {' '.join(arguments)} failed")
    return f"{time.monotonic() - started:.2f} s, {usage.ru_maxrss // 1024} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the commands to run; default: all")
    parser.add_argument("--size", choices=SIZES, help="default: both")
    parser.add_argument("--source", type=Path, default=REPOSITORY_ROOT, help="another checkout to time")
    options = parser.parse_args()
    names = options.names
    for ticket_count, printed_page_count in [SIZES[options.size]] if options.size else SIZES.values():
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            # The cache contains only the downloaded models.
            (directory / "cache" / "storytrace").mkdir(parents=True)
            (directory / "cache" / "storytrace" / "models").symlink_to(get_cache_directory("models"))
            _write_inputs(directory, ticket_count, printed_page_count)
            print(
                f"The sample, {ticket_count:,} more tickets, "
                f"{ticket_count // 10:,} more tests, {printed_page_count} more pages"
            )
            commands = [*(() if ticket_count else SMALL_COMMANDS), *((*arguments, "--json") for arguments in COMMANDS)]
            for arguments in (arguments for arguments in commands if not names or arguments[0] in names):
                result = _measure_command(options.source.resolve(), directory, *arguments)
                print(f"  {' '.join(arguments)}: {result}", flush=True)


if __name__ == "__main__":
    main()
