"""`DELETE /api/v1/alerts/{id}`."""

from fastapi import APIRouter

from plumewatch.api.parameters import TheHub, Who

router = APIRouter(prefix="/api/v1/alerts", tags=["Alerts"])


@router.delete("/{alert_id}", status_code=204)
def delete_alert(hub: TheHub, who: Who, alert_id: str) -> None:
    """Delete a resolved alert and its evidence. Nothing else removes one that is judged `real`."""
    hub.pruner.delete_alert(hub.alerts, alert_id, who.name)
