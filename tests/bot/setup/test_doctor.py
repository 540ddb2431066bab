import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from flask import Flask, request
from sqlalchemy import update

from bot.setup.checks.site import check_confluence, check_jira
from bot.store.heartbeats import record_heartbeat
from bot.store.tables import JobRow
from bot.web.app import create_app
from bot.web.server import BackgroundServer
from connectors.models.model_files import ModelDownloadError
from tests.bot.library_project import populate_site, replace_page_text
from tests.bot.setup.environment import export_settings
from tests.running_bot import RunningBot, to_storage


@pytest.fixture
def doctor(storytrace, monkeypatch):
    """Run `storytrace doctor` with a bot's settings, and return the check results by name."""

    def run_doctor_command(bot, pairing=None, **overrides):
        with monkeypatch.context() as patch:
            export_settings(bot.build_settings(pairing, **overrides), patch)
            result = storytrace("doctor", "--json")
        checks = {check["name"]: SimpleNamespace(**check) for check in json.loads(result.out)["checks"]}
        assert result.status == any(check.status == "failed" for check in checks.values())
        assert all(check.fix for check in checks.values() if check.status != "ok")
        assert bot.site.get_token("storytrace") not in result.out
        return checks

    return run_doctor_command


def start_populated_bot(bot):
    bot.page = populate_site(bot.site)
    record_heartbeat(bot.start().database, "a worker")
    return bot


@pytest.fixture
def lib(cloud_bot):
    return start_populated_bot(cloud_bot)


@pytest.fixture
def served():
    servers = []
    yield lambda app: servers.append(BackgroundServer(app)) or servers[-1].url
    for server in servers:
        server.stop()


def get_problem_statuses(checks):
    return {name: check.status for name, check in checks.items() if check.status != "ok"}


def test_healthy_bot_passes_and_keeps_running(bot, doctor):
    start_populated_bot(bot)
    checks = doctor(bot, {"plan_pages": [bot.page]})
    assert get_problem_statuses(checks) == {} and "index is complete" in checks["index"].detail
    assert {"jira", "project LIB", "space DOCS", f"page {bot.page}", "database", "embedding model"} < set(checks)
    assert not bot.get_write_requests() and "21 days" in bot.send_command("LIB-2", "ask How long does a loan last?")


def test_each_site_misconfiguration_is_reported_with_its_fix(bot, doctor):
    site = start_populated_bot(bot).site
    site.projects["LIB"].denied_permissions.add("EDIT_ISSUES")
    site.edit_issue("LIB-2", assignee="storytrace")
    site.add_space("HR")
    unpaired_page, restricted_page = (
        site.add_page("HR", "Pay", to_storage("Text.")),
        site.add_page("DOCS", "Plan", to_storage("Text.")),
    )
    site.restrict_page(restricted_page, ["storytrace"])
    pairings = [
        {
            "project": "LIB",
            "spaces": ["DOCS", "GONE"],
            "may_quote": True,
            "plan_pages": ["7", unpaired_page, restricted_page],
        },
        {"project": "NOPE", "may_quote": False},
    ]
    checks = doctor(bot, pairings=pairings, jira=site.get_jira_settings(criteria_field="Criteria"), dry_run=True)
    failed = ["project LIB", "project NOPE", "space GONE", "criteria field", "page 7"]
    failed += [f"page {unpaired_page}", f"page {restricted_page}"]
    assert get_problem_statuses(checks) == dict.fromkeys(failed, "failed") | {
        "bot account": "warning",
        "dry run": "warning",
    }
    assert "labels, apply" in checks["project LIB"].detail and "Edit Issues" in checks["project LIB"].fix
    assert "criteria_field" in checks["criteria field"].fix


def test_attachment_download_is_checked_for_each_product(bot, doctor):
    site, names = start_populated_bot(bot).site, ("jira attachments", "confluence attachments")
    checks = doctor(bot)
    assert all("No download was tried" in checks[name].detail for name in names)

    for number in range(6):
        last_page = site.add_page("DOCS", f"Page {number}", to_storage("Text."))
    site.attach_to_page(last_page, "notes.txt", b"Notes")
    site.attach_to_issue("LIB-1", "notes.txt", b"Notes")
    site.refuse_downloads("jira")
    checks = doctor(bot)
    assert (
        get_problem_statuses(checks) == {"jira attachments": "failed"}
        and "5 bytes" in checks["confluence attachments"].detail
    )

    site.clear_faults()
    site.refuse_downloads("confluence", 401)
    checks = doctor(bot)
    assert (
        get_problem_statuses(checks) == {"confluence attachments": "failed"}
        and "5 bytes" in checks["jira attachments"].detail
    )


def test_project_without_a_story_type_gets_a_warning_listing_its_types(bot):
    bot.site.language = "de"
    populate_site(bot.site)
    bot.site.add_project("OPS").issue_types = ("Incident", "Change")
    pairings = [{"project": key, "may_quote": False} for key in ("LIB", "OPS")]
    for story in ({}, {"issue_types": ["Anwendererzählung"]}):
        checks = {check.name: check for check in check_jira(bot.build_settings(pairings=pairings, story=story))}
        assert get_problem_statuses(checks) == {"story types OPS": "warning"}
        assert "Incident, Change" in checks["story types OPS"].detail


def test_renamed_keys_are_accepted_and_current_keys_reported(bot):
    settings = bot.build_settings({"plan_pages": [populate_site(bot.site)]})
    space_ids = {} if bot.site.cloud else {"DOCS": bot.site.spaces["DOCS"].id}
    bot.site.rename_project("LIB", "BOOKS")
    bot.site.rename_space("DOCS", "SPEC")
    checks = {check.name: check for check in (*check_jira(settings), *check_confluence(settings, space_ids))}
    assert get_problem_statuses(checks) == {}
    assert "key is BOOKS" in checks["project LIB"].detail and "key is SPEC" in checks["space DOCS"].detail


def test_unauthorized_restriction_lookup_fails_the_space_check(bot):
    populate_site(bot.site)
    bot.site.fail_next(401, path="restriction")
    checks = {check.name: check for check in check_confluence(bot.build_settings())}
    assert get_problem_statuses(checks) == {"space DOCS": "failed"} and "scopes" in checks["space DOCS"].fix


def test_invalid_token_is_reported_once_per_product(lib, doctor):
    checks = doctor(
        lib, jira=lib.site.get_jira_settings(token="old"), confluence=lib.site.get_confluence_settings(token="old")
    )
    assert get_problem_statuses(checks) == {"jira": "failed", "confluence": "failed"}
    assert "expired" in checks["jira"].fix and "expired" in checks["confluence"].fix


def test_webhook_status_depends_on_received_events(datacenter_site, embedder, doctor, served):
    bot = start_populated_bot(RunningBot(datacenter_site, embedder, None))
    url = served(create_app(bot.services))
    assert get_problem_statuses(doctor(bot, public_url=url)) == {
        "jira webhooks": "warning",
        "confluence webhooks": "warning",
    }

    bot.site.send_webhooks_to(None)
    bot.site.edit_issue("LIB-2", summary="Change my address")
    bot.run_job("poll")
    assert doctor(bot, public_url=url)["jira webhooks"].status == "failed"

    bot.site.send_webhooks_to(bot.deliver_webhook)
    bot.site.edit_issue("LIB-2", summary="Change the address")
    replace_page_text(bot.site, bot.page, "21 days", "28 days")
    assert get_problem_statuses(doctor(bot, public_url=url)) == {}

    bot.database.execute(
        update(JobRow).where(JobRow.cause.startswith("Jira webhook")).values(received=time.time() - 86400)
    )
    assert "since" in doctor(bot, public_url=url)["jira webhooks"].detail
    assert doctor(bot, public_url=bot.site.url)["public_url"].status == "failed"
    bot.stop()


def test_missing_workers_and_failed_jobs_fail_their_checks(cloud_bot, doctor):
    populate_site(cloud_bot.site)
    assert get_problem_statuses(doctor(cloud_bot.start())) == {"workers": "warning"}
    cloud_bot.database.save(
        JobRow(kind="sync", cause="start", state="done"),
        JobRow(kind="index", cause="start", state="failed", attempts=11, outcome="No space left."),
    )
    checks = doctor(cloud_bot)
    assert get_problem_statuses(checks) == dict.fromkeys(("workers", "jobs", "index"), "failed")
    assert "No space left" in checks["jobs"].detail


def test_model_check_requires_a_schema_valid_reply(storytrace, monkeypatch, model_server):
    def run_checks(key):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        return {check["name"]: check for check in json.loads(storytrace("doctor", "--json").out)["checks"]}

    monkeypatch.setenv("STORYTRACE_MODEL", "small")
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    checks = run_checks("right")
    assert (checks["language model"]["status"], checks["model judgement"]["status"]) == ("ok", "failed")
    assert "401" in run_checks("wrong")["language model"]["detail"]
    model_server.content = "Seven, I think."
    assert run_checks("right")["language model"]["status"] == "failed"


def test_qdrant_check_is_read_only_and_validates_the_api_key(lib, doctor, served):
    qdrant = Flask(__name__)

    @qdrant.get("/collections")
    def collections():
        return ({"result": {"collections": []}}, 200) if request.headers.get("api-key") == "right" else ({}, 401)

    url = served(qdrant)
    assert [doctor(lib, qdrant_url=url, qdrant_api_key=key)["index"].status for key in ("right", "no")] == [
        "ok",
        "failed",
    ]


def test_corrupt_database_does_not_abort_other_checks(lib, doctor):
    lib.stop()
    (lib.build_settings().home / "storytrace.sqlite").write_bytes(b"rubbish" * 1000)
    checks = doctor(lib)
    assert get_problem_statuses(checks) == {"database": "failed"} and "restore" in checks["database"].fix


def test_model_checks_run_without_settings(storytrace, monkeypatch):
    def raise_not_downloaded(settings):
        raise ModelDownloadError("The model could not be downloaded. Copy the folder.")

    monkeypatch.setattr("connectors.models.embeddings._load_encoder", raise_not_downloaded)
    result = storytrace("doctor")
    output = " ".join(result.out.split())
    assert result.status == 1 and "Fix: Run `storytrace init`" in output
    assert "failed embedding model" in output and "Fix: Copy the folder." in output


def test_unparsable_settings_fail_the_settings_check(storytrace):
    Path("storytrace.toml").write_text("port = eighty")
    result = storytrace("doctor", "--json")
    assert result.status == 1 and [check["name"] for check in json.loads(result.out)["checks"]] == ["settings"]


@pytest.mark.parametrize("is_zephyr", [False, True])
def test_test_management_tool_is_checked_for_sign_in_and_reading(lib, doctor, is_zephyr):
    tool, key = ("zephyr-cloud", "LIB-T1") if is_zephyr else ("xray-cloud", "LIB-6")
    table = lib.site.build_test_management_table(tool)
    assert doctor(lib, test_management=table)["test management"].status == "warning"
    lib.site.add_test(tool, key, "Renewal", [("Renew a loan",)])
    assert f"Read the steps of {key}" in doctor(lib, test_management=table)["test management"].detail
    lib.site.expire_token("test_management")
    assert doctor(lib, test_management=table)["test management"].status == "failed"
