"""Write the setup answers to storytrace.toml."""

import os
import secrets
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel, SecretStr

from bot.setup.private_file import write_private_file
from config.errors import InputError
from config.models import LanguageModelSettings
from config.settings import Pairing, load_settings
from config.site import JiraSettings, SiteSettings
from config.test_management import TestManagementSettings

SettingsValues = dict[str, Any]

SECRET_BYTES = 24
HEADER = """\
# Written by `storytrace init`. It holds secrets: keep it private and out of version control.
# docs/settings.md lists every setting. Restart the bot after a change.

"""
_PROMPTED_SITE_FIELDS = {"url", "api_url", "user", "token", "edition", "criteria_field"}
_PROMPTED_PAIRING_FIELDS = {"project", "spaces", "may_quote", "vision_pages", "plan_pages"}
_PROMPTED_TOOL_FIELDS = {"tool", "url", "token", "client_id", "client_secret"}
_PROMPTED_MODEL_FIELDS = {"base_url", "api_key", "context_tokens"}


@dataclass(frozen=True, slots=True)
class SetupAnswers:
    jira: JiraSettings
    confluence: SiteSettings | None
    pairings: list[Pairing]
    model: LanguageModelSettings | None
    public_url: str
    test_tool: TestManagementSettings | None


def read_existing_values(path: Path) -> SettingsValues:
    """Return the values in `path`, or an empty dict if the file is missing or the settings are invalid."""
    if not path.exists():
        return {}
    try:
        load_settings()
    except InputError:
        return {}
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def build_settings_values(answers: SetupAnswers, existing_values: SettingsValues) -> SettingsValues:
    optional_names = ("confluence", "model", "llm", "test_management")
    values = {name: value for name, value in existing_values.items() if name not in optional_names}
    values |= {"dry_run": True, "public_url": answers.public_url}
    values.setdefault("console_password", secrets.token_urlsafe(SECRET_BYTES))
    if answers.model:
        values["model"] = answers.model.name
        values["llm"] = _merge_answer(answers.model, _PROMPTED_MODEL_FIELDS, existing_values.get("llm", {}))
    if answers.test_tool:
        existing_tool = existing_values.get("test_management", {})
        values["test_management"] = _merge_answer(answers.test_tool, _PROMPTED_TOOL_FIELDS, existing_tool)
    for name, site in (("jira", answers.jira), ("confluence", answers.confluence)):
        if site:
            values[name] = _merge_answer(site, _PROMPTED_SITE_FIELDS, existing_values.get(name, {}))
            values[name].setdefault("webhook_secret", secrets.token_hex(SECRET_BYTES))
    existing_pairings = {
        str(pairing["project"]).strip().upper(): pairing for pairing in existing_values.get("pairings", [])
    }
    values["pairings"] = [
        _merge_answer(pairing, _PROMPTED_PAIRING_FIELDS, existing_pairings.get(pairing.project, {}))
        for pairing in answers.pairings
    ]
    return values


def find_overriding_variables(values: SettingsValues) -> list[str]:
    names = {f"STORYTRACE_{name.upper()}" for name in (*values, "model")}
    return sorted(name for name, value in os.environ.items() if value and name.partition("__")[0] in names)


def write_settings(path: Path, values: SettingsValues) -> Path | None:
    """Write `values` to `path`, and return the backup path of the previous file, if there was one."""
    backup_path = path.with_name(f"{path.name}.bak") if path.exists() else None
    if backup_path:
        with write_private_file(backup_path) as temporary_path:
            temporary_path.write_bytes(path.read_bytes())
    # Write each pairing as a [[pairings]] table, never inline, so that users can append keys.
    pairings = (_format_pairing_table(pairing) for pairing in values["pairings"])
    other_values = {name: value for name, value in values.items() if name != "pairings"}
    with write_private_file(path.resolve()) as temporary_path:
        temporary_path.write_text("\n".join((HEADER + tomli_w.dumps(other_values), *pairings)), encoding="utf-8")
    return backup_path


def _format_pairing_table(pairing: SettingsValues) -> str:
    return tomli_w.dumps({"pairings": pairing}).replace("[pairings]", "[[pairings]]", 1)


def _merge_answer(answer: BaseModel, prompted_fields: set[str], existing_values: SettingsValues) -> SettingsValues:
    answered_values = answer.model_dump(include=prompted_fields, exclude_defaults=True)
    unmasked_values = {
        name: value.get_secret_value() if isinstance(value, SecretStr) else value
        for name, value in answered_values.items()
    }
    return unmasked_values | {name: value for name, value in existing_values.items() if name not in prompted_fields}
