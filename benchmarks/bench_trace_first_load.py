"""CPU time of the bot's first tracing of a synthetic site, embedding included. Arguments: ticket count, page count."""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from sqlalchemy import select

from benchmarks.bench_ways import populate_site
from benchmarks.synthetic_text import TextGenerator
from bot.console.trace import PAGES_PER_OVERVIEW
from bot.console.trace_graph import build_trace_graph
from bot.core.services import Services
from bot.demo.site import FakeAtlassianServer
from bot.jobs.runner import run_job
from bot.store.tables import ItemRow, SourceRow
from config.settings import Settings
from connectors.markup.markdown import read_markdown
from connectors.models.embeddings import Embedder
from connectors.records import Step, TestCase, Ticket

DEFAULT_SIZE = (2_000, 500)  # a tenth of the site in bench_ways


def store_tickets(database, ticket_count):
    """Insert the rows directly, because loading them from the fake server takes longer than tracing."""
    generator = TextGenerator()
    with database.begin_transaction() as session:
        for number in range(1000, 1000 + ticket_count):
            key, (title, description) = f"BIKE-{number}", generator.generate_story()
            ticket = Ticket(key, title, read_markdown(description))
            test = None if number % 4 else TestCase(key, title, steps=(Step(description),))
            session.add(ItemRow(project="BIKE", id=key, origin=f"issue:{key}", digest=key, ticket=ticket, test=test))


def measure_overview(services):
    start = time.process_time()
    for source in services.database.fetch_all(
        select(SourceRow).order_by(SourceRow.title.desc()).limit(PAGES_PER_OVERVIEW)
    ):
        build_trace_graph(services, services.settings.pairings[0], source, [])
    return time.process_time() - start


def measure_first_tracing(ticket_count, page_count):
    with FakeAtlassianServer() as site, tempfile.TemporaryDirectory() as directory:
        site.max_page_size = 100
        populate_site(site, 0, page_count)
        settings = Settings(
            home=Path(directory),
            quiet_seconds=0,
            jira=site.get_jira_settings(),
            confluence=site.get_confluence_settings(),
            pairings=[{"project": "BIKE", "spaces": ["SPEC"], "may_quote": True}],
        )
        services = Services(settings, None, Embedder(cache=Path(directory) / "vectors.sqlite"))
        services.inbox.add("sync", cause="benchmark")
        cpu_seconds, job_counts = Counter(), Counter()
        while jobs := services.inbox.take_due_jobs(100):
            for job in jobs:
                start = time.process_time()
                run_job(services, job.id)
                if job.kind == "sync":
                    store_tickets(services.database, ticket_count)
                elif job.kind == "trace":
                    kind = job.item.partition(":")[0]
                    cpu_seconds[kind] += time.process_time() - start
                    job_counts[kind] += 1
        overview_seconds = measure_overview(services)
        services.close()
    print(f"{ticket_count:,} tickets and {page_count:,} pages")
    print(f"  stories to tests: {cpu_seconds['project']:.1f} s of CPU")
    print(f"  pages: {cpu_seconds['page']:.1f} s of CPU in {job_counts['page']} jobs")
    print(f"  graphs of the console's overview: {overview_seconds:.1f} s of CPU")


if __name__ == "__main__":
    measure_first_tracing(*map(int, sys.argv[1:] or DEFAULT_SIZE))
