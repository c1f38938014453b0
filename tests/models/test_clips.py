"""The shipped model and the default settings, on real fires and real quiet scenes."""

import json

from tests.support.service import run


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_default_settings_keep_their_promise_on_the_clips(shared_data):
    fire, quiet = (
        lines(run("replay", shared_data / "clips" / k, "--json")) for k in ("fire", "quiet")
    )
    assert (len(fire), len(quiet)) == (20, 19)
    assert sum(bool(clip["alerts"]) for clip in fire) >= 19
    assert max(len(clip["alerts"]) for clip in fire) == 1
    assert not any(clip["alerts"] for clip in quiet)
