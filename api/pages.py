"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import Session

from jobstore.access.owners import Row

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


@dataclass
class Pager:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None

    def of_rows(
        self,
        session: Session,
        query: Select[Row],
        show: Callable[[Row], Item],
        **filters: str | None,
    ) -> Page[Item]:
        """Newest first. A filter of None lets everything through."""
        id_ = query.selected_columns["id"]
        query = query.filter_by(**{k: value for k, value in filters.items() if value is not None})
        if self.cursor:
            query = query.where(id_ <= self.cursor)
        rows = session.scalars(query.order_by(id_.desc()).limit(self.limit + 1)).all()
        return self._first([show(row) for row in rows], [row.id for row in rows])

    def of_items(self, items: Sequence[Item], key: str) -> Page[Item]:
        """For short lists, whose items differ in their attribute `key`."""
        keys = [getattr(item, key) for item in items]
        start = keys.index(self.cursor) if self.cursor in keys else 0
        return self._first(items[start:], keys[start:])

    def _first(self, items: Sequence[Item], keys: Sequence[str]) -> Page[Item]:
        following = keys[self.limit] if len(keys) > self.limit else None
        return Page(items=list(items[: self.limit]), next=following)


ThePager = Annotated[Pager, Depends()]
