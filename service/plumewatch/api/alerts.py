"""`/api/v1/alerts`."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Jpeg, Limit, TheHub, Who
from plumewatch.hub.records import Alert, AlertChange, AlertState, Moment, Page, ScorePoint, Verdict
from plumewatch.watch.policy import Label

router = APIRouter(prefix="/api/v1/alerts", tags=["Alerts"])


@router.get("")
def list_alerts(
    hub: TheHub,
    camera_id: str | None = None,
    state: AlertState | None = None,
    label: Label | None = None,
    verdict: Verdict | None = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Alert]:
    """Newest first."""
    return hub.alerts.page(
        cursor, limit, camera_id=camera_id, state=state, label=label, verdict=verdict
    )


@router.get("/{alert_id}")
def get_alert(hub: TheHub, alert_id: str) -> Alert:
    return hub.alerts.get(alert_id)


@router.patch("/{alert_id}")
def change_alert(
    hub: TheHub, who: Who, alert_id: str, change: AlertChange, response: Response
) -> Alert:
    """Acknowledge or resolve it, or give a verdict.

    A resolved fire that still burns alerts again, unless the verdict is `false` or `harmless`.
    While the database cannot be written the answer is 202: it holds, but a crash would undo it.
    """
    alert = hub.alerts.change(alert_id, change, who.name)
    if not hub.is_storing():
        response.status_code = 202
    return alert


@router.get("/{alert_id}/snapshot.jpg", response_class=Jpeg)
def get_alert_snapshot(
    hub: TheHub, alert_id: str, clean: bool = False, at: Moment = "latest"
) -> Jpeg:
    """The frame that opened or last escalated it, with its boxes unless `clean`."""
    return Jpeg(hub.archive.snapshot(hub.alerts.get(alert_id), at, clean=clean))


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
    return FileResponse(path, media_type="video/mp4", headers={"Cache-Control": "no-store"})
