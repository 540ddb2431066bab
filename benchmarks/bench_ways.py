"""Latency of every feature through each entry point: webhook, comment command, macro and console.

Runs on the demo's sample project, and again with 20,000 more tickets and 5,000 more short pages, or with the two counts
that are given as arguments. If a model is configured, the bot uses it.
"""

import re
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import requests

from benchmarks.processes import Installation, get_model_settings
from benchmarks.synthetic_text import TextGenerator
from bot.demo.macro import get_identity_provider, get_macro_settings
from bot.demo.project import SAMPLE_DIRECTORY, load_sample_project
from bot.demo.site import BOT_USER, DEFAULT_USER, FakeAtlassianServer
from bot.demo.site.loading import load_content

TIMEOUT_SECONDS = 3000
SITE_PORT = 18_080  # fixed, so that recorded replies match prompts that contain addresses
PASSWORD = "only for this benchmark"
QUESTIONS = ("How long is a reservation held?", "When can an e-bike not be unlocked?")


def populate_site(site, ticket_count, page_count):
    project, generator = load_sample_project(), TextGenerator()
    loaded = load_content(site, "BIKE", "SPEC", project.tickets, project.tests, project.documents)
    for number in range(ticket_count):
        site.add_issue(f"BIKE-{1000 + number}", *generator.generate_story(), type="Story" if number % 4 else "Test")
    for number in range(page_count):
        storage = re.sub(r"## (.*)\n\n(.*)\n\n", r"<h2>\1</h2><p>\2</p>", generator.generate_markdown(1))
        site.add_page("SPEC", f"Handbook {number}", storage)
    site.advance_clock(timedelta(hours=1))  # otherwise the first poll treats all items as new edits
    return loaded.pages[project.page_edit.title]


def _measure_cold_and_warm(installation, name, action):
    """Time `action` twice on an idle bot. The first call includes model loading and index building."""
    seconds = []
    for iteration in range(2):
        installation.wait_until(lambda: not installation.count_pending_jobs(), TIMEOUT_SECONDS)
        started = time.monotonic()
        action(iteration)
        seconds.append(time.monotonic() - started)
    print(f"  {name}: {seconds[0]:.2f} s, then {seconds[1]:.2f} s", flush=True)


def _measure_webhooks_and_commands(site, installation, page_id):
    def run_and_wait_for_comment(key, action):
        def list_versions():
            return [(comment.id, comment.updated) for comment in site.list_comments(key, by=BOT_USER)]

        before = list_versions()
        action()
        installation.wait_until(lambda: list_versions() != before, TIMEOUT_SECONDS, 0.02)

    def edit_story(iteration):
        text = f"As a rider I want to see my rides and export them. It must be {('fast', 'easy')[iteration]}."
        run_and_wait_for_comment("BIKE-7", lambda: site.edit_issue("BIKE-7", description=text))

    def edit_page(iteration):
        storage = re.sub(r"bike for \d+ minutes", f"bike for {12 - iteration} minutes", site.pages[page_id].storage)
        run_and_wait_for_comment("BIKE-102", lambda: site.edit_page(page_id, storage))

    def measure_commands(name, key, commands):
        _measure_cold_and_warm(
            installation,
            f"comment, {name}",
            lambda index: run_and_wait_for_comment(key, lambda: site.add_comment(key, f"storytrace {commands[index]}")),
        )

    _measure_cold_and_warm(installation, "webhook, story edit to review", edit_story)
    _measure_cold_and_warm(installation, "webhook, page edit to alert", edit_page)
    measure_commands("status", "BIKE-8", ["status"] * 2)
    measure_commands("ask", "BIKE-8", [f"ask {question}" for question in QUESTIONS])
    measure_commands("tests", "BIKE-8", ["tests Reservations", "tests Unlocking"])
    measure_commands("refine", "BIKE-7", ["refine The export is a CSV file.", "refine Show the last 90 days."])
    measure_commands("stories", "BIKE-1", ["stories Reservations", "stories Unlocking"])
    measure_commands("report", "BIKE-1", ["report"] * 2)
    measure_commands("apply, then undo", "BIKE-102", ["apply", "undo"])


def _measure_macro(site, installation, page_id):
    def call_api(path, body=None):
        method = "POST" if body else "GET"
        headers = get_identity_provider(site).build_headers(DEFAULT_USER, page_id)
        response = requests.request(
            method, f"{installation.url}/macro/api/{path}", json=body, headers=headers, timeout=60
        )
        response.raise_for_status()
        return response.json()

    def build_submit_action(path, bodies):
        def submit_and_wait(iteration):
            job_id = call_api(path, bodies[iteration])["id"]
            installation.wait_until(lambda: call_api(f"results/{job_id}")["state"] == "done", TIMEOUT_SECONDS)

        return submit_and_wait

    _measure_cold_and_warm(
        installation,
        "macro, question",
        build_submit_action("questions", [{"question": question} for question in QUESTIONS]),
    )
    _measure_cold_and_warm(
        installation,
        "macro, search",
        build_submit_action("questions", [{"question": f"find pages about {topic}"} for topic in ("fares", "docks")]),
    )
    _measure_cold_and_warm(
        installation,
        "macro, history",
        build_submit_action("questions", [{"question": "How did the reservation time change over time?"}] * 2),
    )
    _measure_cold_and_warm(
        installation, "macro, summary", build_submit_action("questions", [{"question": "Summarise this page"}] * 2)
    )
    _measure_cold_and_warm(installation, "macro, scenarios", build_submit_action("scenarios", [{"chapter": []}] * 2))


def _measure_console(installation, page_id):
    session = requests.Session()

    def submit_form(path, fields, files=None):
        form = session.get(f"{installation.url}/console/{path}").text
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
        session.post(f"{installation.url}/console/{path}", hidden | fields, files=files).raise_for_status()

    submit_form("sign-in", {"password": PASSWORD})
    for path in ("", "backlog", "trace", f"trace/{page_id}", "rules", "release"):
        _measure_cold_and_warm(
            installation,
            f"console, /{path}",
            lambda _, path=path: session.get(f"{installation.url}/console/{path}").raise_for_status(),
        )
    old = (SAMPLE_DIRECTORY / "docs" / "2-hiring.md").read_text(encoding="utf-8")
    files = {"old": ("old.md", old), "new": ("new.md", old.replace("bike for 15", "bike for 10"))}
    files["tests"] = ("tests.csv", (SAMPLE_DIRECTORY / "tests.csv").read_bytes())
    _measure_cold_and_warm(installation, "console, compare", lambda _: submit_form("tools/compare", {}, files))
    _measure_cold_and_warm(
        installation,
        "console, question",
        lambda iteration: submit_form("tools/ask", {"question": QUESTIONS[iteration]}),
    )
    _measure_cold_and_warm(
        installation, "console, scenarios", lambda _: submit_form("tools/scenarios", {"source": page_id})
    )


def _get_rss_megabytes(installation):
    status = Path(f"/proc/{installation.processes['serve'].pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024


def measure_installation(ticket_count, page_count):
    print(f"The sample project, {ticket_count:,} more tickets and {page_count:,} more pages", flush=True)
    with FakeAtlassianServer(port=SITE_PORT) as site, tempfile.TemporaryDirectory() as home:
        site.max_page_size = 100
        page_id = populate_site(site, ticket_count, page_count)
        pairings = [{"project": "BIKE", "spaces": ["SPEC"], "may_quote": True}]
        macro = get_macro_settings(site).model_copy(update={"questions_per_minute": 100})
        settings = {"quiet_seconds": 0, "console_password": PASSWORD, "macro": macro, **get_model_settings()}
        with Installation(site, home, pairings, **settings) as installation:
            started = time.monotonic()

            def wait_for_jobs(kind, milestone):
                installation.wait_until(lambda: not installation.count_pending_jobs((kind,)), TIMEOUT_SECONDS, 0.5)
                seconds, megabytes = time.monotonic() - started, _get_rss_megabytes(installation)
                print(f"  {milestone} after {seconds:.0f} s; {megabytes} MB", flush=True)

            installation.start_process("serve", "serve")
            installation.wait_until_loaded(TIMEOUT_SECONDS)
            wait_for_jobs("sync", "loaded")
            wait_for_jobs("index", "pages embedded")
            wait_for_jobs("trace", "pages traced")
            site.send_webhooks_to(installation.url)
            _measure_webhooks_and_commands(site, installation, page_id)
            _measure_macro(site, installation, page_id)
            _measure_console(installation, page_id)
            print(f"  at the end: {_get_rss_megabytes(installation)} MB", flush=True)


def main():
    for size in [tuple(map(int, sys.argv[1:]))] if sys.argv[1:] else [(0, 0), (20_000, 5_000)]:
        measure_installation(*size)


if __name__ == "__main__":
    main()
