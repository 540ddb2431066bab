"""The macro's questions, shared by all web processes. Neither the question text nor a token is stored."""

import time

from sqlalchemy.orm import Mapped, mapped_column

from agents.scenarios.records import ScenarioSet
from bot.store.tables import BaseRow, JsonColumn

# Long enough to read a result and download its workbook.
RESULT_TTL_SECONDS = 600


class MacroQuestionRow(BaseRow):
    __tablename__ = "macro_questions"
    id: Mapped[str] = mapped_column(primary_key=True)
    asker: Mapped[str] = mapped_column(index=True)
    asked: Mapped[float] = mapped_column(default=time.time)
    seen: Mapped[float] = mapped_column(default=time.time)  # last heartbeat, or completion time
    state: Mapped[str] = mapped_column(default="working")  # then done or failed
    status: Mapped[str] = mapped_column(default="")  # progress text or error message
    sources: Mapped[tuple[str, ...]] = mapped_column(default=())  # ids of the sources that the result may use
    html: Mapped[str] = mapped_column(default="")
    scenarios: Mapped[ScenarioSet | None] = mapped_column(JsonColumn(ScenarioSet))

    @property
    def has_expired(self) -> bool:
        return self.seen < time.time() - RESULT_TTL_SECONDS
