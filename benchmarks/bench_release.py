"""Time of the release report for 2,000 stories and 5,000 tests, through the command line and the console.

The project's rows are inserted directly, because loading and tracing them takes minutes. No story has a stored
review. 100 pages hold 3,000 requirements, and 50 of them were edited since the baseline.
"""

import statistics
import tempfile
import time
from dataclasses import replace

import requests
from lxml import html

from agents.diff import compute_diff
from agents.impact.records import Assessment, TestUpdate
from agents.trace.requirements import list_requirements
from benchmarks.processes import Installation
from benchmarks.synthetic_text import SECTIONS_PER_PRINTED_PAGE, TextGenerator
from bot.core.services import Services
from bot.demo.site import FakeAtlassianServer
from bot.services.release.stories import cache_wording_checks
from bot.store.baselines import create_baseline
from bot.store.items import build_issue_item
from bot.store.revisions import add_revision, mark_assessed
from bot.store.tables import AlertRow, IssueRow, LinkRow, SourceRow, TraceStateRow
from bot.web.app import create_app
from bot.web.server import BackgroundServer
from config.settings import Settings
from connectors.markup.markdown import read_markdown
from connectors.records import Step, TestCase, Ticket

STORY_COUNT, TEST_COUNT, PAGE_COUNT, EDITED_PAGE_COUNT, EDITS_PER_PAGE = 2_000, 5_000, 100, 50, 4
RUN_COUNT = 3
PAIRING = {"project": "BIG", "spaces": ["SPEC"], "may_quote": True}
PASSWORD = "benchmark password"


def store_items(site, database, generator):
    """Store the stories and tests, and return the stories' keys and each test with its issue id."""
    stories, tests, rows = [f"BIG-{number + 1}" for number in range(STORY_COUNT)], [], []
    for index in range(STORY_COUNT + TEST_COUNT):
        key, (title, description) = f"BIG-{index + 1}", generator.generate_story()
        issue = site.add_issue(key, title, fix_versions=["2.0"] * (index < STORY_COUNT))
        ticket, test = Ticket(key, title, read_markdown(description), type="Story", project="BIG"), None
        if index >= STORY_COUNT:
            steps = tuple(Step(generator.generate_sentence(), "", generator.generate_sentence()) for _ in range(3))
            test = TestCase(key, title, steps=steps, verifies=(stories[index % STORY_COUNT],))
            tests.append((test, issue.id))
        rows += [IssueRow(id=issue.id, key=key, project="BIG"), build_issue_item("BIG", issue.id, ticket, test, False)]
    database.save(*rows)
    return stories, tests


def store_project(site, database, pairing):
    generator = TextGenerator()
    stories, tests = store_items(site, database, generator)
    database.set_value("loaded:BIG", time.time())
    database.set_value("polled", time.time())
    pages = []
    for number in range(PAGE_COUNT):
        text = generator.generate_markdown(SECTIONS_PER_PRINTED_PAGE)
        source = SourceRow(id=str(number), kind="page", page_id=str(number), space="SPEC", restricted=False)
        document = replace(read_markdown(text), id=source.id, title=f"Page {number}", version="1")
        add_revision(database, source, document)
        pages.append((source, text, document))
    create_baseline(database, pairing, "1.0", "benchmark")

    links, rows, requirements = [], [], []
    for index, (source, text, document) in enumerate(pages):
        if index < EDITED_PAGE_COUNT:
            edited = read_markdown(text.replace("at most ", "at most 1", EDITS_PER_PAGE))
            new = replace(document, sections=edited.sections, version="2", author="Alex")
            add_revision(database, source, new)
            mark_assessed(database, source)
            for change in compute_diff(document, new).changes:
                test, issue_id = tests[len(rows)]
                findings = Assessment((change,), (), (TestUpdate("modify", test.id, change.id, test, test, ""),))
                alert = AlertRow(project="BIG", source_id=source.id, issue_id=issue_id, baseline=1, revision=2)
                alert.state, alert.findings = ("open", "done")[len(rows) % 2], findings
                rows.append(alert)
            document = new
        rows.append(TraceStateRow(source_id=source.id, revision=source.revision))
        requirements += list_requirements(document)
    for index, key in enumerate([*stories, *(test.id for test, _ in tests)]):
        for offset, score in ((0, 0.8), (1, 0.46)):
            entry = requirements[(index + offset) % (len(requirements) * 9 // 10)]
            links.append(
                {"source": entry.document, "item": key, "score": score, "quote": entry.text, "section": entry.section}
            )
    links += [
        {"source": test.verifies[0], "item": test.id, "score": 1, "quote": "", "section": ()} for test, _ in tests
    ]
    database.save(*rows)
    database.insert(
        LinkRow, [link | {"project": "BIG", "page_id": "", "origin": "recovered", "why": ""} for link in links]
    )


def measure_median(action):
    """Return the median wall time of `action` as text."""
    seconds = []
    for _ in range(RUN_COUNT):
        started = time.monotonic()
        action()
        seconds.append(time.monotonic() - started)
    return f"{statistics.median(seconds):.2f} s"


def measure_console(services):
    server, session = BackgroundServer(create_app(services)), requests.Session()
    session.trust_env = False
    form = html.fromstring(session.get(f"{server.url}/console/sign-in").text).forms[0]
    session.post(f"{server.url}/console/sign-in", dict(form.form_values()) | {"password": PASSWORD})

    def load_page():
        response = session.get(f"{server.url}/console/release", params={"scope": "version", "value": "2.0"})
        if "Tests to re-run" not in response.text:
            raise RuntimeError(f"The console answered {response.status_code} without a report.")

    print(f"  console page: {measure_median(load_page)}")
    server.stop()


def main():
    with (
        FakeAtlassianServer() as site,
        tempfile.TemporaryDirectory() as home,
        Installation(site, home, [PAIRING]) as installation,
    ):
        site.max_page_size = 5_000  # Jira Cloud's limit for a search of ids
        sites = {"jira": site.get_jira_settings(), "confluence": site.get_confluence_settings()}
        settings = Settings(home=home, **sites, pairings=[PAIRING], console_password=PASSWORD)
        services = Services(settings)
        store_project(site, services.database, settings.pairings[0])
        cache_wording_checks(services, settings.pairings[0])  # as the index job does after each sync

        def run_report(*options):
            result = installation.run_command("report", "--fix-version", "2.0", *options)
            if result.returncode:
                raise RuntimeError(result.stderr)
            return result.stdout

        print(f"{STORY_COUNT:,} stories and {TEST_COUNT:,} tests. {run_report('--out', 'report.html').strip()}")
        for options in ((), ("--json",), *(("--out", f"report.{suffix}") for suffix in ("html", "md", "xlsx"))):
            print(f"  {' '.join(('report', *options))}: {measure_median(lambda o=options: run_report(*o))}", flush=True)
        measure_console(services)
        services.close()


if __name__ == "__main__":
    main()
