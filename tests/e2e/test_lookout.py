"""A lookout's slow stream is not taken for a lost one."""

from fractions import Fraction

from tests.support.footage import write_clip, yard_pictures


def test_a_lookout_is_not_blind_between_its_frames(service, media):
    write_clip(media / "tower.mp4", yard_pictures(0, 1)[:3], fps=Fraction(1, 30), keyframe_gap_s=30)
    with service.events() as events:
        tower, site = (
            service.add("file://tower.mp4", preset=preset) for preset in ("lookout", "site")
        )
        events.next("camera.fault", camera_id=site)
        events.listen(2)
    assert service.get(f"cameras/{tower}")["state"] == "online"
