"""`/api/v1/channels`."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from plumewatch.api.parameters import TheHub, Who
from plumewatch.api.roles import ADMIN
from plumewatch.delivery.results import Result
from plumewatch.delivery.settings import ChannelSettings
from plumewatch.hub.schemas.channels import Channel, MadeChannel
from plumewatch.hub.schemas.common import Page

router = APIRouter(prefix="/api/v1/channels", tags=["Channels"], dependencies=[ADMIN])


@router.post("", status_code=201)
def add_channel(hub: TheHub, who: Who, settings: ChannelSettings) -> MadeChannel:
    """Add a channel, which gets the events from now on."""
    return hub.channels.add(settings, who.name)


@router.get("")
def list_channels(hub: TheHub) -> Page[Channel]:
    """List the channels."""
    return Page(items=hub.channels.all(), next=None)


@router.get("/{channel_id}")
def get_channel(hub: TheHub, channel_id: str) -> Channel:
    """Get one channel."""
    return hub.channels.get(channel_id)


@router.patch("/{channel_id}")
def change_channel(
    hub: TheHub,
    who: Who,
    channel_id: str,
    changes: Annotated[dict[str, Any], Body(examples=[{"labels": ["fire"]}])],
) -> Channel:
    """Change any of a channel's fields but `kind`. Those that are left out stay."""
    return hub.channels.change(channel_id, changes, who.name)


@router.delete("/{channel_id}", status_code=204)
def delete_channel(hub: TheHub, who: Who, channel_id: str) -> None:
    """Remove a channel. A relay is switched off, and Home Assistant's sensors are removed.

    A relay that does not answer comes back in the list as `retired`, until it is off or that is
    deleted too.
    """
    hub.channels.delete(channel_id, who.name)


@router.post("/{channel_id}/test")
def test_channel(hub: TheHub, channel_id: str) -> Result:
    """Send a test, and wait for the outcome. A relay is switched on for a second."""
    return hub.channels.test(channel_id)


@router.post("/{channel_id}/parked/{event_id}/send")
def send_again(hub: TheHub, who: Who, channel_id: str, event_id: str) -> Result:
    """Send a refused event once more, and wait for the outcome. Once taken, it leaves `parked`.

    One that is no longer true, such as the alarm of an alert that is over, gets a 409.
    """
    return hub.channels.send_again(channel_id, event_id, who.name)
