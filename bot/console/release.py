"""Console routes for the release report, its downloads and baselines."""

from collections import Counter
from io import BytesIO

from flask import Blueprint, abort, render_template, request, send_file
from flask.typing import ResponseReturnValue

from bot.console.audit import AUDIT_AUTHOR, log_action_and_redirect
from bot.console.pagination import get_selected_pairing
from bot.core.services import Services
from bot.messages.release import RERUN_LABELS, format_summary, format_time, format_verdict
from bot.messages.release_sections import list_sections
from bot.reports.release import export_release_report
from bot.reports.release_records import STALE_KINDS, ReleaseReport
from bot.services.release.report import build_release_report
from bot.services.release.scope import SCOPE_LABELS
from bot.store.baselines import MAX_NAME_LENGTH, count_pages, create_baseline, list_baselines
from config.errors import InputError
from connectors.atlassian.errors import SiteError

MAX_ROWS_PER_SECTION = 25


def create_release_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("release", __name__, url_prefix="/release")

    def build_requested_report() -> ReleaseReport:
        kind = next((kind for kind in SCOPE_LABELS if kind == request.args.get("scope", "project")), None)
        value, since = request.args.get("value", ""), request.args.get("since", "")
        if kind is None or (kind == "project" and value.strip()):
            raise InputError("Choose whether that name is a fix version, a sprint, an epic or JQL.")
        return build_release_report(services, get_selected_pairing(services), kind, value, since)

    @blueprint.get("")
    def show_report() -> ResponseReturnValue:
        project = get_selected_pairing(services).project
        values: dict[str, object] = {
            "project": project,
            "scopes": [(kind, label[0].upper() + label[1:]) for kind, label in SCOPE_LABELS.items()],
            "baselines": list_baselines(services.database, project),
            "count_pages": count_pages,
            "format_time": format_time,
            "max_name_length": MAX_NAME_LENGTH,
        }
        try:
            result = build_requested_report()
        except (InputError, SiteError) as error:
            status = 400 if isinstance(error, InputError) else 503
            return render_template("console/release.html", error=str(error), **values), status if request.args else 200
        kinds = Counter(rerun.kind for rerun in result.reruns)
        return render_template(
            "console/release.html",
            report=result,
            verdict=format_verdict(result),
            summary=format_summary(result),
            sections=list_sections(result, MAX_ROWS_PER_SECTION, "The downloads have all of them."),
            reasons=[(label, kinds[kind], kind in STALE_KINDS) for kind, label in RERUN_LABELS.items() if kinds[kind]],
            coverage=_count_coverage(result),
            **values,
        )

    @blueprint.get("/report.<any(html, md, xlsx):extension>")
    def download_report(extension: str) -> ResponseReturnValue:
        try:
            result = build_requested_report()
        except (InputError, SiteError) as error:
            abort(400 if isinstance(error, InputError) else 503, str(error))
        file = BytesIO(export_release_report(result, f".{extension}"))
        return send_file(file, as_attachment=True, download_name=f"release-report-{result.project}.{extension}")

    @blueprint.post("/baselines")
    def add_baseline() -> ResponseReturnValue:
        pairing = get_selected_pairing(services)
        try:
            create_baseline(services.database, pairing, request.form["name"], AUDIT_AUTHOR)
        except InputError as error:
            abort(400, str(error))
        return log_action_and_redirect(services, "baseline", f"project:{pairing.project}")

    return blueprint


def _count_coverage(report: ReleaseReport) -> list[tuple[str, int, int]]:
    """Return (label, covered count, total count) for each bar that has a total."""
    tested = [change for change in report.changes if not change.needs_test]
    tested_label = "Changes with a test" + ", or removals" * any(not change.tests for change in tested)
    alert_count = len(report.active_alerts) + len(report.closed_alerts)
    bars = [
        ("Alerts closed", len(report.closed_alerts), alert_count),
        (tested_label, len(tested), len(report.changes)),
        ("Stories with a test", len(report.stories) - len(report.untested_stories), len(report.stories)),
        (
            "Requirements with a story",
            sum(bool(entry.stories) for entry in report.requirements),
            len(report.requirements),
        ),
        ("Requirements with a test", sum(bool(entry.tests) for entry in report.requirements), len(report.requirements)),
    ]
    return [bar for bar in bars if bar[2]]
