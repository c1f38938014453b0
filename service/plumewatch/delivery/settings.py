"""The kinds of channel.

A new kind is one module in `senders/`, with its settings and its sender, and one name here.
"""

from typing import Annotated

from pydantic import Field

from plumewatch.delivery.senders.apprise import AppriseSettings
from plumewatch.delivery.senders.mqtt import MqttSettings
from plumewatch.delivery.senders.relay import RelaySettings
from plumewatch.delivery.senders.webhook import WebhookSettings

ChannelSettings = Annotated[
    WebhookSettings | RelaySettings | MqttSettings | AppriseSettings, Field(discriminator="kind")
]
