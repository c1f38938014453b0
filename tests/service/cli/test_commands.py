import json
import shutil
import subprocess
import sys
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from plumewatch.cameras.recordings import every_frame
from plumewatch.vision.pictures import encode_jpeg, read_picture
from tests.support.footage import ROAD, YARD, write_clip
from tests.support.network import eventually
from tests.support.service import PLUMEWATCH, environment, run


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_detect_reads_folders_and_goes_on_past_bad_files(invoke, tmp_path, media, fire_picture):
    (tmp_path / "a.JPG").write_bytes(original := encode_jpeg(fire_picture))
    (tmp_path / "b.png").write_text("not a picture")
    (tmp_path / "c.mp4").write_bytes(YARD.read_bytes()[:5000])
    (tmp_path / "d.jpg").write_bytes(original)
    shutil.copy(media / "calm.mp4", tmp_path / "e: calm.mp4")
    (tmp_path / "notes.txt").write_text("not looked at")

    result = invoke("detect", tmp_path, tmp_path / "absent.jpg", "--json", "--save", tmp_path)

    first, _, *video = lines(result)
    assert (first["source"], first["time_s"]) == (str(tmp_path / "a.JPG"), None)
    assert {detection["label"] for detection in first["detections"]} == {"fire", "smoke"}
    assert [line["time_s"] for line in video] == pytest.approx(
        [n / 15 for n in range(30)], abs=1e-3
    )
    assert all(line["detections"] == [] for line in video)
    assert result.returncode == 1
    complaints = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert len(complaints) == 3
    for complaint, name in zip(complaints, ["b.png", "c.mp4", "absent.jpg"], strict=True):
        assert name in complaint
    assert (tmp_path / "d.jpg").read_bytes() == original
    assert (read_picture(tmp_path / "d (2).jpg") != read_picture(tmp_path / "d.jpg")).any()


def test_detect_turns_a_phones_video_upright(invoke, tmp_path, fire_picture, detector):
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("h264", 15, {"crf": "12"})
        stream.codec_context.width, stream.codec_context.height = fire_picture.shape[:2]
        stream.set_display_rotation(90)
        sideways = cv2.rotate(fire_picture, cv2.ROTATE_90_CLOCKWISE)
        container.mux(
            stream.encode(av.VideoFrame.from_ndarray(sideways, "rgb24")) + stream.encode()
        )
    (line,) = lines(invoke("detect", tmp_path / "phone.mp4", "--json"))
    flames = next(d.box for d in detector.detect(fire_picture) if d.label == "fire")
    found = next(d["box"] for d in line["detections"] if d["label"] == "fire")
    assert found == pytest.approx(flames, abs=0.03)


def test_replay_finds_the_demos_fire_once_and_not_before_it_starts(invoke):
    yard, road = lines(invoke("replay", YARD, ROAD, "--json"))
    (alert,) = yard["alerts"]
    assert (alert["label"], yard["duration_s"]) == ("fire", 24)
    assert 3 < alert["opened_s"] < 8
    assert road == {"source": str(ROAD), "duration_s": 12, "alerts": []}


def test_replay_scores_against_onsets_keeps_to_zones_and_saves_what_it_saw(invoke, tmp_path):
    (tmp_path / "o.csv").write_text("file,onset_s\ntimber-yard.mp4,3\ngate-road.mp4,\nlost.mp4,1")
    options = ["--onsets", tmp_path / "o.csv", "--json"]
    yard, _, last = lines(invoke("replay", YARD, ROAD, *options, "--save", tmp_path))
    summary = last["summary"]
    assert (summary["fires_found"], summary["false_alerts"], summary["rows_not_scored"]) == (
        1,
        0,
        1,
    )
    assert summary["median_delay_s"] == pytest.approx(yard["alerts"][0]["opened_s"] - 3)
    assert summary["false_alerts_per_hour_95"] == pytest.approx([0, 3.689 * 3600 / 15], abs=0.1)
    frames = every_frame(tmp_path / "timber-yard.mp4")
    bannered = [frame.time_s for frame in frames if frame.picture()[-3, -3, 1] < 50]
    assert bannered[0] == pytest.approx(yard["alerts"][0]["opened_s"], abs=0.1)
    for frame in islice(every_frame(tmp_path / "timber-yard.mp4"), 0, None, 10):
        red, green, blue = np.moveaxis(frame.picture(), 2, 0)
        has_magenta = ((red > 180) & (green < 90) & (blue > 150)).sum() > 100
        assert has_magenta == (frame.time_s in bannered)

    camera = {"id": "a", "password": "b", "include": [[[0, 0.8], [0.2, 1], [0, 1]]]}
    (tmp_path / "camera.json").write_text(json.dumps(camera))
    assert (
        lines(invoke("replay", YARD, "--camera", tmp_path / "camera.json", "--json"))[0]["alerts"]
        == []
    )


def test_replay_reads_awkward_formats(invoke, shared_data):
    result = invoke("replay", shared_data / "clips/formats", "--json")
    assert result.returncode == 0
    assert [line["duration_s"] for line in lines(result)] == pytest.approx([65, 8, 26.6], abs=0.5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model", "absent.onnx"], "No such file"),
        (["--model", YARD], "not ONNX"),
        (["--device", "cuda"], "--device cuda cannot be used"),
        (["--media-dir", "absent"], "not a folder"),
        (["--database-url", "postgres-secret"], "--database-url must look like"),
    ],
)
def test_serve_fails_at_once_with_one_line(tmp_path, options, words):
    result = run("serve", "--port", 0, "--data-dir", tmp_path, *options, CUDA_VISIBLE_DEVICES="-1")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert words in line


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "plume-n", "--data", "d.yaml", "--out", "run"],
        ["export", "a.safetensors", "--out", "a.onnx"],
        ["evaluate", "--data", "d.yaml"],
        ["recipes"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_without_the_train_extra_a_command_says_how_to_install_it(arguments):
    missing = ["torch", "timm", "onnx", "yaml", "safetensors", "faster_coco_eval"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({missing})); import plumewatch.cli as c"
    )
    command = [sys.executable, "-c", f"{program}; c.main()", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "pip install '.[train]'" in result.stderr


@pytest.mark.parametrize("command", ["detect", "replay"])
def test_a_recording_that_was_only_partly_seen_is_an_error(invoke, tmp_path, command):
    def remux(name, spoil):
        options = {"movflags": "faststart"}
        with av.open(ROAD) as source, av.open(tmp_path / name, "w", options=options) as output:
            track = output.add_stream_from_template(source.streams.video[0])
            for number, packet in enumerate(islice(source.demux(), 90)):
                if spoil and number and packet.is_keyframe:
                    packet.update(bytes(packet)[:2000].ljust(packet.size, b"\0"))
                packet.stream = track
                output.mux(packet)
        return tmp_path / name

    damaged, cut = remux("damaged.mp4", spoil=True), remux("cut.mp4", spoil=False)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    result = invoke(command, damaged, cut, "--json")
    assert {line["source"] for line in lines(result)} == {str(damaged), str(cut)}
    assert result.returncode == 1
    assert "are damaged, and were not looked at" in result.stderr
    assert "of its 6.0 s" in result.stderr


def test_matroska_with_b_frames_has_its_whole_duration(invoke, tmp_path, fire_picture):
    clip = write_clip(tmp_path / "b.mkv", [fire_picture] * 10, fps=5, b_frames=3)
    assert lines(invoke("replay", clip, "--json"))[0]["duration_s"] == 2


def test_a_cameras_url_is_not_taken_for_a_file_or_quoted(invoke):
    result = invoke("detect", "rtsp://admin:hunter2@127.0.0.1:9/a")
    assert (result.returncode, "hunter2" in result.stderr) == (1, False)
    assert "reads files" in result.stderr


def test_stopping_a_service_that_is_still_starting_is_quiet(tmp_path):
    command = [*PLUMEWATCH, "serve", "--port", "0", "--data-dir", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as service:
        eventually((tmp_path / "plumewatch.db").exists)
        service.terminate()
        assert "Traceback" not in service.communicate(timeout=60)[1]


def test_a_client_command_loads_neither_the_database_nor_the_web_stack():
    heavy = ["sqlalchemy", "fastapi", "plumewatch_models"]
    program = f"import sys; sys.modules.update(dict.fromkeys({heavy})); import plumewatch.cli as c"
    command = [sys.executable, "-c", f"{program}; c.main()", "cameras", "--help"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
