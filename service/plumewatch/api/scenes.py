"""`/api/v1/scenes`."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Limit, TheHub, Who
from plumewatch.hub.scenes import NewScene, Scene
from plumewatch.hub.schemas.records import Page

router = APIRouter(prefix="/api/v1/scenes", tags=["Scenes"])


class GeoJson(JSONResponse):
    media_type = "application/geo+json"


@router.post("", status_code=202)
def scan_scene(hub: TheHub, who: Who, scene: NewScene) -> Scene:
    """Queue a Sentinel-2 scene. It ends as the event `scene.scanned` or `scene.failed`."""
    return hub.scenes.add(scene, who.name)


@router.get("")
def list_scenes(hub: TheHub, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT) -> Page[Scene]:
    """Newest first."""
    return hub.scenes.page(cursor, limit)


@router.get("/{scene_id}")
def get_scene(hub: TheHub, scene_id: str) -> Scene:
    return hub.scenes.get(scene_id)


@router.get("/{scene_id}/plumes.geojson", response_class=GeoJson)
def get_plumes(hub: TheHub, scene_id: str) -> GeoJson:
    """What `plumewatch scan` writes."""
    return GeoJson(hub.scenes.plumes(scene_id))


@router.delete("/{scene_id}", status_code=204)
def delete_scene(hub: TheHub, who: Who, scene_id: str) -> None:
    """A scan that is not over is given up. The scene's files are left alone."""
    hub.scenes.delete(scene_id, who.name)
