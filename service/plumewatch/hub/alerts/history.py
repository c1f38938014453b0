"""Queries of the stored alerts."""

from sqlalchemy import ColumnElement, func, select

from plumewatch.errors import NotFoundError
from plumewatch.hub.pages import read_page
from plumewatch.hub.schemas.alerts import Alert, AlertFilter
from plumewatch.hub.schemas.common import Page
from plumewatch.store.journal import Journal
from plumewatch.store.tables import AlertRow

UNKNOWN_ALERT = "there is no such alert"
_MOST_JUDGED = 200


class AlertHistory:
    """Reads alerts from the database, so it must not be used while the journal is held."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def page(self, cursor: int | None, limit: int, only: AlertFilter) -> Page[Alert]:
        """A page of the alerts that match the filter, newest first."""
        columns = {"camera_id", "state", "label", "verdict", "drill", "verified"}
        values = only.model_dump(include=columns, exclude_none=True)
        values |= {"verdict": None} if only.verdict == "none" else {}
        wanted = [getattr(AlertRow, name) == value for name, value in values.items()]
        times = [AlertRow.opened_at >= only.opened_from] if only.opened_from else []
        times += [AlertRow.opened_at < only.opened_before] if only.opened_before else []
        if times:
            # From the index alone. SQLite would read every row, for the sake of their order.
            ends = select(func.min(AlertRow.number), func.max(AlertRow.number)).where(*times)
            with self._journal.read() as session:
                wanted += [*times, AlertRow.number.between(*session.execute(ends).one())]
        return self._page(cursor, limit, *wanted)

    def judged(self, camera_id: str) -> list[Alert]:
        """The camera's newest alerts that have a verdict, without drills."""
        wanted = (AlertRow.camera_id == camera_id, AlertRow.verdict.is_not(None), ~AlertRow.drill)
        return self._page(None, _MOST_JUDGED, *wanted).items

    def require(self, alert_id: str) -> AlertRow:
        with self._journal.read() as session:
            if row := session.scalar(select(AlertRow).where(AlertRow.id == alert_id)):
                return row
        raise NotFoundError(UNKNOWN_ALERT)

    def _page(self, cursor: int | None, limit: int, *wanted: ColumnElement[bool]) -> Page[Alert]:
        return read_page(self._journal, AlertRow, Alert.model_validate, cursor, limit, *wanted)
