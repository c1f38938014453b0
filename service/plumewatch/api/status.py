"""Health, readiness, statistics and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from plumewatch.api.parameters import TheHub
from plumewatch.api.refusals import Refusal
from plumewatch.errors import UnavailableError
from plumewatch.hub.monitoring.stats import Stats

router = APIRouter(tags=["Status"])
probes = APIRouter(tags=["Status"])


@probes.get("/healthz")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz", responses={503: {"model": Refusal}})
async def readiness(hub: TheHub) -> dict[str, str]:
    """The model is loaded on its device, and alerts can be stored. Cameras do not count."""
    if problems := hub.problems():
        raise UnavailableError("; ".join(problems))
    return {"status": "ready"}


@router.get("/api/v1/stats")
def stats(hub: TheHub) -> Stats:
    """What the `stats` event carries."""
    return hub.stats()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(hub: TheHub) -> Response:
    """For Prometheus."""
    return Response(hub.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
