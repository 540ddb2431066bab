"""Console routes that list change alerts, approve held alerts and download test updates."""

from io import BytesIO

from flask import Blueprint, abort, render_template, request, send_file
from flask.typing import ResponseReturnValue
from sqlalchemy import Select, func, select

from bot.console.audit import log_action_and_redirect
from bot.console.pagination import paginate_query
from bot.console.target_labels import TargetLabel, get_source_target, get_target_labels
from bot.core.services import Services
from bot.messages.impact_report import build_impact_details, build_unalerted_details
from bot.reports.test_updates import build_updates_workbook
from bot.services import impact
from bot.store.tables import AlertRow, EditOutcomeRow, RevisionRow, SourceRow

ALERTS_PER_PAGE = 25
MAX_RECENT_EDITS = 50


def create_alerts_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("alerts", __name__, url_prefix="/alerts")
    database = services.database

    @blueprint.get("")
    def list_alerts() -> ResponseReturnValue:
        query = select(AlertRow).where(AlertRow.state.in_(impact.ACTIVE_STATES)).order_by(AlertRow.id.desc())
        for name, column in (("state", AlertRow.state), ("source", AlertRow.source_id), ("project", AlertRow.project)):
            if filter_value := request.args.get(name):
                query = query.where(column == filter_value)
        alerts = paginate_query(database, query, ALERTS_PER_PAGE)
        batches = database.fetch_rows(_build_held_batches_query())
        outcomes = _list_unalerted_outcomes(services)
        return render_template(
            "console/alerts.html",
            alerts=alerts,
            batches=batches,
            labels=get_alert_labels(services, list(alerts.rows))
            | _get_source_labels(services, [row.source_id for row in (*batches, *outcomes)]),
            outcomes=outcomes,
            build_unalerted=build_unalerted_details,
            build_details=build_impact_details,
        )

    @blueprint.post("/approve")
    def approve_alerts() -> ResponseReturnValue:
        source_id, project = request.form["source"], request.form["project"]
        batches = database.fetch_rows(
            _build_held_batches_query().where(AlertRow.source_id == source_id, AlertRow.project == project)
        )
        # Optimistic lock: the approval covers only the revision and alert count that the form displayed.
        if [f"{batch.revision}:{batch.alerts}" for batch in batches] != [request.form["seen"]]:
            abort(409, "These alerts have changed since you looked at them. Nothing was approved; look again.")
        impact.release_held_alerts(services, source_id, project)
        if page_id := database.fetch_first(select(SourceRow.page_id).where(SourceRow.id == source_id)):
            services.inbox.add("page", [page_id], cause="alerts were approved")
        return log_action_and_redirect(services, "approve", get_source_target(source_id))

    @blueprint.get("/<int:alert_id>/test-updates.xlsx")
    def download_workbook(alert_id: int) -> ResponseReturnValue:
        alert = database.get(AlertRow, alert_id)
        if alert is None or not alert.findings.test_updates:
            abort(404, "This alert has no test updates any more.")
        file = BytesIO(build_updates_workbook(alert.findings))
        return send_file(file, as_attachment=True, download_name=f"test-updates-{alert_id}.xlsx")

    return blueprint


def get_alert_labels(services: Services, alerts: list[AlertRow]) -> dict[str, TargetLabel]:
    """Return labels for `alerts`: tickets keyed by "issue:<id>", sources keyed by source id."""
    ticket_labels = get_target_labels(services, (f"issue:{alert.issue_id}" for alert in alerts))
    return ticket_labels | _get_source_labels(services, [alert.source_id for alert in alerts])


def _list_unalerted_outcomes(services: Services) -> list[EditOutcomeRow]:
    """Return the latest edits with findings that the model withdrew, or with suspects that got no alert."""
    is_revision = (RevisionRow.source_id == EditOutcomeRow.source_id) & (RevisionRow.number == EditOutcomeRow.revision)
    query = select(EditOutcomeRow).join(RevisionRow, is_revision).order_by(RevisionRow.assessed_at.desc())
    for name, column in (("source", EditOutcomeRow.source_id), ("project", EditOutcomeRow.project)):
        if filter_value := request.args.get(name):
            query = query.where(column == filter_value)
    return [
        outcome
        for outcome in services.database.fetch_all(query.limit(MAX_RECENT_EDITS))
        if outcome.findings.withdrawn or outcome.findings.same_meaning or outcome.findings.unalerted_suspects
    ]


def _get_source_labels(services: Services, source_ids: list[str]) -> dict[str, TargetLabel]:
    labels = get_target_labels(services, map(get_source_target, source_ids))
    return {source_id: labels[get_source_target(source_id)] for source_id in source_ids}


def _build_held_batches_query() -> Select[str, str, int, int]:
    aggregates = func.count().label("alerts"), func.max(AlertRow.revision).label("revision")
    group_columns = AlertRow.project, AlertRow.source_id
    return (
        select(*group_columns, *aggregates)
        .where(AlertRow.state == "held")
        .group_by(*group_columns)
        .order_by(*group_columns)
    )
