from pathlib import Path

import pytest

from plumewatch.errors import InputError
from plumewatch.offline.scoring import Onsets, Outcome, poisson_interval, summarise


@pytest.mark.parametrize(
    ("count", "interval"), [(0, (0, 3.6889)), (1, (0.0253, 5.5716)), (100, (81.364, 121.627))]
)
def test_the_interval_is_the_one_in_the_tables(count, interval):
    assert poisson_interval(count) == pytest.approx(interval, abs=1e-3)


def test_an_alert_before_the_onset_is_false_and_finds_nothing():
    summary = summarise(
        [Outcome(900, 600, [599]), Outcome(60, 0, [2, 30]), Outcome(1200, None, [5])]
    )
    assert (summary.fires, summary.fires_found, summary.median_delay_s) == (2, 1, 2)
    assert (summary.quiet_hours, summary.false_alerts, summary.false_alerts_per_hour) == (0.5, 2, 4)


@pytest.mark.parametrize(
    "text",
    [
        "file,onset_s\nfire/a.mp4,1.5\na.mp4,\n",
        "\ufeffMy clips;;\r\n\r\nNote; Onset_S ;FILE\r\nx;1,5;fire\\a.mp4\r\n;;\r\n;;a.mp4\r\n",
        '"file"\t"onset_s"\n./fire/a.mp4\t 1.50\na.mp4\n',
    ],
)
def test_onsets_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "o.csv").write_bytes(text.encode())
    onsets = Onsets(tmp_path / "o.csv")
    assert (onsets.of(Path("x/fire/a.mp4")), onsets.of(Path("x/a.mp4"))) == (1.5, None)
    with pytest.raises(InputError, match=r"no row for b\.mp4"):
        onsets.of(Path("b.mp4"))


@pytest.mark.parametrize(
    "row", ["a.mp4,1:30", 'a.mp4,"2,400"', "a.mp4,1,5", "a.mp4,-3", "b.mp4,7", ",7"]
)
def test_an_unclear_onset_names_its_line(tmp_path, row):
    (tmp_path / "o.csv").write_text(f"file,onset_s\nb.mp4,6\n{row}\n")
    with pytest.raises(InputError, match="line 3"):
        Onsets(tmp_path / "o.csv")


def test_a_fire_that_escalates_a_false_alert_is_found_and_later_alerts_are_counted():
    outcome = Outcome(100, 50, opened_s=[10, 70], escalated_s=[20, 53, 60])
    assert (outcome.delay_s, outcome.false_alerts, outcome.further_alerts) == (3, 1, 1)
    assert Outcome(100, 50, [53]).further_alerts == 0


def test_one_row_does_not_stand_for_two_recordings(tmp_path):
    (tmp_path / "o.csv").write_text("file,onset_s\ncam.mp4,6\n")
    onsets = Onsets(tmp_path / "o.csv")
    assert onsets.of(Path("a/cam.mp4")) == onsets.of(Path("a/cam.mp4")) == 6
    with pytest.raises(InputError, match="fits both"):
        onsets.of(Path("b/cam.mp4"))


def test_an_accent_matches_however_the_disk_stores_it(tmp_path):
    (tmp_path / "o.csv").write_text("file,onset_s\ncaf\u00e9.mp4,2\n", "utf-8")
    assert Onsets(tmp_path / "o.csv").of(Path("cafe\u0301.mp4")) == 2
