"""Runs the bot against the fake server and performs the demo's story edit and page edit."""

import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path

import tomli_w
from pydantic import SecretStr
from sqlalchemy import select

from agents.text.credentials import mask_credentials
from bot.comments.threads import parse_marker
from bot.core.services import Services
from bot.demo.comment_parsing import parse_comment
from bot.demo.macro import get_macro_settings, install_macro
from bot.demo.project import DemoProject
from bot.demo.site import BOT_USER, DEFAULT_USER, FakeAtlassianServer
from bot.demo.site.base import Edition
from bot.demo.site.loading import LoadedContent, load_content
from bot.demo.tool_loading import load_content_with_tool
from bot.lifecycle import run_bot
from bot.store.tables import AlertRow, AppliedProposalRow, CommentRow, IssueRow, JobRow
from config.errors import InputError
from config.settings import Pairing, Settings
from config.test_management import ToolName
from connectors.message import Message, Table, make_line
from connectors.models.embeddings import Embedder

SPACE_KEY = "SPEC"
DEBOUNCE_SECONDS = 0.5
POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class DemoComment:
    ticket: str
    kind: str
    message: Message


class DemoSession:
    def __init__(
        self, site: FakeAtlassianServer, services: Services, bot_url: str, project: DemoProject, loaded: LoadedContent
    ) -> None:
        self.site, self.services, self.bot_url = site, services, bot_url
        self._project, self._loaded = project, loaded
        self._seen_comments: set[tuple[str, str]] = set()

    def edit_story(self) -> str:
        """Edit the story or request its review, and return a description of the action."""
        key = self._loaded.tickets.get(self._project.story)
        if key is None:
            return "There is no story to review."
        if not self._project.description:
            self.site.add_comment(key, "storytrace review")
            return f"{DEFAULT_USER.title()} asks for a review of {key}."
        self.site.edit_issue(key, description=self._project.description)
        return f"{DEFAULT_USER.title()} rewrites the story {key}."

    def edit_page(self) -> str:
        edit = self._project.page_edit
        if edit is None:
            return "There is no page with a value to change."
        page_id = self._loaded.pages[edit.title]
        before, after = (escape(text, quote=False) for text in (edit.before, edit.after))
        self.site.edit_page(page_id, self.site.pages[page_id].storage.replace(before, after, 1))
        return f"{DEFAULT_USER.title()} edits the page “{mask_credentials(edit.title)}”. It now says: {edit.after}"

    def apply_test_update(self) -> str:
        """Reply `apply` to the first alert that proposes to write a test."""
        query = select(IssueRow.key, CommentRow.proposal).where(CommentRow.target == "issue:" + IssueRow.id)
        for key, proposal in self.services.database.fetch_rows(query.order_by(IssueRow.key)):
            if proposal and proposal.tests:
                command = " ".join(("storytrace apply", proposal.id, *proposal.assumption_ids))
                self.site.add_comment(key, command)
                return f"{DEFAULT_USER.title()} replies “{command}” on {key}."
        return "No test update can be applied."

    def read_written_tests(self) -> list[DemoComment]:
        """Return the steps that the tool now has for each test that `apply` has updated."""
        tool = self.services.test_tool
        applied = self.services.database.fetch_all(select(AppliedProposalRow.tests))
        ids = [write.target.id for writes in applied for write in writes if write.target and write.state == "written"]
        results = []
        for test in tool.read_tests(ids) if tool else ():
            rows = (map(make_line, (step.action, step.data, step.expected)) for step in test.to_test_case().steps)
            table = Table(("Step", "Data", "Expected result"), tuple(map(tuple, rows)))
            results.append(DemoComment(test.key, "steps in the tool", (table,)))
        return results

    def wait_until_idle(self) -> None:
        """Block until no ticket, page, sync or tests job is pending and no job awaits a retry."""
        pending_jobs = select(JobRow.id).where(
            JobRow.state.in_(("waiting", "queued")), JobRow.kind.in_(("ticket", "page", "sync", "tests"))
        )
        failed_jobs = select(JobRow.outcome).where(JobRow.state.in_(("later", "failed")), JobRow.attempts > 2)
        retrying_jobs = select(JobRow.id).where(JobRow.state == "later", JobRow.attempts > 0)
        while True:
            self.site.wait_for_webhooks()
            if reason := self.services.database.fetch_first(failed_jobs):
                raise InputError(f"A job of the demo failed: {reason}")
            if not (
                self.services.database.fetch_first(pending_jobs) or self.services.database.fetch_first(retrying_jobs)
            ):
                return
            time.sleep(POLL_INTERVAL_SECONDS)

    def write_settings_file(self) -> Path:
        """Write the settings with which a command in another process reads the demo's data, and return their path."""
        settings = self.services.settings
        values: dict[str, object] = {"home": str(settings.home), "model": settings.model}
        for name, site in (("jira", settings.jira), ("confluence", settings.confluence)):
            if site:
                token = self.site.get_token(BOT_USER)
                values[name] = {"url": site.url, "user": site.user, "token": token, "edition": site.edition}
        if settings.test_management:
            values["test_management"] = self.site.build_test_management_table(settings.test_management.tool)
        values["pairings"] = [pairing.model_dump(exclude_none=True) for pairing in settings.pairings]
        path = settings.home / "storytrace.toml"
        path.write_text(tomli_w.dumps(values), encoding="utf-8")
        return path

    def count_held_alerts(self) -> int:
        return self.services.database.count(select(AlertRow.id).where(AlertRow.state == "held"))

    def collect_new_comments(self) -> list[DemoComment]:
        """Return the bot's comments on the fake server that were added or edited since the last call."""
        comments = []
        for key, issue in list(self.site.issues.items()):
            for comment in self.site.list_comments(key, by=BOT_USER):
                if (comment.id, comment.text) not in self._seen_comments:
                    self._seen_comments.add((comment.id, comment.text))
                    alert_kind = "test_update" if issue.type == "Test" else "impact"
                    kind = (parse_marker(comment.document) or "").partition(" ")[0]
                    kind = {"review": "refinement", "alert": alert_kind}.get(kind, kind)
                    comments.append(DemoComment(key, kind, parse_comment(comment.body)))
        return comments


@contextmanager
def open_demo_session(
    project: DemoProject,
    user_settings: Settings,
    embedder: Embedder,
    edition: Edition,
    port: int,
    tool: ToolName | None,
) -> Iterator[DemoSession]:
    """Start a demo session. Only the model settings of `user_settings` are used, never its sites or data."""
    with ExitStack() as stack:
        site = stack.enter_context(FakeAtlassianServer(edition, port))
        if tool:
            loaded = load_content_with_tool(site, project, SPACE_KEY, tool)
        else:
            loaded = load_content(site, project.key, SPACE_KEY, project.tickets, project.tests, project.documents)
        pairings = [
            Pairing(
                project=key,
                spaces=[SPACE_KEY],
                may_quote=True,
                approvers=[site.get_account_id(DEFAULT_USER)],
                vision_pages=[id for title, id in loaded.pages.items() if "vision" in title.casefold()],
                plan_pages=[id for title, id in loaded.pages.items() if "test plan" in title.casefold()],
            )
            for key in loaded.projects
        ]
        # `model_construct` skips environment variables, which may point to a production database.
        settings = Settings.model_construct(
            home=Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="storytrace-demo-"))),
            port=0,
            quiet_seconds=DEBOUNCE_SECONDS,
            retry_seconds=DEBOUNCE_SECONDS,
            console_password=SecretStr(secrets.token_urlsafe(9)),
            model=user_settings.model,
            llm=user_settings.llm,
            embeddings=user_settings.embeddings,
            jira=site.get_jira_settings(),
            confluence=site.get_confluence_settings(),
            test_management=site.get_test_management_settings(tool) if tool else None,
            macro=get_macro_settings(site),
            pairings=pairings,
        )
        services = Services(settings, embedder=embedder)
        bot_url = stack.enter_context(run_bot(services))
        stack.callback(site.send_webhooks_to, None)
        install_macro(site, bot_url)
        site.send_webhooks_to(bot_url)
        session = DemoSession(site, services, bot_url, project, loaded)
        session.wait_until_idle()
        yield session
