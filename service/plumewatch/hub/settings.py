"""A service's settings. The commands' options, variables and help are made from this model."""

import re
from pathlib import Path
from typing import Any, Self

import platformdirs
from pydantic import Field, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from plumewatch.assets import SCENE_MODEL, SHIPPED_MODEL, SHIPPED_VERIFIER
from plumewatch.errors import InputError
from plumewatch.judgement.rules import Rules
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Batching, WorkerConfig

TOKEN_VARIABLE = "PLUMEWATCH_TOKEN"
"""The variable with the owner's token. It is no option, since others can read a command line."""
ADDRESS_FILE = "address"
"""The file in the data folder that holds a running service's URL, as this machine reaches it."""

_SHIPPED = "the shipped one"
_WEEK_S = 7 * 86_400


def _setting(
    default: object, text: str, shown: str | None = None, panel: str | None = None, **more: Any
) -> Any:
    """A described field. `--help` lists it in `panel`, and says `shown` for its default."""
    in_help: dict[str, Any] = {"show_default": shown or True, "rich_help_panel": panel}
    return Field(default, description=text, json_schema_extra=in_help, **more)


def _tuning(default: float, text: str, ge: float = 1, le: float = _WEEK_S) -> Any:
    """A number that few sites change. Its limits are by default those of a duration."""
    return _setting(default, text, panel="Tuning", ge=ge, le=le)


class Settings(BaseSettings):
    """How a service is set up. The field `data_dir` is `--data-dir` and PLUMEWATCH_DATA_DIR."""

    model_config = SettingsConfigDict(
        env_prefix="PLUMEWATCH_", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    host: str = _setting("127.0.0.1", "Where to listen; 0.0.0.0 is every interface.")
    port: int = _setting(8000, "0 takes any free port.", ge=0, le=65535)
    data_dir: Path = _setting(
        platformdirs.user_data_path("plumewatch"), "For the database, evidence and token."
    )
    model: Path = _setting(SHIPPED_MODEL, "An ONNX model.", _SHIPPED)
    verifier: Path | None = _setting(
        SHIPPED_VERIFIER, "The ONNX model that judges candidates.", _SHIPPED
    )
    verify: bool = _setting(True, "Use the verifier; without it the detector decides.")
    device: Device = _setting(Device.AUTO, "A GPU that is named here must work.")
    media_dir: Path | None = _setting(None, "Allow file:// cameras and scenes inside this folder.")
    scene_model: Path = _setting(SCENE_MODEL, "For Sentinel-2 scenes.", _SHIPPED)
    database_url: str | None = _setting(
        None, "postgresql://… or sqlite:///…", "SQLite in data-dir", repr=False
    )
    key_file: Path | None = _setting(
        None, "The key to the stored passwords.", "secret.key in data-dir"
    )

    ray: str | None = _setting(
        None, "Run the workers on the Ray cluster with this head, host:port."
    )
    worker_cores: int = _setting(4, "On Ray: the most cores of a CPU worker.", ge=1, le=256)
    worker_cameras: int | None = _setting(None, "On Ray: its most cameras.", "by its load", ge=1)

    public_url: str | None = _setting(None, "Where people reach it, for links in messages.")
    tls_cert: Path | None = _setting(None, "Speak HTTPS with this PEM file.")
    tls_key: Path | None = _setting(None, "Its key, if that is a file apart.")
    metrics_token_file: Path | None = _setting(None, "A token that may read /metrics alone.")
    heartbeat_url: str | None = _setting(
        None, "Call this again and again while cameras are watched.", repr=False
    )
    heartbeat_s: float = _tuning(30.0, "Call --heartbeat-url at this interval.")

    keep_days: float = _setting(90.0, "Delete what ended longer ago.", ge=1, le=36_500)
    keep_gb: float = _setting(10.0, "Room for evidence; the oldest goes first.", ge=0)

    resolve_after_s: float = _tuning(
        Rules.resolve_after_s, "Resolve an alert after seeing nothing for this long."
    )
    remind_after_s: float = _tuning(300.0, "Repeat an open alert at this interval.")
    acknowledge_for_s: float = _tuning(1800.0, "Reopen an alert that outlasts its acknowledgement.")
    dismiss_for_s: float = _tuning(3600.0, "Keep what was judged false or harmless quiet.", ge=0)

    patrol_s: float | None = _setting(
        None,
        "Look at a quiet camera this often. Under its keyframe gap, every frame is decoded.",
        "2, or 1 with NVDEC",
        ge=0.02,
        le=4,
    )
    workers: int | None = _setting(None, "Processes for cameras.", "1, or 1 a GPU", ge=1, le=64)
    nvdec: bool = _setting(WorkerConfig.nvdec, "On a GPU, decode there too.")
    batch_deadline_s: float = _tuning(
        Batching.deadline_s, "Longest wait for a batch to fill.", ge=0, le=1
    )
    batch_size: int = _tuning(Batching.size, "Most frames in a batch.", le=64)

    lost_leadership: bool = Field(default=False, exclude=True)
    """Whether the hub starts again as a standby, after another took over. It is no option."""

    @classmethod
    def settings_customise_sources(
        cls, *_: Any, **sources: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Take only what is passed in: each command reads the variables of its own options.

        `plumewatch demo` would otherwise put its samples into a real site's database.
        """
        return (sources["init_settings"],)

    @model_validator(mode="before")
    @classmethod
    def _drop_unused_verifier(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given if given.get("verify", True) else given | {"verifier": None}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ray and self.workers:
            raise InputError(
                "on Ray each node has its own workers: use --worker-cores, not --workers"
            )
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key needs --tls-cert")
        if self.public_url and not re.fullmatch(r"https?://[^\s#?@]+", self.public_url):
            raise InputError("--public-url must look like https://fire.example.org")
        if not self.host:
            raise InputError("--host is empty; 0.0.0.0 listens on every interface")
        return self

    @property
    def rules(self) -> Rules:
        return Rules(resolve_after_s=self.resolve_after_s)

    @property
    def batching(self) -> Batching:
        return Batching(self.batch_size, self.batch_deadline_s)


DEFAULTS = Settings()


def checked_token(text: str, origin: str) -> str:
    """Return a typed or saved token without its white space, or refuse one unfit for a header."""
    if not re.fullmatch(r"[!-~]+", text.strip()):
        raise InputError(f"the token in {origin} must be ASCII letters, digits and symbols")
    return text.strip()
