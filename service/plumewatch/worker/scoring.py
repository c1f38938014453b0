"""Scoring replays against the times at which their fires began."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from plumewatch.errors import InputError
from plumewatch.spreadsheets import read_sheet

_COLUMNS = {"file": "file", "onsets": "onset_s"}
_TAIL = 0.025


@dataclass(frozen=True)
class Outcome:
    duration_s: float
    onset_s: float | None
    """None if nothing burns."""
    opened_s: Sequence[float]
    escalated_s: Sequence[float] = ()

    @property
    def delay_s(self) -> float | None:
        """From the onset to the first alarm after it. A fire may join a false alert."""
        if self.onset_s is None:
            return None
        delays_s = (time_s - self.onset_s for time_s in (*self.opened_s, *self.escalated_s))
        return min((delay_s for delay_s in delays_s if delay_s >= 0), default=None)

    @property
    def further_alerts(self) -> int:
        """Those that opened once the fire was found. Only a person can tell if they are false."""
        if self.onset_s is None or (delay_s := self.delay_s) is None:
            return 0
        return sum(time_s - self.onset_s > delay_s for time_s in self.opened_s)

    @property
    def quiet_s(self) -> float:
        return self.duration_s if self.onset_s is None else min(self.onset_s, self.duration_s)

    @property
    def false_alerts(self) -> int:
        return sum(self.onset_s is None or time_s < self.onset_s for time_s in self.opened_s)


@dataclass(frozen=True)
class Summary:
    fires: int
    fires_found: int
    median_delay_s: float | None
    longest_delay_s: float | None
    further_alerts: int
    quiet_hours: float
    """The recordings without a fire, and the others up to their onsets."""
    false_alerts: int
    false_alerts_per_hour: float | None
    false_alerts_per_hour_95: tuple[float, float] | None
    """The exact Poisson interval."""


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    delays_s = [round(o.delay_s, 3) for o in outcomes if o.delay_s is not None]
    hours, wolves = sum(o.quiet_s for o in outcomes) / 3600, sum(o.false_alerts for o in outcomes)
    low, high = poisson_interval(wolves)
    return Summary(
        fires=sum(outcome.onset_s is not None for outcome in outcomes),
        fires_found=len(delays_s),
        median_delay_s=round(median(delays_s), 3) if delays_s else None,
        longest_delay_s=max(delays_s, default=None),
        further_alerts=sum(outcome.further_alerts for outcome in outcomes),
        quiet_hours=hours,
        false_alerts=wolves,
        false_alerts_per_hour=wolves / hours if hours else None,
        false_alerts_per_hour_95=(low / hours, high / hours) if hours else None,
    )


def poisson_interval(count: int) -> tuple[float, float]:
    """The means under which this count is not among the rarest 2.5% on either side."""

    def mean_at(most: int, chance: float) -> float:
        low, high = 0.0, 2.0 * count + 10
        for _ in range(50):
            mean = (low + high) / 2
            terms = (k * math.log(mean) - mean - math.lgamma(k + 1) for k in range(most + 1))
            low, high = (mean, high) if sum(map(math.exp, terms)) > chance else (low, mean)
        return low

    return mean_at(count - 1, 1 - _TAIL), mean_at(count, _TAIL)


class Onsets:
    """A CSV with the columns `file` and `onset_s`. An empty onset means that nothing burns."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[tuple[str, ...], float | None] = {}
        self._matched: dict[tuple[str, ...], Path] = {}
        is_header = set(_COLUMNS.values()).issubset
        sheet = read_sheet(path.read_bytes(), str(path), _COLUMNS, is_header, "file and onset_s")
        for row in sheet.rows:
            origin = f"{path}, line {row.line}"
            if row.overflows:
                raise InputError(f"{origin}: it has more cells than the header")
            key = _parts(row.cells["file"].replace("\\", "/"))
            onset_s = _seconds(row.cells["onset_s"], origin)
            if not key or self._rows.setdefault(key, onset_s) != onset_s:
                raise InputError(f"{origin}: it names no file, or one that has another onset above")

    @property
    def rows(self) -> int:
        return len(self._rows)

    def of(self, recording: Path) -> float | None:
        """The onset in the row whose `file` is the longest end of the recording's path."""
        parts = _parts(str(recording.absolute()))
        for start in range(len(parts)):
            if (key := parts[start:]) in self._rows:
                other = self._matched.setdefault(key, recording)
                if other.absolute() != recording.absolute():
                    raise InputError(
                        f"{self._path}: the row {Path(*key)} fits both {other} and {recording}; "
                        "give each a row that names its folder"
                    )
                return self._rows[key]
        raise InputError(f"{self._path} has no row for {recording}")


def _parts(path: str) -> tuple[str, ...]:
    """macOS may store an accent apart from its letter."""
    return Path(unicodedata.normalize("NFC", path)).parts


def _seconds(text: str, origin: str) -> float | None:
    if not text:
        return None
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", text):
        raise InputError(
            f"{origin}: the onset '{text}' could be thousands or have decimals: "
            f"write {re.sub('[.,]', '', text)} or {text}0"
        )
    # 1:30 is refused too, since a spreadsheet reads it as an hour and a half.
    if not re.fullmatch(r"[0-9]*[.,]?[0-9]+", text):
        raise InputError(
            f"{origin}: write the onset '{text}' as plain seconds, such as 90 or 2400.5"
        )
    return float(text.replace(",", "."))
