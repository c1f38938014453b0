"""`/api/v1/events`, the WebSocket."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect

from plumewatch.api.auth import BROWSER_PROTOCOL
from plumewatch.api.parameters import TheHub, Who
from plumewatch.api.roles import VIEWER
from plumewatch.hub.auth.tokens import Caller
from plumewatch.store.event_log import Cursor, EventLog

router = APIRouter()


MAX_SOCKETS = 500
_POLICY_VIOLATION = 1008
_READ_RETRY_S = 0.2
"""The wait before old events are read again, while the database gives none."""


class Sockets:
    """The open WebSockets, each with the token or session that opened it."""

    def __init__(self) -> None:
        self._closers: dict[Callable[[], object], Caller] = {}

    def __len__(self) -> int:
        return len(self._closers)

    @contextlib.contextmanager
    def registered(self, caller: Caller) -> Iterator[asyncio.Event]:
        """Count a socket as open, and give an event that is set when its token or session ends."""
        loop, revoked = asyncio.get_running_loop(), asyncio.Event()
        closer = partial(loop.call_soon_threadsafe, revoked.set)
        self._closers[closer] = caller
        try:
            yield revoked
        finally:
            del self._closers[closer]

    def close_all_of(self, ended_id: str) -> None:
        """Close the sockets of a token or session that has ended. Any thread may call this."""
        for closer, owner in self._closers.copy().items():
            if ended_id in (owner.id, owner.session_id):
                closer()


@router.websocket("/api/v1/events", dependencies=[VIEWER])
async def events(hub: TheHub, who: Who, socket: WebSocket, since: str | None = None) -> None:
    """Send the events after `since`, or else the open alerts and faults, and then each new one."""
    sockets: Sockets = socket.app.state.sockets
    if len(sockets) >= MAX_SOCKETS:
        raise HTTPException(503, f"a service takes {MAX_SOCKETS} WebSockets at most")
    if since is not None and not (since.isascii() and since.isdigit() and len(since) <= 18):
        raise HTTPException(422, "since: must be 0, or the seq of an event")
    with sockets.registered(who) as revoked:
        await _serve(socket, hub.event_log, None if since is None else int(since), revoked)


async def _serve(
    socket: WebSocket, event_log: EventLog, since: int | None, revoked: asyncio.Event
) -> None:
    # The cursor is taken first, so a client that is connected can miss nothing.
    cursor, first = await asyncio.to_thread(event_log.open, since)
    # A browser drops the connection unless one of the subprotocols it offered comes back.
    offered = socket.scope.get("subprotocols", [])
    protocol = BROWSER_PROTOCOL if BROWSER_PROTOCOL in offered else next(iter(offered), None)
    await socket.accept(protocol)
    async with asyncio.TaskGroup() as group:
        sender = group.create_task(_send(socket, event_log, cursor, first))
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
        await socket.close(_POLICY_VIOLATION, "the token was revoked")


async def _send(
    socket: WebSocket, event_log: EventLog, cursor: Cursor, messages: list[str]
) -> None:
    """Send events at the subscriber's own pace. Nothing queues up for it: it has only a cursor."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    # uvicorn raises RuntimeError for a send that crosses with its own close.
    gone = contextlib.suppress(WebSocketDisconnect, RuntimeError)
    with gone, event_log.waking(lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            for message in messages:
                await socket.send_text(message)
            news.clear()
            recent = event_log.read_recent(cursor)
            messages = (
                await asyncio.to_thread(event_log.read_old, cursor) if recent is None else recent
            )
            if recent == []:
                await news.wait()
            elif not messages:
                await asyncio.sleep(_READ_RETRY_S)
