"""`/api/v1/held-back`."""

from fastapi import APIRouter

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Jpeg, Limit, TheHub
from plumewatch.api.roles import VIEWER
from plumewatch.hub.schemas.records import HeldBackCandidate, Page

router = APIRouter(prefix="/api/v1/held-back", tags=["Verifier"])


@router.get("", dependencies=[VIEWER])
def list_held_back(
    hub: TheHub, camera_id: str | None = None, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT
) -> Page[HeldBackCandidate]:
    """List what would have alerted but for the verifier or a learnt look-alike, newest first."""
    return hub.held_back.page(camera_id, cursor, limit)


@router.get("/{candidate_id}/crop.jpg", dependencies=[VIEWER], response_class=Jpeg)
def get_held_back_crop(hub: TheHub, candidate_id: str) -> Jpeg:
    """Get the crop that the verifier saw, with the candidate's box."""
    return Jpeg(hub.held_back.crop(candidate_id))
