"""Liveness, readiness and metrics routes. They expose counts, never content."""

import time
from collections.abc import Iterator
from typing import get_args

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import SecretStr
from sqlalchemy import func, select

from bot.core.services import Services
from bot.store.access_problems import ProblemKind, count_hidden
from bot.store.heartbeats import get_live_workers
from bot.store.model_calls import DatabaseCallStore
from bot.store.tables import AccessProblemRow, AlertRow, JobRow
from bot.web.webhooks import matches_secret


class DatabaseMetricsCollector(Collector):
    """Reads metrics from the database, so that every process reports the whole installation."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def collect(self) -> Iterator[Metric]:
        database = self._services.database
        for name, table in (("jobs", JobRow), ("alerts", AlertRow)):
            family = GaugeMetricFamily(f"storytrace_{name}", f"Stored {name}, by state.", labels=["state"])
            for state, count in database.fetch_rows(select(table.state, func.count()).group_by(table.state)):
                family.add_metric([state], count)
            yield family
        problems = GaugeMetricFamily(
            "storytrace_access_problems", "Sites and items of unknown access, or unreadable.", labels=["kind"]
        )
        for kind in get_args(ProblemKind):
            problems.add_metric([kind], database.count(select(AccessProblemRow.subject).filter_by(kind=kind)))
        yield problems
        hidden = GaugeMetricFamily("storytrace_hidden", "Gone, and not purged yet.", labels=["kind"])
        for kind, count in count_hidden(database).items():
            hidden.add_metric([kind], count)
        yield hidden
        now = time.time()
        oldest_due = (
            database.fetch_first(select(func.min(JobRow.due)).where(JobRow.state.in_(("waiting", "queued")))) or now
        )
        yield GaugeMetricFamily("storytrace_delay_seconds", "How long work has been due.", max(0, now - oldest_due))
        yield GaugeMetricFamily(
            "storytrace_workers", "Living workers.", len(get_live_workers(database, self._services.settings))
        )
        yield GaugeMetricFamily(
            "storytrace_tokens_today",
            "Model tokens since 00:00 UTC.",
            DatabaseCallStore(database).get_tokens_used_today(),
        )


def create_health_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("health", __name__)
    registry = CollectorRegistry()
    registry.register(DatabaseMetricsCollector(services))
    ProcessCollector(registry=registry)

    @blueprint.get("/healthz")
    def check_liveness() -> ResponseReturnValue:
        return {"status": "alive"}

    @blueprint.get("/readyz")
    def check_readiness() -> ResponseReturnValue:
        """Check that the database is writable. Workers may run in other processes and start later."""
        services.database.set_value("ready", time.time())
        return {"status": "ready", "workers": len(get_live_workers(services.database, services.settings))}

    @blueprint.get("/metrics")
    def export_metrics() -> ResponseReturnValue:
        token = services.settings.metrics_token
        if token and not matches_secret(
            request.headers.get("Authorization"), SecretStr(f"Bearer {token.get_secret_value()}")
        ):
            abort(401, "Send metrics_token as a bearer token.")
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    return blueprint
