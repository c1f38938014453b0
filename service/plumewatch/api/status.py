"""Health, readiness, statistics and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from plumewatch.api.parameters import TheHub
from plumewatch.api.refusals import Refusal
from plumewatch.api.roles import METRICS, VIEWER
from plumewatch.errors import UnavailableError
from plumewatch.hub.monitoring.stats import Stats

router = APIRouter(tags=["Status"])
probes = APIRouter(tags=["Status"])


@probes.get("/healthz")
async def health() -> dict[str, str]:
    """Check that the process answers."""
    return {"status": "ok"}


@probes.get("/readyz", responses={503: {"model": Refusal}})
async def readiness(hub: TheHub) -> dict[str, str]:
    """Check that the model is loaded and that alerts can be stored. Cameras do not count."""
    if problems := hub.problems():
        raise UnavailableError("; ".join(problems))
    return {"status": "ready"}


@router.get("/api/v1/stats", dependencies=[VIEWER])
def stats(hub: TheHub) -> Stats:
    """Get the statistics that the `stats` event carries."""
    return hub.stats()


@router.get("/metrics", dependencies=[METRICS], response_class=PlainTextResponse)
def metrics(hub: TheHub) -> Response:
    """Get the metrics, in Prometheus' text format."""
    return Response(hub.metrics.render(hub.stats()), media_type=CONTENT_TYPE_PLAIN_0_0_4)
