"""`/api/v1/cameras`."""

import json
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from plumewatch.api.parameters import (
    DEFAULT_LIMIT,
    TAKES_UPLOAD,
    Jpeg,
    Limit,
    PageCursor,
    TheHub,
    Upload,
    Who,
)
from plumewatch.api.roles import ADMIN, OPERATOR, VIEWER
from plumewatch.cameras.makes import MAKES, Make
from plumewatch.hub.auth.tokens import Caller, Role
from plumewatch.hub.cameras.importing import Imported
from plumewatch.hub.cameras.rows import without_paths
from plumewatch.hub.schemas.cameras import (
    Camera,
    CameraChange,
    Connection,
    Drill,
    NewCamera,
    NewDrill,
    Probe,
    SuggestedZone,
)
from plumewatch.hub.schemas.common import Page

router = APIRouter(prefix="/api/v1/cameras", tags=["Cameras"])

_MAX_SHEET_BYTES = 1_000_000


@router.post("", dependencies=[ADMIN], status_code=201)
def add_camera(hub: TheHub, who: Who, camera: NewCamera) -> Camera:
    """Add a camera without connecting: a wrong password or path shows afterwards, as a fault."""
    return hub.cameras.add(camera, who.name)


@router.get("", dependencies=[VIEWER])
def list_cameras(
    hub: TheHub, who: Who, cursor: PageCursor = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Camera]:
    """List the cameras, oldest first."""
    page = hub.cameras.page(cursor, limit)
    return Page(items=[_shown_to(who, camera) for camera in page.items], next=page.next)


@router.post("/probe", dependencies=[ADMIN])
def probe_camera(hub: TheHub, connection: Connection) -> Probe:
    """Try a URL without saving it. It waits for two keyframes, and 12 s at most for each."""
    return hub.inspector.probe(connection)


@router.post(
    "/import", dependencies=[ADMIN], openapi_extra=TAKES_UPLOAD, max_body_size=_MAX_SHEET_BYTES
)
def import_cameras(hub: TheHub, who: Who, file: Upload) -> Imported:
    """Add the cameras of a CSV file or a workbook, with a result for each row.

    A password is tried on one camera first. If that refuses it, no row that has it is added.
    """
    return hub.inspector.import_cameras(file, who.name)


@router.get("/makes", dependencies=[VIEWER])
def list_makes() -> Page[Make]:
    """List the makes of camera, with the templates of their URLs."""
    return Page(items=list(MAKES), next=None)


@router.get("/{camera_id}", dependencies=[VIEWER])
def get_camera(hub: TheHub, who: Who, camera_id: str) -> Camera:
    """Get one camera. Only an admin sees the path of its URL."""
    return _shown_to(who, hub.cameras.get(camera_id))


@router.patch("/{camera_id}", dependencies=[OPERATOR])
def change_camera(hub: TheHub, who: Who, camera_id: str, change: CameraChange) -> Camera:
    """Change a camera. An operator may change only `snooze_s`.

    A new URL, password, transport or preset reconnects at once. Its open alerts carry on.
    """
    if change.model_fields_set - {"snooze_s"} and not who.role.covers(Role.ADMIN):
        raise HTTPException(403, "an operator may change only snooze_s")
    return _shown_to(who, hub.cameras.change(camera_id, change, who.name))


@router.delete("/{camera_id}", dependencies=[ADMIN], status_code=204)
def delete_camera(hub: TheHub, who: Who, camera_id: str) -> None:
    """Remove a camera. Its alerts are resolved, and stay in the history."""
    hub.cameras.delete(camera_id, who.name)


@router.get("/{camera_id}/snapshot.jpg", dependencies=[VIEWER], response_class=Jpeg)
def get_live_picture(
    hub: TheHub,
    camera_id: str,
    width: Annotated[int | None, Query(ge=16, le=16_384, description="At most.")] = None,
    watch: Annotated[bool, Query(description="Look 4 times a second, for the next 3 s.")] = False,
) -> Jpeg:
    """Get the newest analysed frame. A camera that sends none gives 503, never an old picture.

    The header `Plumewatch-Look` holds `{"age_s", "detections"}` as JSON.
    """
    live = hub.inspector.snapshot(camera_id, width, watch)
    # A proxy refuses a long header.
    look = {"age_s": round(live.age_s, 3), "detections": [*map(asdict, live.detections[:20])]}
    return Jpeg(live.jpeg, headers={"Plumewatch-Look": json.dumps(look)})


@router.post("/{camera_id}/drill", dependencies=[ADMIN], status_code=202)
def start_drill(hub: TheHub, who: Who, camera_id: str, drill: NewDrill | None = None) -> Drill:
    """Play a sample fire in this camera's name. Its own stream stays watched."""
    return hub.drills.start(camera_id, drill or NewDrill(), who.name)


@router.get("/{camera_id}/suggested-zones", dependencies=[VIEWER])
def get_suggested_zones(hub: TheHub, camera_id: str) -> Page[SuggestedZone]:
    """List the places where three or more alerts were judged false or harmless, and none real."""
    return Page(items=hub.cameras.suggested_zones(camera_id), next=None)


@router.post("/{camera_id}/accept-view", dependencies=[OPERATOR])
def accept_view(hub: TheHub, who: Who, camera_id: str) -> Camera:
    """Take what a camera shows now as its usual view, after it was turned or refocused."""
    return _shown_to(who, hub.cameras.accept_view(camera_id, who.name))


def _shown_to(who: Caller, camera: Camera) -> Camera:
    """The camera as this caller may see it: a URL's path can hold a secret."""
    return camera if who.role.covers(Role.ADMIN) else without_paths(camera)
