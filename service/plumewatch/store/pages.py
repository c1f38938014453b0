"""Reading a long list a page at a time."""

from typing import TypeVar

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from plumewatch.store.tables import AlertRow, AuditRow, CameraRow, LookAlikeRow, SceneRow

Row = TypeVar("Row", AlertRow, AuditRow, CameraRow, LookAlikeRow, SceneRow)


def read_page(
    session: Session,
    table: type[Row],
    *conditions: ColumnElement[bool],
    cursor: int | None,
    limit: int,
    newest_first: bool,
) -> tuple[list[Row], str | None]:
    """The rows that follow `cursor`, and the cursor of the next page if there is one."""
    number = table.number
    query = select(table).where(*conditions).order_by(number.desc() if newest_first else number)
    if cursor is not None:
        query = query.where(number < cursor if newest_first else number > cursor)
    rows = list(session.scalars(query.limit(limit + 1)))
    return rows[:limit], str(rows[limit - 1].number) if len(rows) > limit else None
