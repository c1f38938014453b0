"""`/api/v1/alerts`."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse, StreamingResponse

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Jpeg, Limit, TheHub, Who
from plumewatch.hub.alerts.exports import evidence_zip, history_csv
from plumewatch.hub.schemas.records import (
    Alert,
    AlertChange,
    AlertFilter,
    Moment,
    Page,
    ScorePoint,
    TimelineEntry,
)

router = APIRouter(prefix="/api/v1/alerts", tags=["Alerts"])


class AlertQuery(AlertFilter):
    cursor: Cursor = None
    limit: Limit = DEFAULT_LIMIT


@router.get("")
def list_alerts(hub: TheHub, query: Annotated[AlertQuery, Query()]) -> Page[Alert]:
    """Newest first."""
    return hub.alerts.page(query.cursor, query.limit, query)


@router.get(".csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_alerts(hub: TheHub, only: Annotated[AlertFilter, Query()]) -> Response:
    """The whole list, for a spreadsheet."""
    lines = history_csv(hub.alerts, only)
    return StreamingResponse(lines, media_type="text/csv", headers=_saved_as("alerts.csv"))


@router.get("/{alert_id}")
def get_alert(hub: TheHub, alert_id: str) -> Alert:
    return hub.alerts.get(alert_id)


@router.patch("/{alert_id}")
def change_alert(
    hub: TheHub, who: Who, alert_id: str, change: AlertChange, response: Response
) -> Alert:
    """Acknowledge or resolve it, or give a verdict.

    A resolved fire that still burns alerts again, unless the verdict is `false` or `harmless`.
    Taking such a verdict back within an hour opens the alert again.
    `false` also offers what it showed as look-alikes, for an admin to agree to.
    While the database cannot be written the answer is 202: it holds, but a crash would undo it.
    """
    alert = hub.change_alert(alert_id, change, who.name)
    if not hub.is_storing():
        response.status_code = 202
    return alert


@router.get("/{alert_id}/snapshot.jpg", response_class=Jpeg)
def get_alert_snapshot(
    hub: TheHub, alert_id: str, clean: bool = False, at: Moment = "latest"
) -> Jpeg:
    """The frame that opened or last escalated it, with its boxes unless `clean`."""
    return Jpeg(hub.archive.snapshot(hub.alerts.get(alert_id), at, clean=clean))


@router.get("/{alert_id}/timeline")
def get_alert_timeline(hub: TheHub, alert_id: str) -> Page[TimelineEntry]:
    """All that has happened to it, and who did what, oldest first."""
    return Page(items=hub.alerts.timeline(alert_id), next=None)


@router.get("/{alert_id}/scores")
def get_alert_scores(hub: TheHub, alert_id: str) -> Page[ScorePoint]:
    """From the looks that led up to it until its end, oldest first; 1,000 points at most."""
    return Page(items=hub.archive.scores(hub.alerts.get(alert_id)), next=None)


@router.get(
    "/{alert_id}/clip.mp4",
    response_class=FileResponse,
    responses={200: {"content": {"video/mp4": {}}}},
)
def get_alert_clip(
    hub: TheHub, alert_id: str, original: bool = False, at: Moment = "opening"
) -> FileResponse:
    """From 10 s before it opened, or last escalated, to 10 s after; 503 until then.

    Video that browsers cannot play is converted to H.264 at the first request, unless `original`.
    """
    path = hub.archive.clip(hub.alerts.get(alert_id), at, original=original)
    return FileResponse(path, media_type="video/mp4")


@router.get(
    "/{alert_id}/evidence.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
def get_alert_evidence(hub: TheHub, alert_id: str) -> Response:
    """The alert, its timeline, scores and snapshots, and the camera's video; 503 until then."""
    alert = hub.alerts.get(alert_id)
    name = f"{'drill' if alert.drill else alert.label}-{alert.opened_at:%Y%m%dT%H%M%SZ}.zip"
    bundle = evidence_zip(hub.archive, alert, hub.alerts.timeline(alert_id))
    return Response(bundle, 200, _saved_as(name), "application/zip")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
