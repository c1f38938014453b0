"""`/api/v1/alerts`."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse, StreamingResponse

from plumewatch.api.parameters import DEFAULT_LIMIT, Jpeg, Limit, PageCursor, TheHub, Who
from plumewatch.api.roles import ADMIN, OPERATOR, VIEWER
from plumewatch.hub.alerts.exports import evidence_zip, history_csv
from plumewatch.hub.schemas.alerts import (
    Alert,
    AlertChange,
    AlertFilter,
    Moment,
    ScorePoint,
    TimelineEntry,
)
from plumewatch.hub.schemas.common import Page

router = APIRouter(prefix="/api/v1/alerts", tags=["Alerts"])


class AlertQuery(AlertFilter):
    """The filters and the page of a list of alerts."""

    cursor: PageCursor = None
    limit: Limit = DEFAULT_LIMIT


def _download(media_type: str) -> dict[str, Any]:
    """The arguments of a route that answers with a file of this type."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("", dependencies=[VIEWER])
def list_alerts(hub: TheHub, query: Annotated[AlertQuery, Query()]) -> Page[Alert]:
    """List the alerts, newest first."""
    return hub.alerts.page(query.cursor, query.limit, query)


@router.get(".csv", dependencies=[VIEWER], **_download("text/csv"))
def export_alerts(hub: TheHub, only: Annotated[AlertFilter, Query()]) -> Response:
    """Download every alert that passes the filters, for a spreadsheet."""
    lines = history_csv(hub.alerts, only)
    return StreamingResponse(lines, media_type="text/csv", headers=_saved_as("alerts.csv"))


@router.get("/{alert_id}", dependencies=[VIEWER])
def get_alert(hub: TheHub, alert_id: str) -> Alert:
    """Get one alert."""
    return hub.alerts.get(alert_id)


@router.patch("/{alert_id}", dependencies=[OPERATOR])
def change_alert(
    hub: TheHub, who: Who, alert_id: str, change: AlertChange, response: Response
) -> Alert:
    """Acknowledge or resolve an alert, or give it a verdict.

    A resolved fire that still burns alerts again, unless the verdict is `false` or `harmless`.
    Taking such a verdict back within an hour opens the alert again.
    `false` also offers what it showed as look-alikes, for an admin to agree to.
    While the database cannot be written the answer is 202: it holds, but a crash would undo it.
    """
    alert = hub.change_alert(alert_id, change, who.name)
    if not hub.is_storing():
        response.status_code = 202
    return alert


@router.delete("/{alert_id}", dependencies=[ADMIN], status_code=204)
def delete_alert(hub: TheHub, who: Who, alert_id: str) -> None:
    """Delete a resolved alert and its evidence. Nothing else removes one that is judged `real`."""
    hub.pruner.delete_alert(hub.alerts, alert_id, who.name)


@router.get("/{alert_id}/snapshot.jpg", dependencies=[VIEWER], response_class=Jpeg)
def get_alert_snapshot(
    hub: TheHub, alert_id: str, clean: bool = False, at: Moment = "latest"
) -> Jpeg:
    """Get the frame that opened or last escalated an alert, with its boxes unless `clean`."""
    return Jpeg(hub.archive.snapshot(hub.alerts.get(alert_id), at, clean=clean))


@router.get("/{alert_id}/timeline", dependencies=[VIEWER])
def get_alert_timeline(hub: TheHub, alert_id: str) -> Page[TimelineEntry]:
    """List all that has happened to an alert, and who did what, oldest first."""
    return Page(items=hub.alerts.timeline(alert_id), next=None)


@router.get("/{alert_id}/scores", dependencies=[VIEWER])
def get_alert_scores(hub: TheHub, alert_id: str) -> Page[ScorePoint]:
    """List the scores from the lead-up to an alert until its end, oldest first; 1,000 at most."""
    return Page(items=hub.archive.scores(hub.alerts.get(alert_id)), next=None)


@router.get("/{alert_id}/clip.mp4", dependencies=[VIEWER], **_download("video/mp4"))
def get_alert_clip(
    hub: TheHub, alert_id: str, original: bool = False, at: Moment = "opening"
) -> FileResponse:
    """Get the video from 10 s before an alert opened or escalated to 10 s after; 503 until then.

    Video that browsers cannot play is converted to H.264 at the first request, unless `original`.
    """
    path = hub.archive.clip(hub.alerts.get(alert_id), at, original=original)
    return FileResponse(path, media_type="video/mp4")


@router.get("/{alert_id}/evidence.zip", dependencies=[VIEWER], **_download("application/zip"))
def get_alert_evidence(hub: TheHub, alert_id: str) -> Response:
    """Download an alert with its timeline, scores, snapshots and video; 503 until that is ready."""
    alert = hub.alerts.get(alert_id)
    name = f"{'drill' if alert.drill else alert.label}-{alert.opened_at:%Y%m%dT%H%M%SZ}.zip"
    bundle = evidence_zip(hub.archive, alert, hub.alerts.timeline(alert_id))
    return Response(bundle, 200, _saved_as(name), "application/zip")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
