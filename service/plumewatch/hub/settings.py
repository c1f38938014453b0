"""How a service is set up. `plumewatch serve` takes its defaults from here."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from plumewatch.assets import SCENE_MODEL, SHIPPED_MODEL, SHIPPED_VERIFIER
from plumewatch.errors import InputError
from plumewatch.judgement.rules import Rules
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Batching, WorkerConfig

TOKEN_VARIABLE = "PLUMEWATCH_TOKEN"
ADDRESS_FILE = "address"
"""In the data folder while a service runs on it: where this machine reaches that."""


@dataclass(frozen=True)
class AlertTimes:
    remind_after_s: float = 300.0
    """An open alert is announced again at this interval."""
    acknowledge_for_s: float = 1800.0
    """An alert that outlasts its acknowledgement by this long is open again."""
    dismiss_for_s: float = 3600.0
    """What was resolved as false or harmless stays quiet for this long."""


@dataclass(frozen=True)
class Retention:
    days: float = 90.0
    """Resolved alerts, events and the audit are deleted after this long, but for real ones."""
    evidence_gb: float = 10.0
    """Beyond this, the oldest resolved alerts lose their evidence. Real ones do not count."""
    held_back_days: float = 7.0
    """Candidates that were held back are deleted after this long, or after `days` if sooner."""


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    data_dir: Path = platformdirs.user_data_path("plumewatch")  # noqa: RUF009 (a Path is immutable)
    model: Path = SHIPPED_MODEL
    device: Device = Device.AUTO
    media_dir: Path | None = None
    scene_model: Path = SCENE_MODEL
    verifier: Path | None = SHIPPED_VERIFIER
    """None switches it off."""
    database_url: str | None = field(default=None, repr=False)
    key_file: Path | None = None
    """To the stored passwords. None is the one in the data folder."""
    rules: Rules = field(default_factory=Rules)
    batching: Batching = field(default_factory=Batching)
    patrol_s: float | None = None
    nvdec: bool = WorkerConfig.nvdec
    workers: int | None = None
    """None is one for each GPU, or one on the CPU."""
    times: AlertTimes = field(default_factory=AlertTimes)
    retention: Retention = field(default_factory=Retention)
    public_url: str | None = None
    """Where people reach the service, for the links in messages."""
    metrics_token_file: Path | None = None
    heartbeat_url: str | None = field(default=None, repr=False)
    heartbeat_s: float = 30.0
    tls_cert: Path | None = None
    tls_key: Path | None = None
    lost_leadership: bool = False
    """It starts again as a standby, perhaps because it cannot reach the database."""


def checked_token(text: str, origin: str) -> str:
    """A token as it was typed or saved, if it is fit for a header."""
    if not re.fullmatch(r"[!-~]+", text.strip()):
        raise InputError(f"the token in {origin} must be ASCII letters, digits and symbols")
    return text.strip()
