"""Scoring replays against when and where their fires began."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from plumewatch.errors import InputError
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.spreadsheets import read_sheet
from plumewatch.vision.boxes import Box

_CORNERS = ("x1", "y1", "x2", "y2")
_COLUMNS = {"file": "file", "onsets": "onset_s"} | {corner: corner for corner in _CORNERS}
_NUMBER = r"[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]{1,2})?"
_TAIL = 0.025


def is_true_alert(time_s: float, box: Box, onset_s: float | None, place: Box | None) -> bool:
    """Whether an alert comes after the onset, and has its middle in the fire's place, if given."""
    x1, y1, x2, y2 = place or (-math.inf, -math.inf, math.inf, math.inf)
    is_there = x1 <= (box[0] + box[2]) / 2 <= x2 and y1 <= (box[1] + box[3]) / 2 <= y2
    return is_there and onset_s is not None and time_s >= onset_s


@dataclass(frozen=True)
class Outcome:
    """When one recording's alerts came, beside when its fire began."""

    duration_s: float
    onset_s: float | None
    """When the fire began, or None if nothing burns."""
    opened_s: Sequence[float]
    escalated_s: Sequence[float] = ()
    elsewhere: int | None = None
    """The false alerts that the fire's place has kept out of `opened_s`; None without a place."""

    @classmethod
    def of(
        cls,
        duration_s: float,
        onset_s: float | None,
        place: Box | None,
        findings: Iterable[tuple[float, Finding]],
    ) -> "Outcome":
        """The outcome of a replay's findings, each of which comes with its time."""
        opened_s, escalated_s, elsewhere = [], [], 0
        for time_s, finding in findings:
            subject = finding.subject
            if finding.change is Change.OPENED:
                if place is None or is_true_alert(time_s, subject.box, onset_s, place):
                    opened_s.append(time_s)
                else:
                    elsewhere += 1
            elif finding.change is Change.ESCALATED:
                # A box around a false alert and a fire that joined it may be centred on neither.
                boxes = [subject.box, *subject.flames, *subject.plumes]
                if any(is_true_alert(time_s, box, onset_s, place) for box in boxes):
                    escalated_s.append(time_s)
        return cls(duration_s, onset_s, opened_s, escalated_s, elsewhere if place else None)

    @property
    def delay_s(self) -> float | None:
        """The time from the onset to the first alarm after it. A fire may join a false alert."""
        if self.onset_s is None:
            return None
        delays_s = (time_s - self.onset_s for time_s in (*self.opened_s, *self.escalated_s))
        return min((delay_s for delay_s in delays_s if delay_s >= 0), default=None)

    @property
    def further_alerts(self) -> int:
        """How many alerts opened once the fire was found. Only a person can call them false."""
        if self.onset_s is None or (delay_s := self.delay_s) is None:
            return 0
        return sum(time_s - self.onset_s > delay_s for time_s in self.opened_s)

    @property
    def quiet_s(self) -> float:
        """The time in which an alert could count as false."""
        if self.onset_s is None or self.elsewhere is not None:
            return self.duration_s
        return min(self.onset_s, self.duration_s)

    @property
    def false_alerts(self) -> int:
        early = sum(self.onset_s is None or time_s < self.onset_s for time_s in self.opened_s)
        return early + (self.elsewhere or 0)


@dataclass(frozen=True)
class Scorecard:
    """The fires found and the false alerts in a set of recordings."""

    fires: int
    fires_found: int
    median_delay_s: float | None
    longest_delay_s: float | None
    further_alerts: int
    quiet_hours: float
    """The hours in which an alert could count as false."""
    false_alerts: int
    false_alerts_per_hour: float | None
    false_alerts_per_hour_95: tuple[float, float] | None
    """The exact Poisson interval."""


def summarise(outcomes: Sequence[Outcome]) -> Scorecard:
    delays_s = [round(o.delay_s, 3) for o in outcomes if o.delay_s is not None]
    hours, false = sum(o.quiet_s for o in outcomes) / 3600, sum(o.false_alerts for o in outcomes)
    low, high = poisson_interval(false)
    return Scorecard(
        fires=sum(outcome.onset_s is not None for outcome in outcomes),
        fires_found=len(delays_s),
        median_delay_s=round(median(delays_s), 3) if delays_s else None,
        longest_delay_s=max(delays_s, default=None),
        further_alerts=sum(outcome.further_alerts for outcome in outcomes),
        quiet_hours=hours,
        false_alerts=false,
        false_alerts_per_hour=false / hours if hours else None,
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
    """A spreadsheet with the columns `file` and `onset_s`. An empty onset means that nothing burns.

    The columns `x1`, `y1`, `x2` and `y2` may give a fire's place, in 0..1 of the picture.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[tuple[str, ...], tuple[float | None, Box | None]] = {}
        self._matched: dict[tuple[str, ...], Path] = {}
        is_header = {"file", "onset_s"}.issubset
        sheet = read_sheet(path.read_bytes(), str(path), _COLUMNS, is_header, "file and onset_s")
        for row in sheet.rows:
            origin = f"{path}, line {row.line}"
            if row.overflows:
                raise InputError(f"{origin}: it has more cells than the header")
            key = _parts(row.cells["file"].replace("\\", "/"))
            onset_s = _seconds(row.cells["onset_s"], origin, sheet.is_workbook)
            place = _place(row.cells, origin)
            if place and onset_s is None:
                raise InputError(f"{origin}: it gives a fire's box, but no onset")
            if not key or self._rows.setdefault(key, (onset_s, place)) != (onset_s, place):
                raise InputError(
                    f"{origin}: it names no file, or one that has another onset or box above"
                )

    @property
    def rows(self) -> int:
        return len(self._rows)

    def of(self, recording: Path) -> float | None:
        """The recording's onset."""
        return self._row(recording)[0]

    def place_of(self, recording: Path) -> Box | None:
        """Where its fire is, if the row says."""
        return self._row(recording)[1]

    def _row(self, recording: Path) -> tuple[float | None, Box | None]:
        """The row whose `file` is the longest end of the recording's path."""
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
    """A path's parts in composed form, since macOS may store an accent apart from its letter."""
    return Path(unicodedata.normalize("NFC", path)).parts


def _place(cells: Mapping[str, str], origin: str) -> Box | None:
    texts = [cells.get(corner, "") for corner in _CORNERS]
    if not any(texts):
        return None
    if all(re.fullmatch(_NUMBER, text) for text in texts):
        x1, y1, x2, y2 = (float(text.replace(",", ".")) for text in texts)
        if x1 < x2 <= 1 and y1 < y2 <= 1:
            return x1, y1, x2, y2
    given = ", ".join(f"{corner} '{text}'" for corner, text in zip(_CORNERS, texts, strict=True))
    raise InputError(
        f"{origin}: {given} is no box: write its left, top, right and bottom as shares of the "
        "picture from 0 to 1, such as 0.25, or leave all four empty"
    )


def _seconds(text: str, origin: str, is_workbook: bool) -> float | None:
    if not text:
        return None
    marks = "," if is_workbook else ".,"
    if re.fullmatch(rf"[1-9][0-9]{{0,2}}[{marks}][0-9]{{3}}", text):
        raise InputError(
            f"{origin}: the onset '{text}' could be thousands or have decimals: "
            f"write {re.sub('[.,]', '', text)} or {text}0"
        )
    # 1:30 is refused too, since a spreadsheet reads it as an hour and a half.
    if not re.fullmatch(_NUMBER, text):
        raise InputError(
            f"{origin}: write the onset '{text}' as plain seconds, such as 90 or 2400.5"
        )
    return float(text.replace(",", "."))
