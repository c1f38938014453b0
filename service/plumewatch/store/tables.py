"""The tables. A change here needs a migration; a test compares the two."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    false,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from plumewatch.store.secret_columns import SecretJson, SecretText

# SQLite numbers rows only in a column of exactly this type, which there has 64 bits anyway.
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
_NEVER_REUSE = {"sqlite_autoincrement": True}


class UtcTime(TypeDecorator[datetime]):
    """A time, kept as UTC without a zone, which is all that SQLite can hold."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class SafeText(TypeDecorator[str]):
    """Text in which NUL is replaced for PostgreSQL, so that one cannot block the log."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value.replace("\0", "\ufffd") if value and dialect.name == "postgresql" else value


class Table(DeclarativeBase):
    """The base of all rows."""

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {str: SafeText, datetime: UtcTime}

    def values(self) -> dict[str, Any]:
        """The values of every column but the number that the database gives a row."""
        table = self.metadata.tables[self.__tablename__]
        columns = (c for c in table.columns if c is not table.autoincrement_column)
        return {column.name: getattr(self, column.name) for column in columns}

    def copy(self) -> Self:
        """A row to change, so that the original still holds if the change is refused."""
        return type(self)(**self.values())


class CameraRow(Table):
    """A camera. A new setting needs no column: `hub.cameras.rows` puts it in the options."""

    __tablename__ = "cameras"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    url: Mapped[str] = mapped_column(SecretText)
    username: Mapped[str | None]
    password: Mapped[str | None] = mapped_column(SecretText)
    transport: Mapped[str]
    paused: Mapped[bool]
    policy: Mapped[dict[str, Any]] = mapped_column(JSON, server_default="{}")
    schedule: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    snoozed_until: Mapped[datetime | None]
    verify_tls: Mapped[bool] = mapped_column(server_default=true())
    ca_certificate: Mapped[str | None]
    node_label: Mapped[str | None]
    options: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """The settings that have no column of their own, by name."""
    secret_options: Mapped[str | None] = mapped_column(SecretText)
    """The secret ones among those, as the text of a JSON object."""
    created_at: Mapped[datetime]


class AlertRow(Table):
    """An alert. It has a copy of its camera's name, since history outlives the camera."""

    __tablename__ = "alerts"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    camera_id: Mapped[str] = mapped_column(index=True)
    camera_name: Mapped[str]
    node: Mapped[str | None]
    label: Mapped[str]
    state: Mapped[str] = mapped_column(index=True)
    score: Mapped[float]
    box: Mapped[Sequence[float]] = mapped_column(JSON)
    flames: Mapped[Sequence[Sequence[float]]] = mapped_column(JSON)
    baseline: Mapped[dict[str, Any]] = mapped_column(JSON)
    """The `Baseline` from which its growth is counted."""
    muted: Mapped[bool] = mapped_column(server_default=false())
    drill: Mapped[bool] = mapped_column(server_default=false())
    sirens: Mapped[bool] = mapped_column(server_default=true())
    verdict: Mapped[str | None] = mapped_column(index=True)
    resolution: Mapped[str | None]
    opened_at: Mapped[datetime] = mapped_column(index=True)
    updated_at: Mapped[datetime]
    announced_at: Mapped[datetime]
    """When it last called for attention, or got it; reminders count from here."""
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    changed_by: Mapped[str | None]
    began_as_smoke: Mapped[bool] = mapped_column(server_default=false())
    announced: Mapped[bool] = mapped_column(server_default=true())
    reminders: Mapped[int] = mapped_column(server_default="0")
    resolved_at: Mapped[datetime | None] = mapped_column(index=True)
    dismissed_until: Mapped[datetime | None]
    verified: Mapped[bool] = mapped_column(server_default=false())
    peak_score: Mapped[float] = mapped_column(server_default="0")
    camera_changed: Mapped[bool] = mapped_column(server_default=false())
    """Whether its camera's view or settings were changed since its fire was last seen."""
    timeline: Mapped[list[dict[str, Any]]] = mapped_column(JSON, server_default="[]")
    """Its `TimelineEntry`s, which are here so that they are stored and deleted with it."""


class LookAlikeRow(Table):
    """Something that a false alert took for smoke or flame. It is an offer until `learnt_at`."""

    __tablename__ = "look_alikes"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    camera_id: Mapped[str] = mapped_column(index=True)
    alert_id: Mapped[str] = mapped_column(index=True)
    label: Mapped[str]
    box: Mapped[Sequence[float]] = mapped_column(JSON)
    liveliness: Mapped[float]
    logit: Mapped[float]
    features: Mapped[bytes]
    """The verifier's features, as little-endian float32."""
    verifier_sha256: Mapped[str]
    """The hash of the model file that gave the features."""
    jpeg: Mapped[bytes] = mapped_column(deferred=True)
    """Its crop, which is here since it outlasts its alert's evidence."""
    offered_at: Mapped[datetime]
    learnt_at: Mapped[datetime | None]
    learnt_by: Mapped[str | None]


class FaultRow(Table):
    """A fault that has not recovered yet."""

    __tablename__ = "faults"

    id: Mapped[str] = mapped_column(primary_key=True)
    camera_id: Mapped[str | None] = mapped_column(index=True)
    """Its camera, or None for a fault of the service."""
    channel_id: Mapped[str | None]
    reason: Mapped[str]
    message: Mapped[str]
    since: Mapped[datetime]


class EventRow(Table):
    """An entry of the event log."""

    __tablename__ = "events"
    __table_args__ = _NEVER_REUSE

    seq: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    type: Mapped[str]
    time: Mapped[datetime] = mapped_column(index=True)
    subject_id: Mapped[str] = mapped_column(index=True)
    """The alert or fault that it is about."""
    data: Mapped[dict[str, Any]] = mapped_column(JSON)


class ChannelRow(Table):
    """A channel, and how far it has got in the event log."""

    __tablename__ = "channels"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    settings: Mapped[dict[str, Any]] = mapped_column(SecretJson)
    """Its settings, with their secrets."""
    cursor: Mapped[int] = mapped_column(BigInteger)
    """The seq up to which every event has been delivered, parked or passed over."""
    last_result: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    parked: Mapped[list[dict[str, Any]]] = mapped_column(JSON)
    created_at: Mapped[datetime]


class TokenRow(Table):
    """An API token."""

    __tablename__ = "tokens"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[str]
    sha256: Mapped[str]
    """The token's hash. With 256 random bits, a quick hash is as safe as a slow one."""
    created_at: Mapped[datetime]


class SessionRow(Table):
    """A browser that is signed in."""

    __tablename__ = "sessions"

    id: Mapped[str] = mapped_column(primary_key=True)
    """The hash of its cookie."""
    token_sha256: Mapped[str]
    used_at: Mapped[datetime]
    """When it was last used, to within a day."""


class AuditRow(Table):
    """A record of who changed what."""

    __tablename__ = "audit"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    time: Mapped[datetime]
    by: Mapped[str]
    action: Mapped[str]
    subject_id: Mapped[str]
    detail: Mapped[str]


class SceneRow(Table):
    """A scan of a satellite scene. It waits until it has a `finished_at`."""

    __tablename__ = "scenes"
    __table_args__ = _NEVER_REUSE

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    request: Mapped[dict[str, Any]] = mapped_column(JSON)
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]
    message: Mapped[str | None]
    plume_count: Mapped[int | None]
    """The number of plumes found, or None if the scan failed."""
    geojson: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)


class DrainRow(Table):
    """A node that is given no camera."""

    __tablename__ = "drains"

    id: Mapped[str] = mapped_column(primary_key=True)
    """The node's name."""


class MarkRow(Table):
    """A number that must outlast a restart."""

    __tablename__ = "marks"

    id: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[int] = mapped_column(BigInteger)
