from datetime import datetime

import pytest

from plumewatch.hub.cameras.muting import Schedule

NIGHTS = Schedule.model_validate(
    {
        "time_zone": "Europe/Berlin",
        "armed": [
            {"days": ["fri"], "start": "18:00", "end": "06:00"},
            {"days": ["sun"], "start": "00:00", "end": "24:00"},
        ],
    }
)


@pytest.mark.parametrize(
    ("utc", "armed"),
    [
        # Friday 23 October 2026 is in summer time, which ends on the Sunday.
        ("2026-10-23T03:00", False),
        ("2026-10-23T15:59", False),
        ("2026-10-23T16:00", True),
        ("2026-10-24T03:59", True),
        ("2026-10-24T04:00", False),
        ("2026-10-24T22:00", True),
        ("2026-10-25T22:59", True),
        ("2026-10-25T23:00", False),
        ("2026-10-30T16:00", False),
        ("2026-10-30T17:00", True),
    ],
)
def test_a_schedule_follows_the_sites_clocks_overnight_and_out_of_summer_time(utc, armed):
    assert NIGHTS.is_armed(datetime.fromisoformat(f"{utc}Z")) == armed
