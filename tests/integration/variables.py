"""Reads the `TEST_*` variables that name real services. The fake servers are described by the same variables."""

from dataclasses import dataclass

import pytest

from bot.demo.site import BOT_USER
from bot.setup.urls import is_cloud_host
from config.models import LanguageModelSettings
from config.site import JiraSettings, SiteSettings
from config.test_management import REQUIRED_SECRETS, TestManagementSettings

JIRA, CONFLUENCE, TOOL, MODEL = "TEST_JIRA", "TEST_CONFLUENCE", "TEST_TOOL", "TEST_MODEL"
SECRET_SUFFIXES = ("_TOKEN", "_CLIENT_ID", "_CLIENT_SECRET", "_KEY")
FAKE_PROJECT, FAKE_SPACE = "LIB", "DOCS"


@dataclass(frozen=True)
class Target:
    settings: SiteSettings
    key: str  # of the project or the space


def select_variables(variables, *prefixes):
    """Return the non-empty `variables` that belong to one of `prefixes`."""
    return {
        name: value.strip()
        for name, value in variables.items()
        if value.strip() and f"{name}_".startswith(tuple(f"{prefix}_" for prefix in prefixes))
    }


def read_jira(variables):
    values = _read_site_group(variables, JIRA, "project")
    project = values.pop("project").upper()
    return Target(JiraSettings(**values), project)


def read_confluence(variables):
    values = _read_site_group(variables, CONFLUENCE, "space")
    space = values.pop("space")
    return Target(SiteSettings(**values), space)


def read_tool(variables):
    name = variables.get(TOOL)
    if name not in REQUIRED_SECRETS:
        pytest.fail(f"Set {TOOL} to one of {', '.join(REQUIRED_SECRETS)}.", pytrace=False)
    values = _read_group(variables, TOOL, ("", *REQUIRED_SECRETS[name]), ("url", "link_type"))
    return TestManagementSettings(tool=values.pop(""), **values)


def read_model(variables):
    values = _read_group(variables, MODEL, ("url",), ("", "key"))
    return LanguageModelSettings(name=values.get("", "any"), base_url=values["url"], api_key=values.get("key"))


def build_site_variables(site, tool=None):
    """Return the variables that name the running fake `site` and, if `tool` is given, that test tool of it."""
    variables = {f"{JIRA}_PROJECT": FAKE_PROJECT, f"{CONFLUENCE}_SPACE": FAKE_SPACE}
    for prefix, settings in ((JIRA, site.get_jira_settings()), (CONFLUENCE, site.get_confluence_settings())):
        values = {"url": settings.url, "user": settings.user, "token": site.get_token(BOT_USER)}
        variables |= {_get_name(prefix, suffix): value for suffix, value in values.items()}
    if tool:
        table = site.build_test_management_table(tool)
        variables[TOOL] = tool
        variables |= {_get_name(TOOL, name): table[name] for name in ("url", *REQUIRED_SECRETS[tool]) if name in table}
    return variables


def mask_secrets(text, variables):
    for name, value in select_variables(variables, JIRA, CONFLUENCE, TOOL, MODEL).items():
        text = text.replace(value, f"<{name}>") if name.endswith(SECRET_SUFFIXES) else text
    return text


def _get_name(prefix, suffix):
    return f"{prefix}_{suffix.upper()}" if suffix else prefix


def _read_site_group(variables, prefix, container_suffix):
    is_cloud = f"{prefix}_URL" in variables and is_cloud_host(variables[f"{prefix}_URL"])
    return _read_group(variables, prefix, ("url", "token", container_suffix, *["user"] * is_cloud), ("user", "api_url"))


def _read_group(variables, prefix, required, optional):
    """Return the values of the variables of `prefix` by lower-case suffix. The suffix of `prefix` itself is ""."""
    given = select_variables(variables, prefix)
    names = {suffix: _get_name(prefix, suffix) for suffix in (*required, *optional)}
    problems = [f"{names[suffix]} is not set" for suffix in required if names[suffix] not in given]
    problems += [f"{name} is not a known variable" for name in given if name not in names.values()]
    if problems:
        pytest.fail(f"{'; '.join(problems)}. See docs/integration-tests.md.", pytrace=False)
    return {suffix: given[name] for suffix, name in names.items() if name in given}
