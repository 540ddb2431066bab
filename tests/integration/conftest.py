"""Each service is real if its `TEST_*` variables are set, and a fake loopback server otherwise."""

import os
from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests.integration import variables
from tests.integration.polling_bot import PollingBot
from tests.integration.tool_apis import TOOL_APIS
from tests.integration.variables import CONFLUENCE, JIRA, TOOL, select_variables
from tests.integration.vendor_apis import ConfluenceSpace, JiraProject, Workspace
from tests.site import start_validated_site

REAL = "real"


def pytest_generate_tests(metafunc):
    """Parametrize `target` with REAL, or else with each fake test tool or edition."""
    if "tool_api" in metafunc.fixturenames:
        prefixes, fakes = (TOOL,), list(TOOL_APIS)
    else:
        prefixes, fakes = (
            (JIRA, CONFLUENCE),
            ["cloud"] if "model_settings" in metafunc.fixturenames else ["cloud", "datacenter"],
        )
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", [REAL] if select_variables(os.environ, *prefixes) else fakes)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """Report failures without arguments and locals, which can hold tokens, and mask any token in a message."""
    report = yield
    if report.failed and call.excinfo:
        call.excinfo.traceback = call.excinfo.traceback.filter(lambda entry: "site-packages" not in str(entry.path))
        style = "short" if getattr(call.excinfo.value, "pytrace", True) else "value"
        report.longrepr = variables.mask_secrets(str(call.excinfo.getrepr(style=style, chain=False)), os.environ)
    return report


@pytest.fixture
def workspace(site_variables):
    """It depends on `site_variables`, so that its content is deleted before the fake site stops."""
    with ExitStack() as cleanup:
        yield Workspace(cleanup)


@pytest.fixture
def site_variables(target):
    real = select_variables(os.environ, JIRA, CONFLUENCE, TOOL) if target == REAL else {}
    with start_validated_site("datacenter" if target.endswith("datacenter") else "cloud") as site:
        site.add_project(variables.FAKE_PROJECT)
        site.add_space(variables.FAKE_SPACE)
        site.normalizes_markup, site.xray_creation_lag = True, timedelta()
        fake = variables.build_site_variables(site, target if target in TOOL_APIS else None)
        # A real test tool needs the real Jira.
        real_prefixes = {prefix for prefix in (JIRA, CONFLUENCE) if select_variables(real, prefix)}
        real_prefixes |= {JIRA, TOOL} if select_variables(real, TOOL) else set()
        yield select_variables(fake, *{JIRA, CONFLUENCE, TOOL} - real_prefixes) | real


@pytest.fixture
def project(site_variables, workspace):
    return JiraProject(variables.read_jira(site_variables), workspace)


@pytest.fixture
def space(site_variables, workspace):
    return ConfluenceSpace(variables.read_confluence(site_variables), workspace)


@pytest.fixture
def tool_api(site_variables, project):
    settings = variables.read_tool(site_variables)
    return TOOL_APIS[settings.tool](settings, project)


@pytest.fixture
def start_bot(project, space, embedder):
    return lambda **settings: PollingBot(project, space, embedder, **settings)
