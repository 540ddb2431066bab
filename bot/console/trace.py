"""Console routes for traceability: the page overview, and each page's diagram, gaps, alerts and evidence."""

from collections import Counter

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from agents.trace import TraceLink
from bot.console.alerts import get_alert_labels
from bot.console.audit import log_action_and_redirect
from bot.console.pagination import build_search_condition, get_selected_pairing, paginate_list, paginate_query
from bot.console.trace_diagram import TraceDiagram
from bot.console.trace_graph import TraceGraph, build_trace_graph, build_trace_graphs, load_active_alerts
from bot.core.services import Services
from bot.messages.differences import build_change_line
from bot.messages.impact_report import build_impact_details
from bot.services.coverage import find_traced_sources
from bot.services.impact import ACTIVE_STATES
from bot.store.tables import AlertRow, EditOutcomeRow, LinkRow, SourceRow, TraceStateRow
from config.settings import Pairing
from connectors.message import ItemList

REQUIREMENTS_PER_DIAGRAM = 30
PAGES_PER_OVERVIEW = 25
LINKS_PER_PAGE = 20
MAX_ALERTS_SHOWN = 10


def create_trace_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("trace", __name__, url_prefix="/trace")
    database = services.database

    @blueprint.get("")
    def list_pages() -> ResponseReturnValue:
        pairing = get_selected_pairing(services)
        is_active = (AlertRow.project == pairing.project) & AlertRow.state.in_(ACTIVE_STATES)
        has_alerts = SourceRow.id.in_(select(AlertRow.source_id).where(is_active))
        # No project condition, so that the index covers this subquery.
        linked = select(LinkRow.id).where(LinkRow.source == SourceRow.id).exists()
        pages_query = select(SourceRow).where(
            SourceRow.space.in_(pairing.spaces), build_search_condition(SourceRow.title)
        )
        pages = paginate_query(
            database, pages_query.order_by(~has_alerts, ~linked, SourceRow.title, SourceRow.id), PAGES_PER_OVERVIEW
        )
        source_ids = [source.id for source in pages.rows]
        outcomes = (
            select(EditOutcomeRow).filter_by(project=pairing.project).where(EditOutcomeRow.source_id.in_(source_ids))
        )
        return render_template(
            "console/trace_overview.html",
            project=pairing.project,
            pages=pages,
            graphs=build_trace_graphs(services, pairing, pages.rows),
            traced_ids=find_traced_sources(database, source_ids),
            uncovered_counts={row.source_id: len(row.findings.gaps) for row in database.fetch_all(outcomes)},
            alert_counts=Counter(database.fetch_all(select(AlertRow.source_id).where(is_active))),
            unplaced_count=database.count(select(AlertRow.id).filter_by(project=pairing.project, state="unplaced")),
        )

    def get_source(pairing: Pairing, source_id: str) -> SourceRow:
        source = database.get(SourceRow, source_id)
        if source is None or source.space not in pairing.spaces:
            abort(404, f"The bot holds no such page for {pairing.project}. It may have been deleted or moved.")
        return source

    @blueprint.get("/<path:source_id>")
    def show_page(source_id: str) -> ResponseReturnValue:
        pairing = get_selected_pairing(services)
        source = get_source(pairing, source_id)
        active_alerts = load_active_alerts(services, pairing, source)
        graph = build_trace_graph(
            services, pairing, source, active_alerts, with_weak_links=request.args.get("links") == "all"
        )
        requirement_page = paginate_list(graph.requirements, REQUIREMENTS_PER_DIAGRAM, "requirements")
        outcome = database.get(EditOutcomeRow, (source.id, pairing.project))
        gaps = outcome.findings.gaps if outcome else ()
        alerts = sorted(active_alerts, key=lambda alert: alert.state != "unplaced")[:MAX_ALERTS_SHOWN]
        return render_template(
            "console/trace_page.html",
            project=pairing.project,
            source=source,
            graph=graph,
            is_traced=bool(find_traced_sources(database, [source.id])),
            has_model=services.settings.language_model is not None,
            trace_state=database.get(TraceStateRow, source.id),
            requirement_page=requirement_page,
            diagram=TraceDiagram(graph, requirement_page.rows),
            uncovered=(ItemList(tuple(map(build_change_line, gaps))),) if gaps else (),
            alerts=alerts,
            alert_count=len(active_alerts),
            labels=get_alert_labels(services, alerts),
            build_details=build_impact_details,
            evidence=paginate_list(_list_evidence_rows(graph), LINKS_PER_PAGE),
        )

    @blueprint.post("/<path:source_id>")
    def review_links(source_id: str) -> ResponseReturnValue:
        source = get_source(get_selected_pairing(services), source_id)
        services.inbox.add("trace", [f"review:{source.page_id}"], cause="a review of links from the console")
        return log_action_and_redirect(services, "review links", f"page:{source.page_id}")

    return blueprint


def _list_evidence_rows(graph: TraceGraph) -> list[tuple[str, TraceLink]]:
    """Return (source label, link) pairs, filtered by the `requirement` and `item` query parameters."""
    number, item = request.args.get("requirement", type=int), request.args.get("item")
    rows = [(node.text, link) for node in graph.requirements if number in (None, node.number) for link in node.links]
    if number is None:
        rows += [(story, link) for story, links in sorted(graph.test_links_by_story.items()) for link in links]
    return [(source_label, link) for source_label, link in rows if not item or item in (link.source, link.target)]
