"""`/api/v1/alerts`."""

from fastapi import APIRouter

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Jpeg, Limit, TheHub
from plumewatch.hub.records import Alert, AlertChange, AlertState, Label, Page

router = APIRouter(prefix="/api/v1/alerts", tags=["Alerts"])


@router.get("")
def list_alerts(
    hub: TheHub,
    camera_id: str | None = None,
    state: AlertState | None = None,
    label: Label | None = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Alert]:
    """Newest first."""
    return hub.alerts.page(cursor, limit, camera_id=camera_id, state=state, label=label)


@router.get("/{alert_id}")
def get_alert(hub: TheHub, alert_id: str) -> Alert:
    return hub.alerts.get(alert_id)


@router.patch("/{alert_id}")
def change_alert(hub: TheHub, alert_id: str, change: AlertChange) -> Alert:
    """Acknowledge or resolve it, or give a verdict.

    A resolved fire that still burns alerts again, unless the verdict is `false` or `harmless`.
    """
    return hub.alerts.change(alert_id, change)


@router.get("/{alert_id}/snapshot.jpg", response_class=Jpeg)
def get_alert_snapshot(hub: TheHub, alert_id: str) -> Jpeg:
    """The frame that opened or last escalated it, with its boxes."""
    return Jpeg(hub.alerts.snapshot(alert_id))
