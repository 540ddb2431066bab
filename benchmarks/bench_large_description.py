"""CPU time of the bot's jobs for a ticket with a huge description, and of the page edits that follow it.

Usage: python -m benchmarks large_description [--kilobytes N...] [--layouts NAME...] [--type NAME]
"""

import argparse
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.synthetic_text import SENTENCES_PER_SECTION, TextGenerator
from bot.core.services import Services
from bot.demo.site import FakeAtlassianServer
from bot.jobs.runner import run_job
from bot.web.app import create_app
from config.settings import Settings
from connectors.models.embeddings import Embedder

PAIRING = {"project": "LIB", "spaces": ["DOCS"], "may_quote": True}
RULE = "A member may borrow at most 8 books at a time."
PAGE = f"<h2>Loans</h2><p>{RULE} A loan lasts 21 days.</p><h2>Fines</h2><p>An overdue book costs EUR 0.20 a day.</p>"
STORY = f"As a member, I want to borrow books so that I can read them at home.\n\n{RULE}\n\n"
LAYOUTS = {  # wiki markup from a list of sentences
    "paragraphs": lambda lines: "\n\n".join(
        " ".join(lines[start : start + SENTENCES_PER_SECTION]) for start in range(0, len(lines), SENTENCES_PER_SECTION)
    ),
    "paragraph": " ".join,
    "table": lambda lines: "||No||Rule||\n" + "\n".join(f"|{number}|{line}|" for number, line in enumerate(lines, 1)),
    "code": lambda lines: "{code}\n" + "\n".join(lines) + "\n{code}",
}


def generate_description(layout, kilobytes):
    generator, lines, length = TextGenerator(), [], 0
    while length < kilobytes * 1000:
        lines.append(generator.generate_sentence())
        length += len(lines[-1]) + 1
    return STORY + LAYOUTS[layout](lines)


def run_pending_jobs(services):
    """Return the CPU seconds by job kind. They include the fake server's."""
    seconds = {}
    while jobs := services.inbox.take_due_jobs(100):
        for job in jobs:
            started = time.process_time()
            run_job(services, job.id)
            seconds[job.kind] = seconds.get(job.kind, 0) + time.process_time() - started
    return seconds


@contextmanager
def start_bot(site):
    with tempfile.TemporaryDirectory() as home:
        connections = {"jira": site.get_jira_settings(), "confluence": site.get_confluence_settings()}
        settings = Settings(**connections, pairings=[PAIRING], quiet_seconds=0, home=home, model="")
        with closing(Services(settings, None, Embedder(cache=Path(home) / "vectors.sqlite"))) as services:
            client = create_app(services).test_client()
            site.send_webhooks_to(lambda path, body, headers: client.post(path, data=body, headers=headers))
            services.inbox.add("sync", cause="benchmark")
            run_pending_jobs(services)
            yield services


def measure_layout(layout, kilobytes, issue_type):
    # Data Center, since its admins can lift the limit of 32,767 characters.
    with FakeAtlassianServer("datacenter") as site:
        site.add_project("LIB")
        site.add_space("DOCS")
        site.add_issue("LIB-1", "Renew a loan", "As a member, I want to renew a loan.\n\nA loan lasts 21 days.")
        page_id, description = site.add_page("DOCS", "Lending rules", PAGE), generate_description(layout, kilobytes)

        def edit_page(before, after):
            site.edit_page(page_id, site.pages[page_id].storage.replace(before, after))

        steps = {
            "create the ticket": lambda: site.add_issue("LIB-2", "Borrow books", description, type=issue_type),
            "edit the ticket": lambda: site.edit_issue("LIB-2", description=description.replace("home", "work")),
            "unrelated page edit": lambda: edit_page("EUR 0.20", "EUR 0.50"),
            "another unrelated page edit": lambda: edit_page("21 days", "28 days"),
            "page edit that affects it": lambda: edit_page("8 books", "12 books"),
        }
        print(f"{kilobytes} KB as {layout}")
        with start_bot(site) as services:
            for name, run_step in steps.items():
                run_step()
                seconds = run_pending_jobs(services)
                details = ", ".join(f"{kind} {value:.2f}" for kind, value in seconds.items())
                print(f"  {name}: {sum(seconds.values()):.2f} s ({details})", flush=True)
        if not any("at most 12 books" in comment.text for comment in site.list_comments("LIB-2")):
            raise RuntimeError("LIB-2 got no alert with the new value.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kilobytes", type=int, nargs="+", default=[0, 100, 1000])
    parser.add_argument("--layouts", choices=LAYOUTS, nargs="+", default=list(LAYOUTS))
    parser.add_argument("--type", default="Story", help="the issue type; a Task is not reviewed")
    arguments = parser.parse_args()
    for layout in arguments.layouts:
        for kilobytes in arguments.kilobytes:
            measure_layout(layout, kilobytes, arguments.type)


if __name__ == "__main__":
    main()
