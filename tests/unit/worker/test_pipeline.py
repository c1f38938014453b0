"""Frames go in with their times, and findings come out: with no stream, threads or clock."""

import av
import pytest

from plumewatch.cameras.decoding import Frame
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.judge import AlertState, KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tamper import TamperCheck
from plumewatch.worker.pipeline import Networks, Pipeline
from tests.support.footage import yard_pictures


@pytest.fixture(scope="module")
def burning():
    return yard_pictures(10, 4)[::4]


@pytest.fixture
def pipeline(detector):
    return Pipeline(Networks(detector), Rules(), Policy())


def feed(pipeline, pictures, from_s=0, now_s=0):
    images = (av.VideoFrame.from_ndarray(picture, format="rgb24") for picture in pictures)
    frames = [Frame(image, from_s + n / 4, 0) for n, image in enumerate(images)]
    findings = (f for frame in frames for m in pipeline.feed([frame], now_s) for f in m.findings)
    return [finding for finding in findings if finding.change is Change.OPENED]


@pytest.mark.parametrize(("now_s", "reopened"), [(1059, []), (1061, ["2"])])
def test_a_dismissal_ends_by_the_callers_time(pipeline, burning, now_s, reopened):
    (opened,) = feed(pipeline, burning[:7])
    alert = KnownAlert(opened.alert_id, opened.subject, opened.baseline, AlertState.RESOLVED, 60)
    pipeline.review(alert, now_s=1000)
    assert [f.alert_id for f in feed(pipeline, burning[7:], 1.75, now_s)] == reopened


def test_a_picture_check_that_fails_loses_no_alarm(pipeline, burning, monkeypatch, caplog):
    monkeypatch.setattr(TamperCheck, "observe", lambda *_, **__: 1 / 0)
    assert len(feed(pipeline, burning[:7])) == 1
    assert "without the picture check" in caplog.text
