"""`/api/v1/scenes`."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from plumewatch.api.parameters import DEFAULT_LIMIT, Limit, PageCursor, TheHub, Who
from plumewatch.api.roles import ADMIN, OPERATOR, VIEWER
from plumewatch.hub.scenes import NewScene, Scene
from plumewatch.hub.schemas.common import Page

router = APIRouter(prefix="/api/v1/scenes", tags=["Scenes"])


class GeoJson(JSONResponse):
    media_type = "application/geo+json"


@router.post("", dependencies=[OPERATOR], status_code=202)
def scan_scene(hub: TheHub, who: Who, scene: NewScene) -> Scene:
    """Queue a Sentinel-2 scene. It ends as the event `scene.scanned` or `scene.failed`."""
    return hub.scenes.add(scene, who.name)


@router.get("", dependencies=[VIEWER])
def list_scenes(
    hub: TheHub, cursor: PageCursor = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Scene]:
    """List the scenes, newest first."""
    return hub.scenes.page(cursor, limit)


@router.get("/{scene_id}", dependencies=[VIEWER])
def get_scene(hub: TheHub, scene_id: str) -> Scene:
    """Get one scene, with the state of its scan."""
    return hub.scenes.get(scene_id)


@router.get("/{scene_id}/plumes.geojson", dependencies=[VIEWER], response_class=GeoJson)
def get_plumes(hub: TheHub, scene_id: str) -> GeoJson:
    """Get a scanned scene's plumes, as the GeoJSON that `plumewatch scan` writes."""
    return GeoJson(hub.scenes.plumes(scene_id))


@router.delete("/{scene_id}", dependencies=[ADMIN], status_code=204)
def delete_scene(hub: TheHub, who: Who, scene_id: str) -> None:
    """Forget a scene, and give up its scan if that is not over. Its files are left alone."""
    hub.scenes.delete(scene_id, who.name)
