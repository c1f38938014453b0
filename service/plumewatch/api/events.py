"""`/api/v1/events`, the WebSocket."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from plumewatch.api.auth import BROWSER_PROTOCOL
from plumewatch.api.parameters import TheHub, Who
from plumewatch.hub.auth.tokens import Caller
from plumewatch.store.event_log import Cursor, EventLog

router = APIRouter()


MAX_SOCKETS = 500
_REVOKED = 1008
_AWAY_RETRY_S = 0.2


class Sockets:
    """The open ones, by their tokens and sessions."""

    def __init__(self) -> None:
        self._closers: dict[Callable[[], object], Caller] = {}

    def __len__(self) -> int:
        return len(self._closers)

    @contextlib.contextmanager
    def holding(self, caller: Caller) -> Iterator[asyncio.Event]:
        """The event is set if the token is revoked, or the session ends."""
        loop, revoked = asyncio.get_running_loop(), asyncio.Event()
        closer = partial(loop.call_soon_threadsafe, revoked.set)
        self._closers[closer] = caller
        try:
            yield revoked
        finally:
            del self._closers[closer]

    def close_all_of(self, ended_id: str) -> None:
        """From any thread."""
        for closer, owner in self._closers.copy().items():
            if ended_id in (owner.id, owner.session_id):
                closer()


@router.websocket("/api/v1/events")
async def events(hub: TheHub, who: Who, socket: WebSocket, since: str | None = None) -> None:
    sockets: Sockets = socket.app.state.sockets
    if len(sockets) >= MAX_SOCKETS:
        detail = f"a service takes {MAX_SOCKETS} WebSockets at most"
        await socket.send_denial_response(JSONResponse({"detail": detail}, 503))
        return
    if since is not None and not (since.isascii() and since.isdigit() and len(since) <= 18):
        detail = "since: must be 0, or the seq of an event"
        await socket.send_denial_response(JSONResponse({"detail": detail}, 422))
        return
    with sockets.holding(who) as revoked:
        await _serve(socket, hub.event_log, None if since is None else int(since), revoked)


async def _serve(
    socket: WebSocket, event_log: EventLog, since: int | None, revoked: asyncio.Event
) -> None:
    # The place is taken first, so a client that is connected can miss nothing.
    place, first = await asyncio.to_thread(event_log.open, since)
    # A browser drops the connection unless one of the subprotocols it offered comes back.
    offered = socket.scope.get("subprotocols", [])
    await socket.accept(
        BROWSER_PROTOCOL if BROWSER_PROTOCOL in offered else next(iter(offered), None)
    )
    async with asyncio.TaskGroup() as group:
        sender = group.create_task(_send(socket, event_log, place, first))
        closer = group.create_task(_close_when(revoked, socket, sender))
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass
        sender.cancel()
        closer.cancel()


async def _close_when(
    revoked: asyncio.Event, socket: WebSocket, sender: asyncio.Task[None]
) -> None:
    await revoked.wait()
    sender.cancel()
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(_REVOKED, "the token was revoked")


async def _send(socket: WebSocket, event_log: EventLog, place: Cursor, messages: list[str]) -> None:
    """Send at the subscriber's own pace. Nothing queues up for it: it only has a place."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    # uvicorn raises RuntimeError for a send that crosses with its own close.
    gone = contextlib.suppress(WebSocketDisconnect, RuntimeError)
    with gone, event_log.waking(lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            for message in messages:
                await socket.send_text(message)
            news.clear()
            recent = event_log.read_recent(place)
            messages = (
                await asyncio.to_thread(event_log.read_old, place) if recent is None else recent
            )
            if recent == []:
                await news.wait()
            elif not messages:
                await asyncio.sleep(_AWAY_RETRY_S)
