"""Tracks worker liveness through heartbeat rows."""

import time

from sqlalchemy import delete, select

from bot.store.database import Database
from bot.store.tables import HeartbeatRow
from config.settings import Settings

MAX_MISSED_HEARTBEATS = 4


def record_heartbeat(database: Database, worker_id: str) -> None:
    with database.begin_transaction() as session:
        session.merge(HeartbeatRow(worker=worker_id, seen=time.time()))


def delete_heartbeat(database: Database, worker_id: str) -> None:
    database.execute(delete(HeartbeatRow).where(HeartbeatRow.worker == worker_id))


def get_live_workers(database: Database, settings: Settings) -> set[str]:
    since = time.time() - MAX_MISSED_HEARTBEATS * settings.heartbeat_seconds
    return set(database.fetch_all(select(HeartbeatRow.worker).where(HeartbeatRow.seen >= since)))
