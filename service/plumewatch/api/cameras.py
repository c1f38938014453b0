"""`/api/v1/cameras`."""

from fastapi import APIRouter

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Jpeg, Limit, TheHub
from plumewatch.hub.records import Camera, CameraChange, NewCamera, Page, SuggestedZone

router = APIRouter(prefix="/api/v1/cameras", tags=["Cameras"])


@router.post("", status_code=201)
def add_camera(hub: TheHub, camera: NewCamera) -> Camera:
    """Registering never connects: a wrong password or path shows afterwards, as a fault."""
    return hub.cameras.add(camera)


@router.get("")
def list_cameras(hub: TheHub, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT) -> Page[Camera]:
    """Oldest first."""
    return hub.cameras.page(cursor, limit)


@router.get("/{camera_id}")
def get_camera(hub: TheHub, camera_id: str) -> Camera:
    return hub.cameras.get(camera_id)


@router.patch("/{camera_id}")
def change_camera(hub: TheHub, camera_id: str, change: CameraChange) -> Camera:
    """A new URL, password, transport or preset reconnects at once. Its open alerts carry on."""
    return hub.cameras.change(camera_id, change)


@router.delete("/{camera_id}", status_code=204)
def delete_camera(hub: TheHub, camera_id: str) -> None:
    """Its alerts are resolved, and stay in the history."""
    hub.cameras.delete(camera_id)


@router.get("/{camera_id}/snapshot.jpg", response_class=Jpeg)
def get_live_picture(hub: TheHub, camera_id: str) -> Jpeg:
    """The newest analysed frame. A camera that is not online gives 503, never an old picture."""
    return Jpeg(hub.snapshot(camera_id))


@router.get("/{camera_id}/suggested-zones")
def get_suggested_zones(hub: TheHub, camera_id: str) -> Page[SuggestedZone]:
    """Places where three or more alerts were judged false or harmless, and none real."""
    return Page(items=hub.cameras.suggested_zones(camera_id), next=None)
