"""`/api/v1/held-back` and `/api/v1/look-alikes`."""

from typing import Annotated

from fastapi import APIRouter, Query

from plumewatch.api.parameters import DEFAULT_LIMIT, Jpeg, Limit, PageCursor, TheHub, Who
from plumewatch.api.roles import ADMIN, VIEWER
from plumewatch.hub.schemas.common import Page
from plumewatch.hub.schemas.look_alikes import HeldBackCandidate, LookAlike, LookAlikeFilter

router = APIRouter(prefix="/api/v1", tags=["Verifier"])


class LookAlikeQuery(LookAlikeFilter):
    """The filters and the page of a list of look-alikes."""

    cursor: PageCursor = None
    limit: Limit = DEFAULT_LIMIT


@router.get("/held-back", dependencies=[VIEWER])
def list_held_back(
    hub: TheHub,
    camera_id: str | None = None,
    cursor: PageCursor = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[HeldBackCandidate]:
    """List what would have alerted but for the verifier or a learnt look-alike, newest first."""
    return hub.held_back.page(camera_id, cursor, limit)


@router.get("/held-back/{candidate_id}/crop.jpg", dependencies=[VIEWER], response_class=Jpeg)
def get_held_back_crop(hub: TheHub, candidate_id: str) -> Jpeg:
    """Get the crop that the verifier saw, with the candidate's box."""
    return Jpeg(hub.held_back.crop(candidate_id))


@router.get("/look-alikes", dependencies=[VIEWER])
def list_look_alikes(hub: TheHub, query: Annotated[LookAlikeQuery, Query()]) -> Page[LookAlike]:
    """List what `false` verdicts have offered and what cameras have learnt, newest first."""
    return hub.look_alikes.page(query.cursor, query.limit, query)


@router.get("/look-alikes/{look_alike_id}", dependencies=[VIEWER])
def get_look_alike(hub: TheHub, look_alike_id: str) -> LookAlike:
    """Get one look-alike."""
    return hub.look_alikes.get(look_alike_id)


@router.get("/look-alikes/{look_alike_id}/crop.jpg", dependencies=[VIEWER], response_class=Jpeg)
def get_look_alike_crop(hub: TheHub, look_alike_id: str) -> Jpeg:
    """Get the crop that the verifier saw, with the look-alike's box."""
    return Jpeg(hub.look_alikes.crop(look_alike_id))


@router.post("/look-alikes/{look_alike_id}/learn", dependencies=[ADMIN])
def learn_look_alike(hub: TheHub, who: Who, look_alike_id: str) -> LookAlike:
    """Agree to an offer: from now on, the same look in the same place stays quiet."""
    return hub.look_alikes.learn(look_alike_id, who.name)


@router.delete("/look-alikes/{look_alike_id}", dependencies=[ADMIN], status_code=204)
def delete_look_alike(hub: TheHub, who: Who, look_alike_id: str) -> None:
    """Decline an offer, or undo what was learnt."""
    hub.look_alikes.delete(look_alike_id, who.name)
