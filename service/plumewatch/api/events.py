"""`/api/v1/events`, the WebSocket."""

import asyncio
import contextlib

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from plumewatch.api.auth import BROWSER_PROTOCOL
from plumewatch.api.parameters import TheHub
from plumewatch.hub.feed import Feed, Place

router = APIRouter()


@router.websocket("/api/v1/events")
async def events(hub: TheHub, socket: WebSocket, since: str | None = None) -> None:
    if since is not None and not (since.isascii() and since.isdigit() and len(since) <= 18):
        detail = "since: must be 0, or the seq of an event"
        await socket.send_denial_response(JSONResponse({"detail": detail}, 422))
        return
    # The place is taken first, so a client that is connected can miss nothing.
    place, first = await asyncio.to_thread(hub.feed.open, None if since is None else int(since))
    # A browser drops the connection unless one of the subprotocols it offered comes back.
    offered = socket.scope.get("subprotocols", [])
    await socket.accept(
        BROWSER_PROTOCOL if BROWSER_PROTOCOL in offered else next(iter(offered), None)
    )
    async with asyncio.TaskGroup() as group:
        sender = group.create_task(_send(socket, hub.feed, place, first))
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass
        sender.cancel()


async def _send(socket: WebSocket, feed: Feed, place: Place, messages: list[str]) -> None:
    """Send at the subscriber's own pace. Nothing queues up for it: it only has a place."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    # uvicorn raises RuntimeError for a send that crosses with its own close.
    gone = contextlib.suppress(WebSocketDisconnect, RuntimeError)
    with gone, feed.waking(lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            for message in messages:
                await socket.send_text(message)
            news.clear()
            recent = feed.read_recent(place)
            messages = await asyncio.to_thread(feed.read_old, place) if recent is None else recent
            if recent == []:
                await news.wait()
