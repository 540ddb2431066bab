import stat
from pathlib import Path

import pytest

from config.settings import load_settings
from tests.bot.library_project import POOR_STORY, populate_site
from tests.running_bot import to_storage

SETTINGS_PATH = Path("storytrace.toml")
PUBLIC_URL = "https://bot.example.com"
PAIRING_ANSWERS = [("Projects", ""), ("Spaces", "docs"), ("May everyone", "yes"), ("Vision", ""), ("Test plan", "")]
NO_TOOL = ("Test management tool", "")
DEFAULT_CRITERIA, NO_MODEL, NO_PUBLIC_URL = ("criteria", ""), ("language model", ""), ("reach the bot", "")
REMAINING_ANSWERS = [DEFAULT_CRITERIA, NO_TOOL, NO_MODEL, NO_PUBLIC_URL]


@pytest.fixture(autouse=True)
def library(request):
    for name in {"site", "cloud_site", "datacenter_site"} & set(request.fixturenames):
        site = request.getfixturevalue(name)
        site.add_space("DOCS")
        site.page = populate_site(site)


def build_jira_answers(site, token=None):
    token = token or site.get_token("storytrace")
    address = ("any Jira page", f"{site.url}{site.jira_path}/browse/LIB-1?focus=1")
    if site.cloud:
        return [address, ("Cloud", "y"), ("E-mail", "storytrace@example.com"), ("hidden", token), ("scopes", "")]
    return [address, ("Cloud", "n"), ("hidden", token)]


def build_sign_in_answers(site):
    confluence_answers = (
        []
        if site.cloud
        else [("Confluence page", site.get_page_url(site.page)), ("hidden", site.get_token("storytrace"))]
    )
    return [*build_jira_answers(site), ("in Confluence", ""), *confluence_answers]


def test_first_run_writes_settings_and_previews_without_posting(site, init):
    site.add_issue("LIB-6", "Search and export", POOR_STORY)
    site.add_issue("LIB-7", "Shipped long ago", POOR_STORY.replace("reading", "wish"), status="Done")
    vision, plan = (site.add_page("DOCS", title, to_storage("Text.")) for title in ("Vision", "Test plan"))
    pages = [("Vision", site.get_page_url(vision)), ("Another", ""), ("Test plan", "test PLAN"), ("Another", "")]
    result = init(
        *build_sign_in_answers(site), *PAIRING_ANSWERS[:3], *pages, *REMAINING_ANSWERS, ("Start the bot", "n")
    )

    settings = load_settings()
    assert result.status == 0 and settings.dry_run and stat.S_IMODE(SETTINGS_PATH.stat().st_mode) == 0o600
    assert (settings.jira.url, settings.jira.is_cloud) == (site.url + site.jira_path, site.cloud)
    assert (settings.confluence.url, settings.model) == (site.url + site.confluence_path, "")
    assert settings.jira.criteria_field == "Acceptance Criteria"
    (pairing,) = settings.pairings
    assert (pairing.project, pairing.spaces, pairing.may_quote) == ("LIB", ["DOCS"], True)
    assert (pairing.vision_pages, pairing.plan_pages) == ([vision], [plan])
    generated_secrets = {settings.console_password, settings.jira.webhook_secret, settings.confluence.webhook_secret}
    assert len(generated_secrets) == 3 and all(len(secret.get_secret_value()) >= 32 for secret in generated_secrets)

    assert (
        "7 ticket(s) and 3 page(s)" in result.normalized_output
        and ">>> LIB-6" in result.normalized_output
        and "More than one feature" in result.normalized_output
    )
    assert ">>> LIB-7" not in result.normalized_output and ">>> LIB-2" not in result.normalized_output
    assert "dry_run = false" in result.normalized_output and site.get_token("storytrace") not in result.out
    assert {call.method for call in site.requests} == {"GET"}


def test_invalid_answers_are_asked_again_with_the_cause(cloud_site, init):
    site = cloud_site
    site.add_space("HR")
    unpaired_page, restricted_page = (
        site.add_page("HR", "Pay", to_storage("Text.")),
        site.add_page("DOCS", "Plan", to_storage("Text.")),
    )
    site.restrict_page(restricted_page, ["storytrace"])
    site.edit_issue("LIB-1", points=3)
    site.projects["LIB"].denied_permissions.add("EDIT_ISSUES")
    result = init(
        ("any Jira page", "our jira"),
        *[("any Jira page", "http://jira.example.com"), ("unencrypted", "")],
        *build_jira_answers(site, "expired"),
        *build_sign_in_answers(site),
        *[("Projects", "NOPE"), ("Projects", "lib"), ("Spaces", "DOCS")],
        *[("May everyone", ""), ("May everyone", "maybe"), ("May everyone", "no")],
        *[
            ("Test plan", answer)
            for answer in ("Lending rule", site.get_page_url(unpaired_page), "Plan", PUBLIC_URL, "")
        ],
        *[("criteria", answer) for answer in ("Nothing like it", "Story Points", "none")],
        NO_TOOL,
        NO_MODEL,
        *[("reach the bot", "http://bot.example.com"), NO_PUBLIC_URL],
    )
    for cause in (
        "not a web address",
        "starts with https",
        "may have expired",
        "sees no project 'NOPE'",
        "labels, apply and undo fail",
        "answer yes or no",
        "Did you mean 'Lending rules'",
        "That page is in HR",
        "has a view restriction, so",
        "names no page",
        "sees no field",
        "does not hold text",
        "only https",
    ):
        assert cause in result.normalized_output
    assert load_settings().pairings[0].may_quote is False


def test_scoped_token_uses_the_gateway(cloud_site, init):
    gateway = [("scopes", "y"), ("Cloud id", "12"), ("Cloud id", cloud_site.get_gateway_url("jira"))]
    init(*build_jira_answers(cloud_site)[:-1], *gateway, ("in Confluence", ""), *PAIRING_ANSWERS, *REMAINING_ANSWERS)
    settings = load_settings()
    assert (settings.jira.url, settings.jira.api_url) == (cloud_site.url, cloud_site.get_gateway_url("jira"))
    assert settings.confluence.api_url == cloud_site.get_gateway_url("confluence")


def test_page_is_resolved_from_a_url_containing_its_title(datacenter_site, init):
    site = datacenter_site
    page = [("Test plan", f"{site.url}/confluence/display/DOCS/Lending+rules?src=tree"), ("Another", "")]
    init(*build_sign_in_answers(site), *PAIRING_ANSWERS[:4], *page, *REMAINING_ANSWERS)
    assert load_settings().pairings[0].plan_pages == [site.page]


def test_jira_only_setup_can_start_the_bot(cloud_site, init, monkeypatch):
    started = []
    monkeypatch.setattr("bot.cli.commands.serve.serve", lambda: started.append(load_settings()))
    init(
        *build_jira_answers(cloud_site),
        ("in Confluence", "n"),
        ("Projects", ""),
        *REMAINING_ANSWERS,
        ("Start the bot", ""),
    )
    assert started[0].confluence is None and started[0].dry_run


def test_webhooks_are_registered_without_storing_the_admin_token(site, init):
    admin_token = site.get_token("admin")
    user_answers = [("e-mail", "admin@example.com")] if site.cloud else []
    register = [
        ("Register the Jira", "y"),
        *user_answers,
        ("hidden", "wrong"),
        ("Try again", "y"),
        *user_answers,
        ("hidden", admin_token),
    ]
    register += [] if site.cloud else [("Register the Confluence", "y"), ("hidden", admin_token)]
    result = init(
        *build_sign_in_answers(site),
        *PAIRING_ANSWERS,
        DEFAULT_CRITERIA,
        NO_TOOL,
        NO_MODEL,
        ("reach the bot", f"{PUBLIC_URL}/"),
        *register,
    )

    settings, (webhook,) = load_settings(), site.registered_webhooks["jira"]
    assert webhook["url"] == f"{PUBLIC_URL}/webhooks/jira" and settings.jira.webhook_secret.get_secret_value() in str(
        webhook
    )
    page_secret = settings.confluence.webhook_secret.get_secret_value()
    if site.cloud:
        assert (
            f"X-Storytrace-Secret: {page_secret}" in result.normalized_output
            and '{"page": {"id": "{{page.id}}"}}' in result.normalized_output
        )
    else:
        assert page_secret in str(site.registered_webhooks["confluence"])
    assert not [file for file in Path().rglob("*.*") if file.is_file() and admin_token.encode() in file.read_bytes()]


def test_manual_webhook_steps_are_printed_without_an_admin_token(datacenter_site, init):
    declined = [("reach the bot", PUBLIC_URL), ("Register the Jira", ""), ("Register the Confluence", "")]
    output = init(
        *build_sign_in_answers(datacenter_site), *PAIRING_ANSWERS, DEFAULT_CRITERIA, NO_TOOL, NO_MODEL, *declined
    ).normalized_output
    for product in ("jira", "confluence"):
        secret = getattr(load_settings(), product).webhook_secret.get_secret_value()
        assert f"URL: {PUBLIC_URL}/webhooks/{product} Secret: {secret}" in output


def test_model_requests_require_host_confirmation_and_contain_no_story(cloud_site, init, model_server):
    cloud_site.add_issue("LIB-6", "Search and export", POOR_STORY)

    def build_model_answers(key, *windows):
        server = [("Address of its API", model_server.url), ("to 127.0.0.1?", "yes")]
        return [*server, ("Name", "small"), ("hidden", key), *(("Context window", answer) for answer in windows)]

    refused = [("language model", "y"), ("Address of its API", model_server.url), ("to 127.0.0.1?", "no")]
    retry_answer = ("Try again", "y")
    model = [
        *refused,
        retry_answer,
        *build_model_answers("wrong", "large", "512", "128k"),
        retry_answer,
        *build_model_answers("right", ""),
    ]
    result = init(
        *build_sign_in_answers(cloud_site), *PAIRING_ANSWERS, DEFAULT_CRITERIA, NO_TOOL, *model, NO_PUBLIC_URL
    )
    model_settings = load_settings().language_model
    assert (model_settings.name, model_settings.base_url, model_settings.api_key.get_secret_value()) == (
        "small",
        model_server.url,
        "right",
    )
    assert model_settings.context_tokens == 128_000 and "from 1024 up" in result.normalized_output
    assert "answered 401" in result.normalized_output and ">>> LIB-6" in result.normalized_output
    assert len(model_server.requests) == 2 and "catalogue" not in str(model_server.requests)


def test_overriding_environment_variables_are_reported(cloud_site, init, monkeypatch):
    monkeypatch.setenv("STORYTRACE_DRY_RUN", "false")
    output = init(*build_sign_in_answers(cloud_site), *PAIRING_ANSWERS, *REMAINING_ANSWERS).normalized_output
    assert "Unset STORYTRACE_DRY_RUN" in output and "Start the bot now" not in output


@pytest.mark.parametrize("answered", [0, 3, 8, 13])
@pytest.mark.parametrize("ending", [EOFError, KeyboardInterrupt])
def test_interruption_writes_no_file_and_prints_one_error_line(cloud_site, init, answered, ending):
    result = init(
        *[*build_sign_in_answers(cloud_site), *PAIRING_ANSWERS, *REMAINING_ANSWERS][:answered], ("", ending())
    )
    assert result.status == 2 and result.err.count("\n") == 1 and "nothing was written" in result.err
    assert not list(Path().iterdir())


def test_failed_initial_sync_keeps_the_settings(cloud_site, init):
    def inject_server_errors():
        cloud_site.fail_next(500, 9)
        return ""

    result = init(
        *build_sign_in_answers(cloud_site),
        *PAIRING_ANSWERS,
        DEFAULT_CRITERIA,
        NO_TOOL,
        NO_MODEL,
        ("reach the bot", inject_server_errors),
    )
    assert result.status == 2 and "settings are saved" in result.err and load_settings().pairings


def test_second_run_asks_for_confirmation_and_keeps_other_settings(cloud_site, init):
    script = [*build_sign_in_answers(cloud_site), *PAIRING_ANSWERS, *REMAINING_ANSWERS]
    init(*script)
    custom_settings = 'approvers = ["kim"]\n[pairings.story]\nmax_points = 8\n'
    SETTINGS_PATH.write_text(f"port = 9000\n{SETTINGS_PATH.read_text().replace('dry_run = true', '')}{custom_settings}")
    before, text = load_settings(), SETTINGS_PATH.read_text()
    assert init(("Replace it", "")).status == 2 and SETTINGS_PATH.read_text() == text

    init(("Replace it", "y"), *script)
    assert load_settings() == before.model_copy(update={"dry_run": True})
    backup_path = Path("storytrace.toml.bak")
    assert backup_path.read_text() == text and stat.S_IMODE(backup_path.stat().st_mode) == 0o600


def test_existing_data_is_not_removed_or_mixed_without_confirmation(cloud_site, datacenter_site, init):
    init(*build_sign_in_answers(cloud_site), *PAIRING_ANSWERS, *REMAINING_ANSWERS)
    SETTINGS_PATH.unlink()
    cloud_site.add_issue("OPS-1", "Rota")
    other_project = [*build_sign_in_answers(cloud_site), ("Projects", "OPS"), ("Spaces", ""), *REMAINING_ANSWERS]
    declined_result = init(*other_project, ("Remove that data", ""))
    assert declined_result.status == 2 and "data of LIB, DOCS" in declined_result.normalized_output

    other_site = init(
        ("Replace", "y"),
        *build_sign_in_answers(datacenter_site),
        *PAIRING_ANSWERS,
        *REMAINING_ANSWERS,
        ("same Jira", ""),
    )
    assert other_site.status == 2 and "set home" in other_site.err
    assert (
        "1 ticket(s) and 0 page(s)"
        in init(("Replace", "y"), *other_project, ("Remove that data", "y")).normalized_output
    )


def test_unwritable_settings_path_is_rejected_before_any_question(init, monkeypatch):
    monkeypatch.setenv("STORYTRACE_SETTINGS", "missing/storytrace.toml")
    assert "cannot be written" in init().err


def test_test_management_tool_is_asked_for_checked_and_loaded(cloud_site, init):
    table = cloud_site.build_test_management_table("zephyr-cloud")
    cloud_site.add_test("zephyr-cloud", "LIB-T1", "Loan limit", [("Borrow books",)], covers=["LIB-1"])
    tool_answers = [
        *[("Test management tool", "xray-datacenter"), ("Test management tool", "Zephyr Scale Cloud")],
        *[("Address of its API", table["url"]), ("hidden", "expired"), ("Try again", "")],
        *[("Test management tool", ""), ("Address of its API", table["url"]), ("hidden", table["token"])],
    ]
    result = init(
        *build_sign_in_answers(cloud_site), *PAIRING_ANSWERS, DEFAULT_CRITERIA, *tool_answers, NO_MODEL, NO_PUBLIC_URL
    )
    assert "Please answer xray-cloud, zephyr-cloud or none" in result.normalized_output
    assert "Zephyr Scale Cloud serves LIB" in result.normalized_output and table["token"] not in result.out
    assert load_settings().test_management == cloud_site.get_test_management_settings("zephyr-cloud")
    assert any(call.path.endswith("LIB-T1/teststeps") for call in cloud_site.requests)
    assert {call.method for call in cloud_site.requests} == {"GET"}
