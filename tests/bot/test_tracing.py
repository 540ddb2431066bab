import random

from sqlalchemy import select, true

from agents.trace import TraceLink
from agents.trace.coverage import compute_coverage, select_covering_links
from agents.trace.judge import LinkVerdicts
from agents.trace.rules.abstraction import AbstractedRules
from bot.services.coverage import find_traced_sources, load_covering_links, load_links
from bot.store.database import Database
from bot.store.revisions import load_latest_revision
from bot.store.tables import JobRow, LinkRow, RuleRow, SourceRow
from config.settings import Settings
from tests.bot.library_project import populate_site, replace_page_text
from tests.running_bot import SPACE, to_storage
from tests.scripted_model import ScriptedChat, build_link_judge_reply, build_verifier_reply

RULE_TEXT = "A limit is tested on both sides."


def reply(prompt, result):
    if result is LinkVerdicts:
        return build_link_judge_reply(prompt, lambda source, item: "at most" in source and "Loan limit" in item)
    if result is AbstractedRules:
        return {"rules": [{"text": RULE_TEXT, "scope": "limits", "plan_sentence": 1, "tests": ["LIB-5"]}]}
    return build_verifier_reply(prompt)


def get_tested(bot, page_id):
    document = load_latest_revision(bot.database, page_id)
    covering_links = load_covering_links(bot.database, "LIB", LinkRow.source == page_id)
    coverage = compute_coverage([document], *load_links(bot.database, "LIB", [page_id]), covering_links)
    return {entry.requirement.text: entry.tests for entry in coverage if entry.tests}


def test_model_reviews_daily_and_never_for_a_first_load_or_a_cosmetic_edit(cloud_bot):
    bot = cloud_bot
    page_id, chat = populate_site(bot.site), ScriptedChat(reply)
    replace_page_text(bot.site, page_id, "a fine.</p>", "a fine.</p><h2>Test plan</h2><p>Test limits twice.</p>")
    bot.start(chat=chat)
    assert chat.prompts == []

    def assert_reviewed():
        assert bot.database.fetch_all(select(LinkRow.origin).filter_by(item="LIB-5", page_id=page_id)) == ["model"]
        assert [rule.text for rule in bot.database.fetch_all(select(RuleRow.rule))] == [RULE_TEXT]

    bot.run_job("clean", "")
    assert_reviewed()
    prompt_count = len(chat.prompts)
    replace_page_text(bot.site, page_id, "at most 8", "<strong>at most</strong> 8")
    replace_page_text(bot.site, page_id, "Loans", "1. Loans")
    bot.run_pending_jobs()
    assert_reviewed()
    bot.run_job("clean", "")
    assert len(chat.prompts) == prompt_count


def test_better_match_on_another_page_withdraws_coverage_and_rule(cloud_bot):
    bot = cloud_bot
    site = bot.site
    site.add_issue("LIB-1", "Renew a loan of a DVD", "A loan of a DVD can be renewed online.", type="Test")
    page_id = site.add_page(SPACE, "Books", to_storage("A loan of a book can be renewed by phone."))
    bot.start()
    assert list(get_tested(bot, page_id).values()) == [("LIB-1",)]
    other_id = site.add_page(SPACE, "Films", to_storage("A loan of a DVD can be renewed online."))
    bot.run_pending_jobs()
    assert not get_tested(bot, page_id) and get_tested(bot, other_id)
    assert bot.database.fetch_all(select(RuleRow.source_id)) == [other_id]


def test_editing_a_ticket_keeps_the_link_from_a_page_that_only_names_it(cloud_bot, monkeypatch):
    bot = cloud_bot
    monkeypatch.setattr("bot.core.page_retrieval.MAX_PAGES_PER_STORY", 1)
    bot.site.add_issue("LIB-1", "Renew a loan online")
    bot.site.add_page(SPACE, "Loans", to_storage("A member can renew a loan online."))
    page_id = bot.site.add_page(SPACE, "Decisions", to_storage("The board approved LIB-1 in March."))
    bot.start()
    bot.site.edit_issue("LIB-1", description="A member can renew a loan online, twice.")
    bot.run_pending_jobs()
    assert bot.database.fetch_all(select(LinkRow.origin).filter_by(item="LIB-1", source=page_id)) == ["explicit"]


def test_waiting_pages_are_traced_in_batches(cloud_bot, monkeypatch):
    bot = cloud_bot
    monkeypatch.setattr("bot.services.tracing.MAX_BLOCKS_PER_JOB", 3)
    texts = [f"A {name} can be renewed online." for name in ("book", "film", "map", "game", "journal")]
    keys = [f"LIB-{number}" for number in range(1, 6)]
    for key, text in zip(keys, texts, strict=True):
        bot.site.add_issue(key, text, type="Test")
    page_ids = [bot.site.add_page(SPACE, f"Page {index}", to_storage(text)) for index, text in enumerate(texts)]
    bot.start()
    assert find_traced_sources(bot.database, page_ids) == set(page_ids)
    assert [get_tested(bot, page_id) for page_id in page_ids] == [
        {text: (key,)} for text, key in zip(texts, keys, strict=True)
    ]
    assert bot.database.count(select(JobRow.id).where(JobRow.item.startswith("page:"), JobRow.state == "done")) == 2


def test_stored_coverage_equals_computed_coverage_of_unrestricted_pages(tmp_path):
    rng, database = random.Random(1), Database(Settings(home=tmp_path))
    tests = [f"T-{number}" for number in range(60)]
    rows = [
        LinkRow(
            project="LIB",
            page_id="",
            section=(),
            why="",
            source=rng.choice(["1", "2", "restricted"]),
            item=rng.choice(tests),
            quote=rng.choice(["", "a", "b", "c"]),
            origin=origin,
            score=rng.uniform(0.4 if origin == "recovered" else 0.5, 1),
        )
        for origin in rng.choices(["recovered", "model"], [9, 1], k=300)
    ]
    database.save(SourceRow(id="restricted", kind="page", restricted=True), *rows)
    links = [TraceLink(row.source, row.item, row.score, "", row.origin, (), row.quote) for row in rows]
    expected = select_covering_links([link for link in links if link.source != "restricted"], tests)
    assert load_covering_links(database, "LIB", true()) == expected != []
    database.engine.dispose()
