"""When a camera is muted: it still watches and records, but its alerts call nobody."""

import zoneinfo
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from plumewatch.store.tables import CameraRow

Muting = Literal["snooze", "schedule"]
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DAYS: tuple[Day, ...] = get_args(Day)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
# `zoneinfo` keeps only the last eight, and an alarm must not wait for a ninth to be read again.
_zone = cache(zoneinfo.ZoneInfo)


def _known_zone(name: str) -> str:
    try:
        _zone(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("it must be a name such as Europe/Berlin") from None
    return name


class Period(BaseModel):
    """Hours of some days. If `end` is not after `start`, they run on into the next day."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    days: Annotated[tuple[Day, ...], Field(min_length=1, max_length=7)] = _DAYS
    start: Annotated[str, StringConstraints(pattern=f"^{_CLOCK}$")]
    end: Annotated[str, StringConstraints(pattern=f"^({_CLOCK}|24:00)$")]

    def holds(self, local: datetime) -> bool:
        clock = f"{local:%H:%M}"
        today, yesterday = (_DAYS[(local - timedelta(n)).weekday()] in self.days for n in (0, 1))
        if self.start < self.end:
            return today and self.start <= clock < self.end
        return (today and clock >= self.start) or (yesterday and clock < self.end)


class Schedule(BaseModel):
    """The hours in which a camera is armed, by its site's clocks. At all others it is muted."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    time_zone: Annotated[str, Field(max_length=64), AfterValidator(_known_zone)]
    armed: Annotated[tuple[Period, ...], Field(min_length=1, max_length=50)]

    def is_armed(self, now: datetime) -> bool:
        local = now.astimezone(_zone(self.time_zone))
        return any(period.holds(local) for period in self.armed)

    def in_words(self) -> str:
        periods = (
            f"{'daily' if set(p.days) == set(_DAYS) else ' '.join(p.days).title()} "
            f"{p.start} to {p.end}"
            for p in self.armed
        )
        return f"{', '.join(periods)} ({self.time_zone})"


def muting(camera: CameraRow, now: datetime) -> Muting | None:
    """Why the camera is muted now, if it is."""
    if camera.snoozed_until and now < camera.snoozed_until:
        return "snooze"
    if camera.schedule and not Schedule.model_validate(camera.schedule).is_armed(now):
        return "schedule"
    return None
