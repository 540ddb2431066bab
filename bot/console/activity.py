"""Console routes that list jobs, bot comments and the command log."""

import re
import time

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import ColumnElement, Select, or_, select

from bot.comments.threads import is_posted
from bot.console.audit import log_action_and_redirect
from bot.console.pagination import build_search_condition, get_search_text, paginate_query
from bot.console.target_labels import find_targets, get_target_labels
from bot.core.services import Services
from bot.services.maintenance import SECONDS_PER_DAY
from bot.services.polling import get_load_timestamp
from bot.store.heartbeats import get_live_workers
from bot.store.model_calls import DatabaseCallStore
from bot.store.tables import AlertRow, CommandLogRow, CommentRow, JobRow

COMMENTS_PER_PAGE = 20
EDIT_JOB_KINDS = ("ticket", "page")
JOB_KINDS_BY_FILTER = {
    "": EDIT_JOB_KINDS,
    "ticket": ("ticket",),
    "page": ("page",),
    "upkeep": ("trace", "poll", "sync", "tests", "index", "clean"),
}
JOB_STATES_BY_FILTER = {
    "done": ("done",),
    "pending": ("waiting", "queued", "later"),
    "failed": ("failed",),
    "superseded": ("merged", "retried"),
}


def create_activity_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("activity", __name__)
    database = services.database

    @blueprint.get("/")
    def list_events() -> ResponseReturnValue:
        jobs = paginate_query(database, _build_job_query(services))
        targets = {job.id: _get_target(job) for job in jobs.rows}
        states = services.inbox.count_by_state()
        is_loading = not all(get_load_timestamp(services, project) for project in services.projects)
        return render_template(
            "console/events.html",
            jobs=jobs,
            targets=targets,
            labels=get_target_labels(services, targets.values()),
            recent_event_count=database.count(
                select(JobRow.id).where(
                    JobRow.kind.in_(EDIT_JOB_KINDS), JobRow.received > time.time() - SECONDS_PER_DAY
                )
            ),
            pending_count=sum(states.get(state, 0) for state in JOB_STATES_BY_FILTER["pending"]),
            failed_count=states.get("failed", 0),
            held_count=database.count(select(AlertRow.id).where(AlertRow.state == "held")),
            tokens=DatabaseCallStore(database).get_tokens_used_today(),
            model=services.settings.model,
            worker_count=len(get_live_workers(database, services.settings)),
            load_status=is_loading and (database.get_value("sync") or "it has not begun"),
        )

    @blueprint.post("/events/<int:job_id>/retry")
    def retry_job(job_id: int) -> ResponseReturnValue:
        job = database.get(JobRow, job_id)
        if job is None or job.state != "failed":
            abort(409, "This event is not a failed one any more, so there is nothing to retry.")
        services.inbox.retry(job_id)
        return log_action_and_redirect(services, "retry", f"event:{job_id}")

    @blueprint.post("/events/retry")
    def retry_failed_jobs() -> ResponseReturnValue:
        failed_job_ids = database.fetch_all(select(JobRow.id).where(JobRow.state == "failed"))
        for job_id in failed_job_ids:
            services.inbox.retry(job_id)
        return log_action_and_redirect(services, "retry all", f"failed events:({len(failed_job_ids)})")

    @blueprint.get("/comments")
    def list_comments() -> ResponseReturnValue:
        query = (
            select(CommentRow)
            .where(CommentRow.html != "")
            .order_by(CommentRow.changed.desc(), CommentRow.target, CommentRow.marker)
        )
        if search_text := get_search_text():
            query = query.where(CommentRow.target.in_(find_targets(services, search_text)))
        if kind := request.args.get("kind"):
            query = query.where(CommentRow.marker.startswith(kind, autoescape=True))
        posts = paginate_query(database, query, COMMENTS_PER_PAGE)
        labels = get_target_labels(services, (post.target for post in posts.rows))
        return render_template("console/comments.html", posts=posts, labels=labels, is_posted=is_posted)

    @blueprint.get("/commands")
    def list_commands() -> ResponseReturnValue:
        query = select(CommandLogRow).order_by(CommandLogRow.id.desc())
        if search_text := get_search_text():
            query = query.where(
                build_search_condition(CommandLogRow.verb, CommandLogRow.author)
                | CommandLogRow.target.in_(find_targets(services, search_text))
            )
        entries = paginate_query(database, query)
        labels = get_target_labels(services, (entry.target for entry in entries.rows))
        return render_template("console/commands.html", entries=entries, labels=labels)

    return blueprint


def _build_job_query(services: Services) -> Select[JobRow]:
    query = select(JobRow).order_by(JobRow.id.desc())
    if kinds := JOB_KINDS_BY_FILTER.get(request.args.get("kind", "")):
        query = query.where(JobRow.kind.in_(kinds))
    if states := JOB_STATES_BY_FILTER.get(request.args.get("state", "")):
        query = query.where(JobRow.state.in_(states))
    return query.where(_build_search_filter(services, search_text)) if (search_text := get_search_text()) else query


def _build_search_filter(services: Services, search_text: str) -> ColumnElement[bool]:
    """Match jobs against `search_text`. A number also matches a job id, which is what the logs contain."""
    matching_targets = [target.partition(":") for target in find_targets(services, search_text)]
    columns = (JobRow.subject, JobRow.cause, JobRow.outcome)
    condition = build_search_condition(*columns)
    if search_text[-1].isdecimal():
        # A key or id matches as a whole token: BIKE-1 is neither BIKE-101 nor EBIKE-1.
        condition &= or_(*(column.regexp_match(rf"(?i)(^|\W){re.escape(search_text)}(\W|$)") for column in columns))
    for kind, prefix in (("ticket", "issue"), ("page", "page")):
        condition |= (JobRow.kind == kind) & JobRow.item.in_(
            [item_id for target_kind, _, item_id in matching_targets if target_kind == prefix]
        )
    return (
        condition | (JobRow.id == int(search_text)) if search_text.isdecimal() and len(search_text) < 10 else condition
    )


def _get_target(job: JobRow) -> str:
    return {"ticket": f"issue:{job.item}", "page": f"page:{job.item}"}.get(job.kind, job.item or job.kind)
