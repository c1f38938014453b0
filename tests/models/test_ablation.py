import json

import yaml

from tests.support.commands import run_here
from tests.support.squares import TINY, write_squares


def test_ablate_resumes_keeps_one_budget_and_marks_what_was_not_run(tmp_path):
    rows = {box: {"recipe": "plume-n", "set": [f"loss.box={box}"]} for box in ("giou", "diou")}
    rows["giou"]["narrow"] = ["nms_iou=0.45"]
    (tmp_path / "grid.yaml").write_text(yaml.dump({"rows": rows, "narrow": TINY}))
    (tmp_path / "data").mkdir()
    data, out = write_squares(tmp_path / "data"), tmp_path / "out"
    command = ["ablate", tmp_path / "grid.yaml", "--data", data, "--out", out, "--narrow"]
    command += ["--row", "giou", "--set"]

    assert "unknown" in run_here(*command, "schedule.epochs=15", "--seeds", "1").stdout
    second = run_here(*command, "schedule.epochs=15")
    assert ("seed 0" in second.stderr, "seed 1" in second.stderr) == (False, True)
    assert second.stdout == (out / "table.md").read_text()
    files = sorted(out.glob("giou-*/seed-*/outcome.json"))
    outcomes = [json.loads(file.read_text()) for file in files]
    assert [outcome["recipe"]["nms_iou"] for outcome in outcomes] == [0.45, 0.45]
    low, high = sorted(outcome["scores"]["map50_95"] for outcome in outcomes)
    assert 0 < low < high

    # Both seeds may reach an mAP50 of 1, which would show nothing of the arithmetic.
    for file, outcome, map50 in zip(files, outcomes, (0.7, 0.4), strict=True):
        outcome["scores"]["map50"] = map50
        file.write_text(json.dumps(outcome))
    lines = run_here(*command, "schedule.epochs=15").stdout.splitlines()
    table = {line.split(" | ")[0]: line.split(" | ") for line in lines}
    assert table["| giou"][2:5] == ["0.550", "0.700, 0.400", "0.300"]
    assert table["| diou"][2] == "not run"
    assert "other data, options or minutes" in run_here(*command, "schedule.epochs=16").stderr
