"""Scoring against where a fire is, as well as when it began."""

from pathlib import Path

import pytest

from plumewatch.errors import InputError
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.offline.scoring import Onsets, Outcome, is_true_alert, summarise
from plumewatch.vision.boxes import enclosing

PLACE, FLAME, LAMP = (0.1, 0.5, 0.25, 1.0), (0.15, 0.6, 0.2, 0.7), (0.4, 0.6, 0.45, 0.7)
HEADER = "file,onset_s,x1,y1,x2,y2"


def finding(time_s, change, *flames):
    subject = Subject(0.7, enclosing(list(flames)), flames)
    return time_s, Finding(change, "1", subject, Baseline.of(subject))


def read(tmp_path, text):
    (tmp_path / "o.csv").write_text(text)
    return Onsets(tmp_path / "o.csv")


@pytest.mark.parametrize(
    ("time_s", "box", "onset_s", "place", "is_true"),
    [
        (10, FLAME, 10, PLACE, True),
        (9, FLAME, 10, PLACE, False),
        (10, LAMP, 10, PLACE, False),
        (10, (0, 0, 1, 1), 10, PLACE, False),
        (10, LAMP, 10, None, True),
        (10, LAMP, None, None, False),
    ],
)
def test_a_true_alert_is_after_the_onset_and_on_the_fire(time_s, box, onset_s, place, is_true):
    assert is_true_alert(time_s, box, onset_s, place) == is_true


@pytest.mark.parametrize(
    ("place", "delay_s", "false", "further", "quiet_s"),
    [(PLACE, 20, 2, 0, 100), (None, 2, 1, 1, 10)],
)
def test_an_alert_elsewhere_is_false_if_a_place_is_given(place, delay_s, false, further, quiet_s):
    findings = [finding(t, Change.OPENED, box) for t, box in ((5, FLAME), (12, LAMP), (30, FLAME))]
    outcome = Outcome.of(100, 10, place, findings)
    assert (outcome.delay_s, outcome.false_alerts) == (delay_s, false)
    assert (outcome.further_alerts, outcome.quiet_s) == (further, quiet_s)


def test_a_false_alert_finds_the_fire_only_when_the_fire_escalates_it():
    findings = [
        finding(5, Change.OPENED, LAMP),
        finding(12, Change.ESCALATED, LAMP),
        finding(15, Change.UPDATED, LAMP, FLAME),
    ]
    summary = summarise([Outcome.of(3600, 10, PLACE, findings)])
    assert (summary.fires_found, summary.false_alerts_per_hour) == (0, 1)
    findings.append(finding(18, Change.ESCALATED, LAMP, FLAME))
    assert Outcome.of(3600, 10, PLACE, findings).delay_s == 8


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na.mp4,3E+00,1e-1,.5,0.250,1\nb.mp4,3,,,,\nc.mp4\n",
        "File;Y2;X2;Y1;X1;Onset_s\na.mp4;1;0,25;0,5;0,1;3\nb.mp4;;;;;3\nc.mp4;;;;;\n",
    ],
)
def test_any_row_may_give_a_place(tmp_path, text):
    onsets = read(tmp_path, text)
    rows = [(onsets.of(Path(f"{n}.mp4")), onsets.place_of(Path(f"{n}.mp4"))) for n in "abc"]
    assert rows == [(3, PLACE), (3, None), (None, None)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,3,64,180,160,360", "from 0 to 1"),
        ("a.mp4,3,10%,50%,25%,100%", "from 0 to 1"),
        ("a.mp4,3,0.5,0.5,0.2,0.2", "left, top, right and bottom"),
        ("a.mp4,3,0.1,0.5,,1", "x2 ''"),
        ("a.mp4,3,nan,0.5,0.25,1", "x1 'nan'"),
        ("a.mp4,,0.1,0.5,0.25,1", "no onset"),
        ("b.mp4,3,0.1,0.5,0.25,1", "another onset or box"),
    ],
)
def test_an_unclear_place_names_its_line_and_the_cause(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read(tmp_path, f"{HEADER}\nb.mp4,3\n{row}\n")
