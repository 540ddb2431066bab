"""Check credentials, permissions and configured pages against Jira and Confluence."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from bot.messages.story_drafts import CREATED_MARK
from bot.setup.checks.attachments import check_download
from bot.setup.checks.result import CheckResult, build_failure
from config.settings import Pairing, Settings
from connectors.atlassian.confluence import Confluence, connect_confluence
from connectors.atlassian.confluence_base import build_unknown_space_error
from connectors.atlassian.errors import SiteError, SiteRefusedError
from connectors.atlassian.jira import Jira, connect_jira, get_type_names
from connectors.atlassian.records import Account, Container, Issue

# A representative sample of tickets that fits in one request.
SAMPLE_SIZE = 100
MAX_SAMPLE_AGE = timedelta(days=90)
MAX_SAMPLED_PAGES = 5

_MISSING_PERMISSION_EFFECTS = {
    "Add Comments": "no comment can be posted",
    "Edit Own Comments": "comments cannot be updated or taken back",
    "Delete Own Comments": "a doubled comment cannot be removed",
    "Edit Issues": "labels, apply and undo fail",
    "Create Attachments": "workbooks cannot be attached",
    "Delete Own Attachments": "workbooks cannot be replaced or taken back",
}


def check_jira(settings: Settings) -> Iterator[CheckResult]:
    site = settings.require_site()
    jira = connect_jira(site)
    try:
        account = jira.get_current_user()
    except SiteError as error:
        yield build_failure("jira", error)
        return
    yield CheckResult("jira", "ok", f"Signed in to {site.url} as {account.display_name}.")
    # Omit the criteria field, so that an invalid one is reported once instead of once per project.
    jira_without_criteria = connect_jira(site.model_copy(update={"criteria_field": ""}), get_type_names(settings))
    sample: list[Issue] = []
    readable_projects = []
    for pairing in settings.pairings:
        try:
            project = jira.find_project(pairing.project)
            current_key = project.key if project else pairing.project
            permission_result = _add_current_key(
                check_permissions(jira, current_key), "project", pairing.project, current_key
            )
            if "Browse Projects" in permission_result.fix:
                yield permission_result
                continue
            sample += _sample_issues(jira_without_criteria, current_key)
            readable_projects.append(current_key)
            yield permission_result
            story_types = (pairing.story or settings.story).issue_types
            name = f"story types {pairing.project}"
            yield _run_check(name, _check_story_types, jira_without_criteria, pairing.project, story_types)
        except SiteError as error:
            yield build_failure(f"project {pairing.project}", error)
    yield _run_check("criteria field", _check_criteria_field, jira, site.criteria_field, readable_projects)
    attachments = (attachment for issue in sample for attachment in issue.attachments)
    yield check_download("jira attachments", attachments, jira.download_attachment, f"on {len(sample)} recent tickets")
    yield _check_dedicated_account(account, sample, settings.pairings)


def check_permissions(jira: Jira, project: str) -> CheckResult:
    name, missing = f"project {project}", jira.list_missing_permissions(project)
    if not missing:
        return CheckResult(name, "ok", "The bot may browse, comment, edit and attach.")
    if "Browse Projects" in missing:
        fix = "Check the key, and give the bot's account Browse Projects in the project's permission scheme."
        return CheckResult(name, "failed", f"The bot's account sees no project {project}.", fix)
    effects = "; ".join(_MISSING_PERMISSION_EFFECTS[permission] for permission in missing)
    fix = f"Give the bot's account {', '.join(missing)} in the project's permission scheme."
    return CheckResult(name, "failed", f"Permissions are missing in {project}: {effects}.", fix)


def check_confluence(settings: Settings, space_ids: Mapping[str, str] | None = None) -> Iterator[CheckResult]:
    """Check Confluence. `space_ids` maps configured keys to stored ids: Data Center does not resolve former keys."""
    if not settings.confluence:
        return
    confluence = connect_confluence(settings.confluence)
    try:
        account = confluence.get_current_user()
    except SiteError as error:
        yield build_failure("confluence", error)
        return
    yield CheckResult("confluence", "ok", f"Signed in to {settings.confluence.url} as {account.display_name}.")
    spaces: dict[str, Container] = {}
    for key in settings.spaces:
        try:
            spaces[key] = _get_space(confluence, key, (space_ids or {}).get(key))
            yield _add_current_key(_check_space(confluence, spaces[key]), "space", key, spaces[key].key)
        except SiteError as error:
            yield build_failure(f"space {key}", error)
    if spaces:
        yield _run_check("confluence attachments", _check_page_download, confluence, list(spaces.values()))
    for pairing in settings.pairings:
        paired_ids = {spaces[key].id for key in pairing.spaces if key in spaces}
        for setting, pages in (("vision_pages", pairing.vision_pages), ("plan_pages", pairing.plan_pages)):
            for page_id in pages:
                yield _run_check(f"page {page_id}", _check_page, confluence, pairing, paired_ids, setting, page_id)


def _get_space(confluence: Confluence, key: str, stored_id: str | None) -> Container:
    space = confluence.find_space_by_id(stored_id, key) if stored_id else confluence.find_space_by_key(key)
    if space is None:
        raise build_unknown_space_error(key)
    return space


def _add_current_key(result: CheckResult, kind: str, configured_key: str, current_key: str) -> CheckResult:
    note = "" if current_key == configured_key else f" It was renamed: its current key is {current_key}."
    return replace(result, name=f"{kind} {configured_key}", detail=result.detail + note)


def _check_story_types(jira: Jira, project: str, story_types: tuple[str, ...]) -> CheckResult:
    name, issue_types = f"story types {project}", jira.list_issue_types(project)
    configured = {story_type.casefold() for story_type in story_types}
    if matching := [issue_type for issue_type in issue_types if issue_type.casefold() in configured]:
        return CheckResult(name, "ok", f"Tickets of type {', '.join(matching)} are reviewed.")
    detail = (
        f"No ticket is reviewed: story.issue_types is {list(story_types)}, but {project} has {', '.join(issue_types)}."
    )
    return CheckResult(name, "warning", detail, "Put the type that your stories have into story.issue_types.")


def _check_page_download(confluence: Confluence, spaces: list[Container]) -> CheckResult:
    attachments = next(filter(None, map(confluence.sample_attachments, spaces)), [])
    return check_download("confluence attachments", attachments, confluence.download_attachment, "in the paired spaces")


def _run_check(name: str, check: Callable[..., CheckResult], *arguments: object) -> CheckResult:
    try:
        return check(*arguments)
    except SiteError as error:
        return build_failure(name, error)


def _sample_issues(jira: Jira, project: str) -> list[Issue]:
    return list(islice(jira.list_issues(project, MAX_SAMPLE_AGE), SAMPLE_SIZE))


def _check_criteria_field(jira: Jira, field: str, projects: list[str]) -> CheckResult:
    name = "criteria field"
    if not field:
        return CheckResult(name, "ok", "None is set, so criteria are read from the description.")
    issues = [issue for project in projects for issue in _sample_issues(jira, project)]
    if issues and not any("criteria" in issue.fields for issue in issues):
        fix = "Set jira.criteria_field to the field that these projects use, or leave it empty."
        return CheckResult(name, "warning", f"No recent ticket has the field {field!r}.", fix)
    filled_count = sum(bool(issue.fields.get("criteria")) for issue in issues)
    return CheckResult(name, "ok", f"{field!r} is filled in on {filled_count} of {len(issues)} recent tickets.")


def _check_dedicated_account(account: Account, issues: list[Issue], pairings: list[Pairing]) -> CheckResult:
    """Warn if `account` is a reporter, assignee or approver, since Jira does not expose whether it is a person's."""
    name = "bot account"
    issues = [issue for issue in issues if CREATED_MARK not in issue.ticket.text]
    owned_key = next((issue.ticket.key for issue in issues if account.id in (issue.reporter, issue.assignee)), None)
    is_approver = any({account.id, account.name} & set(pairing.approvers) - {""} for pairing in pairings)
    if not (owned_key or is_approver):
        return CheckResult(name, "ok", "Nothing suggests that a person uses it too.")
    evidence = f"is the reporter or assignee of {owned_key}" if owned_key else "is an approver"
    detail = f"{account.display_name} {evidence}, so it seems to be a person, under whose name the bot would comment."
    return CheckResult(name, "warning", detail, "Make an account for the bot alone, and use its token.")


def _check_space(confluence: Confluence, space: Container) -> CheckResult:
    """Perform every kind of read that the bot needs on `space`, since a scoped token may allow only some."""
    name, pages = f"space {space.key}", list(islice(confluence.list_pages(space), MAX_SAMPLED_PAGES))
    next(confluence.list_changed_pages(space, timedelta()), None)
    if not pages:
        return CheckResult(name, "warning", "The bot sees no page in it.", "Check the key and the pages' restrictions.")
    confluence.get_page(pages[0].id)
    confluence.list_attachments(pages[0].id)
    confluence.list_comments(pages[0].id)
    try:
        all_restricted = all(confluence.get_ancestry(page.id).restricted for page in pages)
    except SiteRefusedError as error:
        detail = f"Restrictions cannot be read, so no ticket hears of an edit. {build_failure(name, error).detail}"
        return CheckResult(name, "failed", detail, "Give a scoped token the scopes in docs/install-cloud.md.")
    if all_restricted:
        detail = "The pages tried have a view restriction; no ticket hears of them."
        return CheckResult(name, "warning", detail, "Lift restrictions that are not needed.")
    return CheckResult(name, "ok", "The bot may read its pages, comments and restrictions, and list attachments.")


def _check_page(
    confluence: Confluence, pairing: Pairing, space_ids: set[str], setting: str, page_id: str
) -> CheckResult:
    name, setting_label = f"page {page_id}", f"{setting} of {pairing.project}"
    page = confluence.get_page(page_id)
    if page is None:
        fix = f"Put the number from the page's address into {setting_label}, and let the bot's account view the page."
        return CheckResult(name, "failed", "The bot sees no such page.", fix)
    if page.space_id not in space_ids:
        fix = f"Add {page.space} to the project's spaces, or take the page out of {setting_label}."
        return CheckResult(name, "failed", f"It is in {page.space}, which is not paired with {pairing.project}.", fix)
    if confluence.get_ancestry(page_id).restricted:
        fix = f"Lift the restriction, or take the page out of {setting_label}."
        return CheckResult(name, "failed", "It has a view restriction, so the bot does not use it.", fix)
    if page.read_error:
        return CheckResult(name, "failed", page.read_error, f"Simplify the page, or take it out of {setting_label}.")
    if setting == "vision_pages" and not pairing.may_quote:
        return CheckResult(
            name, "warning", "It is not used while may_quote is false.", f"Take the page out of {setting_label}."
        )
    return CheckResult(name, "ok", f"{page.title!r} is in {setting_label}.")
