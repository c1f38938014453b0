import json

import yaml

from tests.support.service import run
from tests.support.squares import TINY, write_squares


def test_ablate_resumes_keeps_one_budget_and_marks_what_was_not_run(tmp_path):
    rows = {box: {"recipe": "plume-n", "set": [f"loss.box={box}"]} for box in ("giou", "diou")}
    rows["giou"]["narrow"] = ["nms_iou=0.45"]
    (tmp_path / "grid.yaml").write_text(yaml.dump({"rows": rows, "narrow": TINY}))
    (tmp_path / "data").mkdir()
    data, out = write_squares(tmp_path / "data"), tmp_path / "out"
    command = ["ablate", tmp_path / "grid.yaml", "--data", data, "--out", out, "--narrow"]
    command += ["--row", "giou", "--set"]

    assert "unknown" in run(*command, "schedule.epochs=15", "--seeds", "1").stdout
    second = run(*command, "schedule.epochs=15")
    assert ("seed 0" in second.stderr, "seed 1" in second.stderr) == (False, True)
    assert second.stdout == (out / "table.md").read_text()
    table = {line.split(" | ")[0]: line.split(" | ") for line in second.stdout.splitlines()}
    mean, seeds, spread = table["| giou"][2:5]
    low, high = sorted(map(float, seeds.split(", ")))
    assert 0 < low < float(mean) < high
    assert abs(float(spread) - (high - low)) < 0.002
    assert table["| diou"][2] == "not run"
    outcome = json.loads(next(out.glob("giou-*/seed-1/outcome.json")).read_text())
    assert outcome["recipe"]["nms_iou"] == 0.45
    assert "other data, options or minutes" in run(*command, "schedule.epochs=16").stderr
