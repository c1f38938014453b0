"""From labelled pictures to a running service, with a tiny network and a few steps.

That training also learns is checked in `tests/models`.
"""

from tests.support.service import Service, run
from tests.support.squares import TINY, write_squares


def test_train_exports_a_model_that_the_service_runs(tmp_path):
    data, model = write_squares(tmp_path), tmp_path / "run/model.onnx"
    options = [f"--set={override}" for override in [*TINY, "schedule.epochs=2"]]
    done = run("train", "plume-n", "--data", data, "--out", model.parent, *options)
    assert done.returncode == 0, done.stderr

    with Service(tmp_path, "--model", model) as service:
        picture = (tmp_path / "1.jpg").read_bytes()
        reply = service.http.post("/api/v1/detect?min_score=0.001", content=picture)
    labels = {found["label"] for found in reply.raise_for_status().json()["detections"]}
    assert labels and labels <= {"smoke", "fire"}
