"""The `storytrace init` wizard: questions, settings file, webhooks, initial sync and preview."""

from contextlib import closing
from pathlib import Path

from agents.text.credentials import mask_credentials
from bot.setup.model_settings import ask_for_model
from bot.setup.pairings import ask_for_criteria_field, ask_for_pairings
from bot.setup.private_file import require_writable
from bot.setup.settings_file import (
    SetupAnswers,
    build_settings_values,
    find_overriding_variables,
    read_existing_values,
    write_settings,
)
from bot.setup.site_settings import ask_for_confluence, ask_for_jira
from bot.setup.terminal import ask_yes_no, print_error, print_heading, print_wrapped
from bot.setup.tool_settings import ask_for_test_tool
from bot.setup.webhooks import ask_for_public_url, set_up_webhooks
from config.errors import InputError
from config.models import DEFAULT_CONTEXT_TOKENS
from config.settings import Settings, get_settings_path, load_settings
from connectors.atlassian.confluence import connect_confluence
from connectors.atlassian.errors import SiteError
from connectors.atlassian.jira import connect_jira

NEXT_STEPS = """\
The bot is in a dry run: it reads, and its console shows what it would post.
  Start it:         storytrace serve
  Watch it:         http://localhost:{port}/console
  Password:         console_password in {path}
  Check it:         storytrace doctor
  Let it comment:   set dry_run = false in {path}, and restart it
Existing stories are left alone until someone edits them or comments `storytrace review`."""


def run_wizard() -> bool:
    """Run the wizard, and return whether to start the bot now."""
    path = get_settings_path()
    try:
        _ask_and_write_settings(path)
    except (EOFError, KeyboardInterrupt):
        print()
        raise InputError("Set-up was stopped and nothing was written. Run `storytrace init` to start again.") from None
    except SiteError as error:
        raise InputError(f"{error} Nothing was written.") from error
    saved_message = f"The settings are saved in {path}; `storytrace doctor` checks them."
    try:
        settings = load_settings()
        set_up_webhooks(settings)
        is_running = _sync_and_preview(settings)
    except (EOFError, KeyboardInterrupt):
        print()
        raise InputError(f"Set-up was stopped. {saved_message}") from None
    except (InputError, SiteError) as error:
        raise InputError(f"{error} {saved_message}") from error
    print_heading("Next")
    print_wrapped(NEXT_STEPS.format(path=path, port=settings.port))
    if is_running:
        print_error("The bot is running with its earlier settings. Restart it to use these.")
    try:
        return settings.dry_run and not is_running and ask_yes_no("\nStart the bot now?", default=True)
    except (EOFError, KeyboardInterrupt):
        print()
        return False


def _ask_and_write_settings(path: Path) -> None:
    require_writable(path)
    print_wrapped("This sets up Storytrace in a dry run, so nothing is posted. Ctrl-C stops at any question.")
    if path.exists():
        print_wrapped(f"\n{path} exists. Your answers replace it, and a copy is kept.")
        if not ask_yes_no("Replace it?", default=False):
            raise InputError(f"{path} was left as it is. Edit it, or name another file in STORYTRACE_SETTINGS.")
    existing_values = read_existing_values(path)
    jira = ask_for_jira()
    confluence = ask_for_confluence(jira)
    paired_projects = [str(pairing["project"]) for pairing in existing_values.get("pairings", [])]
    pairings = ask_for_pairings(
        connect_jira(jira), connect_confluence(confluence) if confluence else None, paired_projects
    )
    jira.criteria_field = ask_for_criteria_field(jira, [pairing.project for pairing in pairings])
    tool_values = existing_values.get("test_management", {})
    test_tool = ask_for_test_tool(jira, pairings, tool_values.get("tool", ""), tool_values.get("url", ""))
    model = ask_for_model(existing_values.get("llm", {}).get("context_tokens", DEFAULT_CONTEXT_TOKENS))
    public_url = ask_for_public_url(jira.is_cloud, existing_values.get("public_url", ""))
    values = build_settings_values(
        SetupAnswers(jira, confluence, pairings, model, public_url, test_tool), existing_values
    )
    backup_path = write_settings(path, values)
    print_wrapped(
        f"\nWrote {path}, which only you can read." + (f" The earlier file is {backup_path}." if backup_path else "")
    )
    if overriding := find_overriding_variables(values):
        print_error(f"Variables win over the file. Unset {', '.join(overriding)} for your answers to count.")


def _sync_and_preview(settings: Settings) -> bool:
    """Sync and print the preview. Return True instead if a running bot locks the index; it syncs on restart."""
    print_heading("First load")

    # Deferred: these imports take a second and would delay the first question.
    from bot.cli.context import CliContext
    from bot.cli.sync_runner import sync_with_progress
    from bot.core.services import Services
    from bot.setup.existing_data import confirm_existing_data, describe_stored_data
    from bot.setup.preview import build_preview
    from bot.store.heartbeats import get_live_workers

    cli_context = CliContext()
    with closing(Services(settings)) as services:
        confirm_existing_data(services.database, settings)
        if get_live_workers(services.database, settings):
            print_wrapped("Skipped: the bot is running.")
            return True
        print_wrapped("Reading the projects and spaces. The first time, a small search model is downloaded too.")
        sync_with_progress(cli_context)
        print_wrapped(f"The bot knows {describe_stored_data(services.database)}. Nothing was posted.")
        for pairing in settings.pairings:
            print_heading(f"Preview of {pairing.project}")
            review_preview = build_preview(services, pairing)
            if not review_preview.reviewed_count:
                print_wrapped(
                    "It has no open story. If your stories have another issue type, name it in story.issue_types."
                )
                continue
            print_wrapped(
                f"{review_preview.flagged_count} of the {review_preview.reviewed_count} "
                f"newest open stories would get a comment when next edited."
            )
            if review_preview.comments:
                print_wrapped("These are the weakest. No model was asked, and nothing was posted.")
            for ticket, comment in review_preview.comments:
                print_wrapped(f"\n>>> {ticket.key}: {mask_credentials(ticket.title)}")
                cli_context.print_message(comment)
    return False
