"""The fake server's HTML views, at the URLs that Jira and Confluence use."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from bot.demo.site import rendering
from bot.demo.site.api.attachments import send_attachment
from bot.demo.site.api.jira_search import search_issues
from bot.demo.site.api.request_helpers import site
from bot.demo.site.base import BOT_USER, DEFAULT_USER
from bot.demo.site.content import SiteIssue, SitePage
from bot.demo.site.jira_json import convert_to_wiki
from config.errors import InputError

routes = Blueprint("browser", __name__)
routes.add_app_template_filter(rendering.convert_to_adf, "adf")
routes.add_app_template_filter(rendering.sanitize_html, "storage")
routes.add_app_template_filter(rendering.is_http_url, "web_address")

STATUSES = ("To Do", "In Progress", "Done")


@routes.before_request
def reject_cross_origin_post() -> None:
    """Prevent CSRF: these views have no authentication."""
    if request.method == "POST" and request.origin not in (None, request.host_url.rstrip("/")):
        abort(403)


@routes.errorhandler(InputError)
def handle_input_error(error: InputError) -> ResponseReturnValue:
    return str(error), 400, {"Content-Type": "text/plain; charset=utf-8"}


@routes.context_processor
def get_template_context() -> dict[str, object]:
    return {"site": site, "BOT_USER": BOT_USER}


@routes.get("/")
def show_home() -> ResponseReturnValue:
    return _render_overview(
        list(site.issues.values()), [page for page in list(site.pages.values()) if _is_current_page(page)]
    )


@routes.get("/jira/issues/")
@routes.get("/issues/")
def show_search_results() -> ResponseReturnValue:
    with site.hold_lock():
        return _render_overview(search_issues(request.args.get("jql", ""), DEFAULT_USER), [])


@routes.get("/jira/browse/<key>")
@routes.get("/browse/<key>")
def show_ticket(key: str) -> ResponseReturnValue:
    with site.hold_lock():
        issue = _require_issue(key)
        statuses = dict.fromkeys((*STATUSES, issue.status))
        return render_template("ticket.html", issue=issue, form=_build_ticket_form(issue), statuses=statuses)


@routes.get("/projects/<project>")
def list_zephyr_tests(project: str) -> ResponseReturnValue:
    with site.hold_lock():
        tests = [test for test in site.list_tests("zephyr-cloud") if test.project == project] or abort(404)
        return render_template("zephyr_tests.html", project=project, tests=tests)


@routes.post("/browse/<key>")
def edit_ticket(key: str) -> ResponseReturnValue:
    # Unmodified fields are not written, because the form cannot represent all of their formatting.
    issue = _require_issue(key)
    original_form = _build_ticket_form(issue)
    changes = {
        name: _get_form_value(name)
        for name in original_form
        if name in request.form and _get_form_value(name) != original_form[name]
    }
    site.edit_issue(issue.key, **changes)
    return redirect(url_for(".show_ticket", key=issue.key), 303)


@routes.get("/browse/<key>/files/<id>")
def download_ticket_file(key: str, id: str) -> ResponseReturnValue:
    file = {file.id: file for file in _require_issue(key).attachments}.get(id) or abort(404)
    return send_attachment(file.name, file.data)


@routes.post("/browse/<key>/comments")
def comment_on_ticket(key: str) -> ResponseReturnValue:
    if text := _get_form_value("text"):
        site.add_comment(_require_issue(key).key, text)
    return redirect(url_for(".show_ticket", key=key, _anchor="reply"), 303)


@routes.get("/confluence/pages/viewpage.action")
@routes.get("/wiki/spaces/<space>/pages/<id>")
def show_page(space: str = "", id: str = "") -> ResponseReturnValue:
    site_page = _require_page(id or request.args.get("pageId", ""))
    macro = Markup(site.macro_html(site_page.id)) if site.macro_html else ""
    return render_template(
        "page.html", page=site_page, markdown=rendering.convert_storage_to_markdown(site_page.storage), macro=macro
    )


@routes.get("/<any(wiki, confluence):product>/pages/diffpagesbyversion.action")
def show_page_changes(product: str) -> ResponseReturnValue:
    site_page = _require_page(request.args.get("pageId", ""))
    version_numbers = request.args.getlist("selectedPageVersions", type=int)
    if len(version_numbers) != 2 or not all(1 <= number <= site_page.version for number in version_numbers):
        abort(404)
    lines = rendering.diff_lines(*(site_page.versions[number - 1].storage for number in version_numbers))
    return render_template("changes.html", page=site_page, numbers=version_numbers, lines=lines)


@routes.post("/pages/<id>")
def edit_page(id: str) -> ResponseReturnValue:
    site_page, title, markdown = _require_page(id), _get_form_value("title"), _get_form_value("markdown")
    is_edited = markdown != rendering.convert_storage_to_markdown(site_page.storage)
    if is_edited or title != site_page.title:
        site.edit_page(id, rendering.convert_markdown_to_storage(markdown) if is_edited else None, title=title)
    return redirect(site.get_page_url(id).removeprefix(site.url), 303)


@routes.post("/pages/<id>/comments")
def comment_on_page(id: str) -> ResponseReturnValue:
    site_page = _require_page(id)
    if text := _get_form_value("text"):
        site.comment_on_page(site_page.id, rendering.convert_markdown_to_storage(text))
    return redirect(f"{site.get_page_url(id).removeprefix(site.url)}#reply", 303)


def _render_overview(issues: list[SiteIssue], pages: list[SitePage]) -> str:
    return render_template("home.html", issues=issues, pages=pages, jql=request.args.get("jql"))


def _require_issue(key: str) -> SiteIssue:
    return site.find_issue(key) or abort(404)


def _require_page(id: str) -> SitePage:
    return site.pages[id] if id in site.pages and _is_current_page(site.pages[id]) else abort(404)


def _is_current_page(page: SitePage) -> bool:
    return (page.type, page.status) == ("page", "current")


def _build_ticket_form(issue: SiteIssue) -> dict[str, str]:
    form = {"summary": issue.summary, "status": issue.status, "description": convert_to_wiki(issue.description) or ""}
    form |= {"criteria": convert_to_wiki(issue.criteria) or ""} if issue.criteria else {}
    return {name: text.strip() for name, text in form.items()}


def _get_form_value(name: str) -> str:
    return request.form.get(name, "").replace("\r\n", "\n").strip()
