"""Alerts as files to take away: the history as CSV, and one alert's evidence as a zip."""

import io
import zipfile
from collections.abc import Iterator
from datetime import datetime

from plumewatch.errors import NotFoundError
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.schemas.alerts import Alert, AlertFilter, TimelineEntry
from plumewatch.spreadsheets import BOM, csv_lines

_PAGE = 500
_FIELDS = (
    *("opened_at", "camera_name", "label", "drill", "score", "state", "verdict", "muted"),
    *("acknowledged_at", "acknowledged_by", "resolved_at", "resolution", "changed_by"),
    *("id", "camera_id", "verified"),
)


def history_csv(alerts: Alerts, wanted: AlertFilter) -> Iterator[str]:
    """The matching alerts as CSV text, newest first and a page at a time."""
    yield BOM + "".join(csv_lines([[name.replace("_at", "_utc") for name in _FIELDS]]))
    cursor = None
    while True:
        page = alerts.page(cursor, _PAGE, wanted)
        yield "".join(csv_lines([_cell(v) for v in _values(a)] for a in page.items))
        if page.next is None:
            return
        cursor = int(page.next)


def evidence_zip(archive: Archive, alert: Alert, timeline: list[TimelineEntry]) -> bytes:
    """A zip of all that was kept of an alert. `UnavailableError` while its clip is recorded."""
    file, folder = io.BytesIO(), f"{'drill' if alert.drill else 'alert'}-{alert.id}"
    with zipfile.ZipFile(file, "w") as bundle:
        bundle.writestr(f"{folder}/alert.json", alert.model_dump_json(indent=2))
        columns = list(TimelineEntry.model_fields)
        entries = ([_cell(getattr(entry, name)) for name in columns] for entry in timeline)
        bundle.writestr(f"{folder}/timeline.csv", BOM + "".join(csv_lines([columns, *entries])))
        scores = ((p.time.isoformat(), p.smoke, p.fire) for p in archive.scores(alert))
        lines = csv_lines([("time", "smoke", "fire"), *scores])
        bundle.writestr(f"{folder}/scores.csv", "".join(lines))
        for name, moment in archive.moments(alert).items():
            try:
                for clean, ending in ((False, ".jpg"), (True, "-clean.jpg")):
                    jpeg = archive.snapshot(alert, moment, clean=clean)
                    bundle.writestr(f"{folder}/{name}{ending}", jpeg)
                bundle.write(archive.clip(alert, moment, original=True), f"{folder}/{name}.mp4")
            except NotFoundError:
                continue
    return file.getvalue()


def _values(alert: Alert) -> list[object]:
    """An alert's cells. Its score is its peak, and it is muted only if it never called anybody."""
    filed = dict(alert) | {"score": alert.peak_score, "muted": alert.muted and not alert.announced}
    return [filed[name] for name in _FIELDS]


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    # A spreadsheet takes this for a time, and RFC 3339 for text.
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else value
