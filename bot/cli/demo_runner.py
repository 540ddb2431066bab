"""Run the demo session and print its progress and comments."""

import json
import os
import shlex
import sys
from pathlib import Path

from rich.console import Console
from rich.panel import Panel
from rich.text import Text
from sqlalchemy import func, select

from bot.cli.context import CliContext
from bot.demo.project import DemoProject
from bot.demo.session import DemoComment, DemoSession, open_demo_session
from bot.demo.site.base import Edition
from bot.lifecycle import create_stop_event
from bot.store.tables import TokenUsageRow
from config.test_management import ToolName
from connectors.markup.render import to_text
from connectors.markup.render.terminal import to_terminal

NO_MODEL_MESSAGE = (
    "No language model is set, so you see what the checks in code find alone. "
    "To add one, set STORYTRACE_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL."
)
NO_ALERT_MESSAGE = (
    "The bot posts no alert, since it found no ticket or test that depends on this text. "
    "It looks in the files that --tickets and --tests name."
)
TITLES_BY_COMMENT_KIND = {"refinement": "story review", "impact": "change alert", "test_update": "test update"}
POLL_INTERVAL_SECONDS = 1


def run_demo(
    cli_context: CliContext, project: DemoProject, edition: Edition, port: int, *, once: bool, tool: ToolName | None
) -> None:
    # With --json, stdout is reserved for the JSON object.
    console = Console(stderr=cli_context.as_json, highlight=False, markup=False)
    console.print(
        f"Using the model {cli_context.settings.model}." if cli_context.settings.model else NO_MODEL_MESSAGE,
        style="dim",
    )
    console.print("Starting a practice Jira and Confluence, and the bot beside them…", style="dim")
    with open_demo_session(project, cli_context.settings, cli_context.embedder, edition, port, tool) as session:
        comments: list[DemoComment] = []
        for edit in (session.edit_story, session.edit_page, *([session.apply_test_update] if tool else [])):
            console.print(f"\n{edit()}", style="bold")
            session.wait_until_idle()
            comments += (new_comments := session.collect_new_comments())
            if not cli_context.as_json:
                _print_comments(console, new_comments)
            if edit == session.edit_page and project.page_edit and not (new_comments or session.count_held_alerts()):
                console.print(NO_ALERT_MESSAGE)
        if not cli_context.as_json:
            _print_comments(console, session.read_written_tests())
        if held_alert_count := session.count_held_alerts():
            console.print(
                f"That is a lot: {held_alert_count} alerts wait for `storytrace approve` in a comment on the page."
            )
        if cli_context.as_json:
            call_count, token_count = session.services.database.fetch_rows(
                select(func.count(), func.sum(TokenUsageRow.tokens))
            )[0]
            usage = {"model_calls": call_count, "tokens": token_count or 0}
            serialized_comments = [
                {"ticket": comment.ticket, "kind": comment.kind, "text": to_text(comment.message)}
                for comment in comments
            ]
            print(json.dumps({"comments": serialized_comments, "usage": usage}), flush=True)
        if not once:
            _run_interactive_mode(console, session)


def _run_interactive_mode(console: Console, session: DemoSession) -> None:
    password = session.services.settings.console_password
    console.print(
        f"\nYour turn. Edit a story or a page at {session.site.url} and watch the comments appear.", style="bold"
    )
    console.print(
        f"The admin console is at {session.bot_url}/console; the password is {password and password.get_secret_value()}"
    )
    console.print("For the release report, run this in another terminal; `baseline NAME` works the same way:")
    console.print(f"  {_build_report_command(session.write_settings_file())}", soft_wrap=True)
    console.print("Ctrl-C ends the demo, and nothing is kept.", style="dim")
    stop_event = create_stop_event()
    while not stop_event.wait(POLL_INTERVAL_SECONDS):
        _print_comments(console, session.collect_new_comments())


def _build_report_command(settings_path: Path) -> str:
    """The command unsets the variables that would override `settings_path`, since they may name production data."""
    names = [name for name in os.environ if name.startswith("STORYTRACE_") or name in ("DATABASE_URL", "QDRANT_URL")]
    options = [argument for name in sorted(names) for argument in ("-u", name)]
    executable = Path(sys.executable).with_name("storytrace")
    return shlex.join(["env", *options, f"STORYTRACE_SETTINGS={settings_path}", str(executable), "report"])


def _print_comments(console: Console, comments: list[DemoComment]) -> None:
    for comment in comments:
        title = Text(f"{comment.ticket} · {TITLES_BY_COMMENT_KIND.get(comment.kind, comment.kind)}")
        console.print(
            Panel(to_terminal(comment.message), title=title, title_align="left", width=min(console.width, 110))
        )
