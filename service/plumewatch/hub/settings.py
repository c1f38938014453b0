"""How a service is set up. `plumewatch serve` takes its defaults from here."""

from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.vision.devices import Device
from plumewatch.watch.rules import Rules
from plumewatch.worker.messages import Batching


@dataclass(frozen=True)
class AlertTimes:
    remind_after_s: float = 300.0
    """An open alert is announced again at this interval."""
    acknowledge_for_s: float = 1800.0
    """An alert that outlasts its acknowledgement by this long is open again."""
    dismiss_for_s: float = 3600.0
    """What was resolved as false or harmless stays quiet for this long."""


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    data_dir: Path = platformdirs.user_data_path("plumewatch")  # noqa: RUF009 (a Path is immutable)
    model: Path = SHIPPED_MODEL
    device: Device = Device.AUTO
    media_dir: Path | None = None
    database_url: str | None = field(default=None, repr=False)
    rules: Rules = field(default_factory=Rules)
    batching: Batching = field(default_factory=Batching)
    times: AlertTimes = field(default_factory=AlertTimes)
