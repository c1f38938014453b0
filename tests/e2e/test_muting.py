from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest

from tests.support.footage import write_clip, yard_pictures
from tests.support.service import Service


def test_a_snoozed_camera_records_shows_as_muted_and_calls_when_the_snooze_ends(tmp_path, media):
    service = Service(tmp_path, "--media-dir", media)
    with service, service.events() as events:
        camera = service.add("file://burning.mp4", snooze_s=3600)
        alert = events.next("alert.muted", muted=True)["data"]["id"]
    with service, service.events() as events:
        shown = service.get(f"cameras/{camera}")
        assert (shown["muted"], bool(shown["snoozed_until"])) == ("snooze", True)
        assert service.camera_stats(camera)["muted"] == "snooze"
        assert f'camera_muted{{camera_id="{camera}"}} 1.0' in service.http.get("/metrics").text

        service.patch(f"cameras/{camera}", snooze_s=1)
        events.next("camera.unmuted", camera_id=camera, reason="snooze")
        events.next("alert.opened", id=alert, muted=False, state="open")
        shown = service.get(f"cameras/{camera}")
        assert (shown["muted"], shown["snoozed_until"]) == (None, None)

        later = [f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (2, 3)]
        schedule = {"time_zone": "UTC", "armed": [{"start": later[0], "end": later[1]}]}
        assert service.patch(f"cameras/{camera}", schedule=schedule)["muted"] == "schedule"
        assert not service.get(f"alerts/{alert}")["muted"]
        assert service.patch(f"cameras/{camera}", sensitivity="high")["muted"] == "schedule"
        assert service.patch(f"cameras/{camera}", schedule=None)["sensitivity"] == "high"
        story = [entry["what"] for entry in service.get(f"alerts/{alert}/timeline")["items"]]
        assert [what for what in story if what != "escalated"] == ["opened", "unmuted", "announced"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"snooze_s": 1e9}, "snooze_s"),
        (
            {"schedule": {"time_zone": "Berlin", "armed": [{"start": "18:00", "end": "06:00"}]}},
            "Europe/Berlin",
        ),
        ({"schedule": {"time_zone": "UTC", "armed": []}}, "armed"),
        ({"exclude": [[[0, 0], [1, 0], [1, 0.6], [0, 0.6]]]}, "nothing to watch"),
    ],
)
def test_a_change_that_would_silence_a_camera_for_good_is_refused(service, fields, words):
    camera = service.add("file://calm.mp4", include=[[[0, 0], [1, 0], [1, 0.5]]], paused=True)
    before = service.get(f"cameras/{camera}")
    reply = service.http.patch(f"/api/v1/cameras/{camera}", json=fields | {"name": "other"})
    assert (reply.status_code, words in reply.text) == (422, True)
    assert service.get(f"cameras/{camera}") == before


def test_a_lookout_is_not_blind_between_its_frames(service, media):
    write_clip(media / "tower.mp4", yard_pictures(0, 1)[:3], fps=Fraction(1, 30), keyframe_gap_s=30)
    with service.events() as events:
        tower, site = (
            service.add("file://tower.mp4", preset=preset) for preset in ("lookout", "site")
        )
        events.next("camera.fault", camera_id=site)
        events.listen(2)
    assert service.get(f"cameras/{tower}")["state"] == "online"
