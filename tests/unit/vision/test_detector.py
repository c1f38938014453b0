import numpy as np
import onnx
import psutil
import pytest

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.errors import DeviceError, ModelError
from plumewatch.vision import cuda, devices
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.graphs import Graph
from plumewatch.vision.letterbox import canvas_shapes
from plumewatch.worker.messages import WorkerConfig
from plumewatch.worker.worker import load_alarm_detector

MODEL = ModelFile.read(SHIPPED_MODEL)


def with_metadata(**properties):
    model = onnx.load_from_string(MODEL.content)
    onnx.helper.set_model_props(model, properties)
    return ModelFile("edited.onnx", model.SerializeToString())


def test_the_shipped_model_is_small_and_sees_fire_and_smoke(detector, fire_picture):
    assert len(MODEL.content) <= 10_000_000
    assert {detection.label for detection in detector.detect(fire_picture)} == {"fire", "smoke"}
    assert detector.detect(np.zeros_like(fire_picture)) == []


def test_batching_changes_no_result(fire_picture):
    detector = Detector(MODEL, Device.CPU, max_batch=2, cores=2)
    fit = detector.fit(*fire_picture.shape[:2])
    canvases = [fit.place(p) for p in (fire_picture, fire_picture[:, ::-1], fire_picture // 2)]
    alone = [detector.infer([canvas])[0, :5] for canvas in canvases]
    np.testing.assert_allclose(detector.infer(canvases)[:, :5], alone, atol=1e-2)


def test_a_burst_of_frames_leaves_no_memory_behind_on_the_cpu():
    detector, process = Detector(MODEL, Device.CPU, max_batch=64, cores=2), psutil.Process()
    canvases, before = [detector.blank(detector.fit(1080, 1920))] * 64, process.memory_info().rss
    assert len(detector.infer(canvases)) == 64
    assert process.memory_info().rss - before < 150e6


def test_the_gpus_file_has_the_same_weights_in_fp16(detector, fire_picture):
    half = Detector(MODEL.for_gpu, Device.CPU)
    assert half.info.provenance == detector.info.provenance | {"precision": "fp16"}
    nodes = onnx.load_from_string(MODEL.for_gpu.content).graph.node
    assert [node.op_type for node in nodes if "pixels" in node.input] == ["Cast"]
    ours, theirs = (d.detect(fire_picture)[0] for d in (detector, half))
    assert (theirs.score, *theirs.box) == pytest.approx((ours.score, *ours.box), abs=0.01)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ModelFile("empty.onnx", b""), "empty.onnx is damaged or not ONNX"),
        (lambda: ModelFile("cut.onnx", MODEL.content[:100_000]), "cut.onnx is damaged"),
        (lambda: ModelFile("best.safetensors", b"12345678{}"), "needs plumewatch export"),
        (with_metadata, "no Plumewatch metadata"),
        (lambda: with_metadata(plumewatch='{"format": 2}'), "newer version"),
    ],
)
def test_a_bad_model_file_is_named_with_its_cause(make, words):
    with pytest.raises(ModelError, match=words):
        Detector(make(), Device.CPU)


def test_a_model_that_could_never_alarm_is_not_served(detector):
    info = detector.info.model_copy(update={"classes": ("cat", "dog")})
    with pytest.raises(ModelError, match="neither smoke nor fire"):
        load_alarm_detector(WorkerConfig(with_metadata(plumewatch=info.model_dump_json())))


@pytest.mark.parametrize("device", [Device.CUDA, Device.TENSORRT])
def test_a_gpu_that_does_not_work_is_an_error_and_auto_says_why(device, monkeypatch, tmp_path):
    # As if there were a driver, so that ONNX Runtime itself is asked, and finds no GPU.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cuda, "find_gpu", lambda: "a test's GPU")
    with pytest.raises(DeviceError, match=f"--device {device} cannot be used"):
        Detector(MODEL, device)
    runtime = Detector(MODEL, Device.AUTO).runtime
    assert runtime.device is Device.CPU
    assert runtime.lanes[0].session.get_providers() == ["CPUExecutionProvider"]
    assert "cuda" in runtime.reason


def test_an_engine_is_cached_under_all_that_it_depends_on(detector):
    graph = Graph(detector.info.model_copy(update={"size_px": 320}))
    options = devices.tensorrt_options(b"model", graph, 8, "gpu")
    assert options["trt_profile_min_shapes"] == "pixels:1x256x256x3"
    assert options["trt_profile_max_shapes"] == "pixels:8x384x384x3"
    others = [
        (b"other", graph, 8, "gpu"),
        (b"model", Graph(detector.info, canvas_shapes(640)), 8, "gpu"),
        (b"model", graph, 4, "gpu"),
        (b"model", graph, 8, "other gpu"),
    ]
    paths = {devices.tensorrt_options(*other)["trt_engine_cache_path"] for other in others}
    assert len(paths - {options["trt_engine_cache_path"]}) == 4


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_tensorrt_is_allowed_the_models_own_number_format_and_no_other(detector, precision):
    graph = Graph(detector.info.model_copy(update={"provenance": {"precision": precision}}))
    options = devices.tensorrt_options(b"model", graph, 8, "gpu")
    allowed = {name for name in ("fp16", "int8") if options[f"trt_{name}_enable"] == "True"}
    assert allowed == {precision} - {"fp32"}
