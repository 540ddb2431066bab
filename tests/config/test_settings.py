from pathlib import Path

import pytest

from config.errors import InputError
from config.settings import load_settings

SETTINGS_TOML = """
quiet_seconds = 5
[jira]
url = "https://example.atlassian.net"
user = "bot@example.com"
token = "from-the-file"
[[pairings]]
project = "lib"
may_quote = true
vision_pages = [42]
"""


def test_environment_variables_override_the_file(monkeypatch):
    Path("storytrace.toml").write_text(SETTINGS_TOML, encoding="utf-8-sig")
    for name, value in {"STORYTRACE_JIRA__TOKEN": "12345", "PORT": "9000", "STORYTRACE_MODEL": "small"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    settings = load_settings()
    assert (settings.jira.token.get_secret_value(), settings.jira.user) == ("12345", "bot@example.com")
    assert (settings.port, settings.quiet_seconds, settings.get_pairing("LIB").vision_pages) == (9000, 5, ["42"])
    assert (settings.language_model.name, settings.language_model.base_url) == ("small", "http://127.0.0.1:1/v1")


def test_settings_load_from_environment_variables_alone(monkeypatch):
    monkeypatch.setenv("STORYTRACE_JIRA__URL", "https://jira.example.com")
    monkeypatch.setenv("STORYTRACE_JIRA__TOKEN", "secret")
    monkeypatch.setenv("STORYTRACE_PAIRINGS", '[{"project": "LIB", "may_quote": false}]')
    assert not load_settings().require_site().is_cloud


@pytest.mark.parametrize(("wrong", "meant"), [("DRYRUN", "DRY_RUN"), ("JIRA_TOKEN", "JIRA__TOKEN")])
def test_misspelled_variable_is_rejected_and_unrelated_variable_ignored(monkeypatch, wrong, meant):
    monkeypatch.setenv("STORYTRACE_SERVICE_HOST", "10.0.0.1")
    assert not load_settings().dry_run
    monkeypatch.setenv(f"STORYTRACE_{wrong}", "true")
    with pytest.raises(InputError, match=f"Did you mean STORYTRACE_{meant}"):
        load_settings()


def test_api_key_alone_does_not_enable_a_model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    assert load_settings().language_model is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SETTINGS_TOML.replace("may_quote = true", ""), "may_quote"),
        (SETTINGS_TOML.replace("quiet_seconds", "quiet_secs"), "quiet_secs"),
        (SETTINGS_TOML.replace("token =", "tokn ="), "jira.tokn"),
        (SETTINGS_TOML + '[[pairings]]\nproject = "LIB"\nmay_quote = true', "paired twice"),
        ("quiet_seconds = ", "cannot be read"),
        ('llm = "small"', "llm: Input should be a valid dictionary"),
        (SETTINGS_TOML + "dry_run = true", "dry_run: belongs above the first"),
        ('console_password = "short"', "console_password: needs at least 12 characters"),
    ],
)
def test_invalid_setting_is_reported_without_secrets(monkeypatch, text, cause):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    Path("storytrace.toml").write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        load_settings()
    assert "from-the-" not in str(error.value)


@pytest.mark.parametrize("command", ["serve", "worker", "sync"])
def test_commands_that_require_a_site_suggest_init(storytrace, command):
    result = storytrace(command)
    assert result.status == 2 and "storytrace init" in result.err and len(result.err.splitlines()) == 1
