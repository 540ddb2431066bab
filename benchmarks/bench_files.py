"""CPU time to read real PDF and Word files, and a Jira export of 20,000 tickets."""

import time

from benchmarks.data import DATA_DIRECTORY
from benchmarks.synthetic_text import TextGenerator
from connectors.files.delimited import write_csv
from connectors.files.documents import read_document
from connectors.files.formats import detect_format
from connectors.files.input_file import InputFile
from connectors.files.tickets import read_tickets

TICKET_COUNT = 20_000


def build_jira_export(ticket_count):
    generator = TextGenerator()
    rows = [(f"X-{number}", *generator.generate_story(), "Story", "To Do") for number in range(1, ticket_count + 1)]
    return InputFile("tickets.csv", write_csv(("Issue key", "Summary", "Description", "Issue Type", "Status"), rows))


def main():
    paths = sorted(path for suffix in ("pdf", "docx") for path in DATA_DIRECTORY.glob(f"docs/*/*.{suffix}"))
    cases = [(read_document, InputFile.from_path(path)) for path in paths]
    for read, source in (*cases, (read_tickets, build_jira_export(TICKET_COUNT))):
        detect_format(source).load_reader()  # imports
        started = time.process_time()
        read(source)
        print(f"{source.name}: {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
