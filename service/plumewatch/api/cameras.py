"""`/api/v1/cameras`."""

from fastapi import APIRouter, HTTPException

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Jpeg, Limit, TheHub, Who
from plumewatch.hub.records import (
    Camera,
    CameraChange,
    Connection,
    NewCamera,
    Page,
    Probe,
    SuggestedZone,
)
from plumewatch.hub.tokens import Role

router = APIRouter(prefix="/api/v1/cameras", tags=["Cameras"])


@router.post("", status_code=201)
def add_camera(hub: TheHub, who: Who, camera: NewCamera) -> Camera:
    """Registering never connects: a wrong password or path shows afterwards, as a fault."""
    return hub.cameras.add(camera, who.name)


@router.get("")
def list_cameras(hub: TheHub, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT) -> Page[Camera]:
    """Oldest first."""
    return hub.cameras.page(cursor, limit)


@router.post("/probe")
def probe_camera(hub: TheHub, connection: Connection) -> Probe:
    """Try a URL without saving it. It waits for two keyframes, and 12 s at most for each."""
    return hub.probe(connection)


@router.get("/{camera_id}")
def get_camera(hub: TheHub, camera_id: str) -> Camera:
    return hub.cameras.get(camera_id)


@router.patch("/{camera_id}")
def change_camera(hub: TheHub, who: Who, camera_id: str, change: CameraChange) -> Camera:
    """A new URL, password, transport or preset reconnects at once. Its open alerts carry on."""
    if change.model_fields_set - {"snooze_s"} and not who.role.covers(Role.ADMIN):
        raise HTTPException(403, "an operator may change only snooze_s")
    return hub.cameras.change(camera_id, change, who.name)


@router.delete("/{camera_id}", status_code=204)
def delete_camera(hub: TheHub, who: Who, camera_id: str) -> None:
    """Its alerts are resolved, and stay in the history."""
    hub.cameras.delete(camera_id, who.name)


@router.get("/{camera_id}/snapshot.jpg", response_class=Jpeg)
def get_live_picture(hub: TheHub, camera_id: str) -> Jpeg:
    """The newest analysed frame. A camera that is not online gives 503, never an old picture."""
    return Jpeg(hub.snapshot(camera_id))


@router.get("/{camera_id}/suggested-zones")
def get_suggested_zones(hub: TheHub, camera_id: str) -> Page[SuggestedZone]:
    """Places where three or more alerts were judged false or harmless, and none real."""
    return Page(items=hub.cameras.suggested_zones(camera_id), next=None)


@router.post("/{camera_id}/accept-view")
def accept_view(hub: TheHub, who: Who, camera_id: str) -> Camera:
    """It was turned or refocused on purpose: what it shows now becomes its usual view."""
    return hub.cameras.accept_view(camera_id, who.name)
