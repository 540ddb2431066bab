"""Pagination, search and project selection from a request's query parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar

from flask import abort, request
from sqlalchemy import ColumnElement, Select, SQLColumnExpression, or_, true

from bot.core.services import Services
from bot.store.database import Database
from config.settings import Pairing

RowT = TypeVar("RowT")

PAGE_SIZE = 50
MAX_SEARCH_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class ResultPage(Generic[RowT]):
    rows: Sequence[RowT]
    total: int
    number: int
    size: int
    argument: str = "page"

    @property
    def page_count(self) -> int:
        return _count_pages(self.total, self.size)


def paginate_query(database: Database, query: Select[RowT], page_size: int = PAGE_SIZE) -> ResultPage[RowT]:
    first_page_rows = database.fetch_all(query.limit(page_size))
    # A search scans the whole table, so skip the COUNT query if the first page is not full.
    row_count = len(first_page_rows) if len(first_page_rows) < page_size else database.count(query)
    page_number = _get_requested_page_number("page", row_count, page_size)
    rows = (
        first_page_rows
        if page_number == 1
        else database.fetch_all(query.limit(page_size).offset((page_number - 1) * page_size))
    )
    return ResultPage(rows, row_count, page_number, page_size)


def paginate_list(rows: Sequence[RowT], page_size: int = PAGE_SIZE, argument: str = "page") -> ResultPage[RowT]:
    page_number = _get_requested_page_number(argument, len(rows), page_size)
    return ResultPage(
        rows[(page_number - 1) * page_size : page_number * page_size], len(rows), page_number, page_size, argument
    )


def get_search_text() -> str:
    return request.args.get("q", "").strip()[:MAX_SEARCH_CHARACTERS]


def build_search_condition(*columns: SQLColumnExpression[str]) -> ColumnElement[bool]:
    search_text = get_search_text()
    return or_(*(column.icontains(search_text, autoescape=True) for column in columns)) if search_text else true()


def get_selected_pairing(services: Services) -> Pairing:
    project = request.values.get("project")
    pairing = services.settings.get_pairing(project) if project else services.settings.pairings[0]
    return pairing or abort(404, "That project is not paired in the settings.")


def _get_requested_page_number(argument: str, row_count: int, page_size: int) -> int:
    return min(max(1, request.args.get(argument, 1, int)), _count_pages(row_count, page_size))


def _count_pages(row_count: int, page_size: int) -> int:
    return max(1, ceil(row_count / page_size))
