"""Reading a long list a page at a time."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from plumewatch.hub.schemas.common import Item, Page
from plumewatch.store.journal import Journal
from plumewatch.store.tables import AlertRow, AuditRow, CameraRow, LookAlikeRow, SceneRow

Row = TypeVar("Row", AlertRow, AuditRow, CameraRow, LookAlikeRow, SceneRow)


def read_page(
    journal: Journal,
    table: type[Row],
    show: Callable[[Row], Item],
    cursor: int | None,
    limit: int,
    *conditions: ColumnElement[bool],
) -> Page[Item]:
    """The rows that follow `cursor`, as `show` gives them. All but cameras come newest first."""
    number, newest_first = table.number, table is not CameraRow
    query = select(table).where(*conditions).order_by(number.desc() if newest_first else number)
    if cursor is not None:
        query = query.where(number < cursor if newest_first else number > cursor)
    with journal.read() as session:
        rows = list(session.scalars(query.limit(limit + 1)))
    following = str(rows[limit - 1].number) if len(rows) > limit else None
    return Page(items=[show(row) for row in rows[:limit]], next=following)
