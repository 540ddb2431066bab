"""Run all checks and print each result as soon as it is available."""

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from rich.console import Console
from rich.table import Table
from rich.text import Text

from agents.story.checks import require_known_checks
from bot.cli.context import CliContext
from bot.setup.checks import models
from bot.setup.checks.access import load_space_ids
from bot.setup.checks.result import CheckResult, build_failure
from bot.setup.checks.runtime import check_runtime
from bot.setup.checks.site import check_confluence, check_jira
from bot.setup.checks.tool import check_test_tool
from config.errors import InputError
from config.settings import Settings, get_settings_path
from connectors.models.language_model import Usage

STATUS_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}
NAME_COLUMN_WIDTH = 19


def run_doctor(as_json: bool) -> bool:
    """Run all checks, print the report, and return True if none failed."""
    try:
        cli_context = CliContext(as_json)
        usage = cli_context.model.usage if cli_context.model else Usage()
    except (InputError, OSError) as error:
        fix = "Correct it with the help of docs/settings.md, or run `storytrace init`."
        return _print_report([CheckResult("settings", "failed", str(error), fix)], as_json, Usage())
    return _print_report(_run_checks(cli_context), as_json, usage)


def _run_checks(cli_context: CliContext) -> Iterator[CheckResult]:
    settings = cli_context.settings
    try:
        settings.require_site()
        require_known_checks(settings)
    except InputError as error:
        yield build_failure("settings", error)
    else:
        yield _check_settings_file()
        yield from check_jira(settings)
        yield from check_confluence(settings, load_space_ids(settings))
        yield from check_test_tool(settings)
        yield from check_runtime(settings)
        yield _check_dry_run(settings)
    # The model checks need no site, so any machine can download the models for an offline installation.
    yield (model_result := models.check_language_model(cli_context.model))
    if cli_context.model and model_result.status == "ok":
        yield models.check_model_judgement(cli_context.model)
    if sys.stderr.isatty():
        print("Trying the embedding model. The first time, this downloads it.", file=sys.stderr)
    yield models.check_embedding_model(settings.embeddings)


def _check_settings_file() -> CheckResult:
    path = get_settings_path()
    if not path.exists():
        return CheckResult("settings", "ok", "Read from the environment.")
    if os.name == "posix" and path.stat().st_mode & stat.S_IROTH:
        return CheckResult(
            "settings", "warning", f"Every user of this machine can read {path}.", f"Run: chmod 600 {path}"
        )
    return CheckResult("settings", "ok", f"Read from {path}.")


def _check_dry_run(settings: Settings) -> CheckResult:
    if settings.dry_run:
        fix = "When you like what the console shows, set dry_run = false and restart the bot."
        return CheckResult("dry run", "warning", "On: nothing is written to Jira or Confluence.", fix)
    return CheckResult("dry run", "ok", "Off: the bot comments.")


def _print_report(result_stream: Iterable[CheckResult], as_json: bool, usage: Usage) -> bool:
    console, results = Console(), []
    for result in result_stream:
        results.append(result)
        if not as_json:
            console.print(_render_result(result))
    failure_count, warning_count = (
        sum(result.status == status for result in results) for status in ("failed", "warning")
    )
    if as_json:
        checks = [asdict(result) for result in results]
        print(json.dumps({"ok": not failure_count, "checks": checks, "usage": usage.to_json()}))
    else:
        print(
            f"\nFailed: {failure_count}. Warnings: {warning_count}. "
            f"In order: {len(results) - failure_count - warning_count}."
        )
    return not failure_count


def _render_result(result: CheckResult) -> Table:
    row = Table.grid(padding=(0, 1))
    row.add_column(width=len("warning"))
    row.add_column(width=NAME_COLUMN_WIDTH, overflow="fold")
    row.add_column(overflow="fold")
    detail = Text("".join(filter(str.isprintable, result.detail)))
    if result.fix:
        detail.append(f"\nFix: {result.fix}", "bold")
    row.add_row(Text(result.status, STATUS_STYLES[result.status]), Text(result.name), detail)
    return row
