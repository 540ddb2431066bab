"""A credential anywhere in a story, page or test reaches no model request, no embedding request and no output."""

import csv
import html
import re
import zipfile
from pathlib import Path

import pytest

from agents.epics.coverage import CoverageVerdicts
from agents.epics.drafting import WrittenStories
from agents.impact.decision import ImpactDecision
from agents.impact.rewriting import ImpactRewrites
from agents.story.replies import StoryAssessment
from agents.trace.judge import LinkVerdicts
from bot.cli.context import CliContext
from connectors.models.embeddings import Embedder
from tests.agents.epics.replies import build_reply
from tests.agents.story.scripted_team import ScriptedTeam
from tests.bot.console.console_client import start_and_sign_in
from tests.bot.library_project import replace_page_text
from tests.impact_model import build_decision, build_rewrites
from tests.running_bot import SPACE, to_storage
from tests.scripted_model import build_link_judge_reply, create_verified_model

SECRET = "Tr0ub4dor!x"  # each location adds its own suffix, so that a failure names the location
PAGE_TITLE = f"Lending, password {SECRET}PageTitle"
PAGE = f"""## Loans, password {SECRET}Heading

With the password {SECRET}Body, a member may borrow at most 8 books at a time.

Password:

{SECRET}NextLine

| Member | Password | Limit |
|---|---|---|
| Student | {SECRET}PageCell | at most 8 books |
"""
STORY_TITLE = f"Borrow books, password {SECRET}StoryTitle"
STORY = f"""As a member, I want to borrow books quickly with the password {SECRET}Story so that I can read at home.

h3. Acceptance criteria
* A member may borrow at most 8 books at a time.

||Member||Password||Limit||
|Student|{SECRET}StoryCell|at most 8 books|"""
TEST_TITLE = f"Borrow at most 8 books, password {SECRET}TestTitle"
STEPS = [
    ("Enter the member's password", f"{SECRET}Data", "The member may borrow 8 books"),
    ("Borrow books at a time as a member", "8 books", "The loan is accepted"),
]
QUESTION = f"How many books may a member borrow with the password {SECRET}Question?"


def build_model_reply(prompt, schema):
    """Return a reply that lets each agent reach its later calls."""
    if issubclass(schema, StoryAssessment):
        return ScriptedTeam()(prompt, schema)
    if schema in (CoverageVerdicts, WrittenStories):
        return build_reply(prompt, schema)
    builders = {
        ImpactDecision: lambda: build_decision(prompt, ["8 books"]),
        ImpactRewrites: lambda: build_rewrites(prompt, {"Borrow books at a time": "Borrow books at once"}),
        LinkVerdicts: lambda: build_link_judge_reply(prompt, lambda *texts: True),
    }
    return builders[schema]() if schema in builders else "no JSON"


@pytest.fixture
def embedded_texts(monkeypatch):
    texts, embed = [], Embedder.embed

    def record_texts(embedder, batch):
        texts.extend(batch)
        return embed(embedder, batch)

    monkeypatch.setattr(Embedder, "embed", record_texts)
    return texts


def find_leaks(*texts):
    return {word for text in texts for word in text.split() if SECRET[:-2] in word}


def write_table(name, *rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def read_output(path):
    if path.suffix != ".xlsx":
        return path.read_text()
    with zipfile.ZipFile(path) as workbook:
        return " ".join(workbook.read(name).decode() for name in workbook.namelist())


def fetch_console_pages(admin):
    """Return, by URL, the text of each page and download that the console's links lead to."""
    texts, urls = {}, ["/console/"]
    while urls:
        if (url := urls.pop()) not in texts and ".xlsx" not in url:
            texts[url] = admin.client.get(url, follow_redirects=True).text
            urls += map(html.unescape, re.findall(r'<a [^>]*href="(/console/[^"#]*)', texts[url]))
    return texts


@pytest.mark.parametrize("has_model", [False, True])
def test_no_command_leaks_a_credential(storytrace, monkeypatch, embedded_texts, has_model):
    model, chat = create_verified_model(build_model_reply)
    monkeypatch.setattr(CliContext, "model", model if has_model else None)
    Path("old.md").write_text(f"# {PAGE_TITLE}\n\n{PAGE}")
    Path("new.md").write_text(f"# {PAGE_TITLE}\n\n{PAGE}".replace("8 books", "6 books").replace("Heading", "Edited"))
    write_table("stories.csv", ("Issue key", "Summary", "Description"), ("LIB-1", STORY_TITLE, STORY))
    header = ("Test ID", "Summary", "Action", "Data", "Expected Result")
    write_table("tests.csv", header, *(("T-1", TEST_TITLE, *step) for step in STEPS))
    commands = [
        "review stories.csv --docs new.md --out out-review.html",
        "stories old.md --tickets stories.csv",
        "impact old.md new.md --tickets stories.csv --tests tests.csv --report out-impact.html",
        "trace old.md tests.csv --out out-page.xlsx",
        "trace stories.csv tests.csv --out out-items.xlsx",
        "rules old.md --tests tests.csv --plan new.md",
        "scenarios old.md --out out-scenarios.md",
        "history books old.md new.md",
        "read old.md summarise",
    ]
    outputs = []
    for arguments in (*map(str.split, commands), ["ask", "old.md", QUESTION], ["search", "old.md", QUESTION]):
        for result in (storytrace(*arguments), storytrace(*arguments, "--json")):
            assert result.status == 0, result.err
            outputs += [result.out, result.err]
    assert bool(chat.prompts) == has_model and embedded_texts
    assert not find_leaks(*outputs, *map(read_output, Path().glob("out-*")), *chat.prompts, *embedded_texts)


def test_the_bot_leaks_no_credential_and_apply_keeps_them(cloud_bot, embedded_texts):
    site = cloud_bot.site
    page = site.add_page(SPACE, PAGE_TITLE, to_storage(PAGE))
    site.add_issue("LIB-1", STORY_TITLE, STORY)
    rows = "\n".join(f"|{'|'.join(step)}|" for step in STEPS)
    site.add_issue("LIB-2", TEST_TITLE, f"||Step||Test data||Expected result||\n{rows}", type="Test")
    site.add_issue("LIB-3", "Lending", f"See {site.get_page_url(page)}", type="Epic")
    chat = create_verified_model(build_model_reply)[1]
    admin = start_and_sign_in(cloud_bot, chat=chat)
    replace_page_text(site, page, "8 books", "6 books")
    cloud_bot.run_pending_jobs()
    assert cloud_bot.get_bot_comments("LIB-1", "alert") and cloud_bot.get_bot_comments("LIB-2", "alert")
    for key, command in [("LIB-1", "review"), ("LIB-1", "status"), ("LIB-1", f"ask {QUESTION}"), ("LIB-3", "stories")]:
        assert cloud_bot.send_command(key, command) or cloud_bot.get_bot_comments(key)
    assert not {url: leaks for url, text in fetch_console_pages(admin).items() if (leaks := find_leaks(text))}
    original_secrets = find_leaks(*(issue.text for issue in site.issues.values()))
    cloud_bot.send_command("LIB-2", "apply")
    assert "at once" in site.issues["LIB-2"].text
    assert find_leaks(*(issue.text for issue in site.issues.values())) == original_secrets
    comments = [comment.text for key in site.issues for comment in site.list_comments(key, by="storytrace")]
    assert not find_leaks(*comments, *chat.prompts, *embedded_texts)
