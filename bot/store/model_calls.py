"""The language model's response cache and daily token usage, shared by all workers."""

from datetime import UTC, datetime

from sqlalchemy import func, insert, select

from bot.store.database import Database
from bot.store.tables import ModelReplyRow, TokenUsageRow


class DatabaseCallStore:
    def __init__(self, database: Database, *, cache_replies: bool = True) -> None:
        self._database = database
        self._cache_replies = cache_replies

    def get_reply(self, key: str) -> str | None:
        return self._database.fetch_first(select(ModelReplyRow.reply).where(ModelReplyRow.key == key))

    def set_reply(self, key: str, reply: str) -> None:
        if self._cache_replies:
            self._database.save(ModelReplyRow(key=key, reply=reply))

    def record_usage(self, tokens: int) -> None:
        self._database.execute(insert(TokenUsageRow).values(tokens=tokens))

    def get_tokens_used_today(self) -> int:
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        return (
            self._database.fetch_first(select(func.sum(TokenUsageRow.tokens)).where(TokenUsageRow.created >= midnight))
            or 0
        )
