"""A detector on a device: whether it agrees with the CPU, and how fast it is. It needs no torch."""

import time

import numpy as np

from benchmarks.gpu.figures import Figures
from plumewatch.assets import SHIPPED_MODEL
from plumewatch.offline.capacity import sample_fire, throughput
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device, usable_cores

TIMED_S = 2.0
CPU_SIZES = (1, 2)
SHIPPED_SIZES = (1, 8, 32, 64)
# As a share, since random weights give scores of 0.005.
_SCORE_SHARE = 0.1
_SCORE_FLOOR = 1e-4
_COMPARED_SCORES = 10
_ROUNDS = 5


def load(model: ModelFile, device: Device, max_batch: int, figures: Figures) -> Detector:
    """A detector, loaded as a worker loads it."""
    began_at = time.monotonic()
    detector = Detector(model, device, max_batch, usable_cores())
    ready_s = round(time.monotonic() - began_at, 1)
    figures.add(model=detector.name, ready_s=ready_s, cuda_graph=detector.runtime.has_cuda_graph)
    return detector


def compare_with_cpu(model: ModelFile, detector: Detector, figures: Figures) -> None:
    """Compare a detector with the CPU's on full batches, since only those run on the CUDA graph."""
    cpu, fit, fire = Detector(model, Device.CPU), detector.fit(1080, 1920), sample_fire()
    pair, copies = [fit.place(fire), fit.place(fire[::-1] // 2)], detector.runtime.max_batch // 2
    # Two orders, since a graph that replays old memory repeats its answer.
    orders = (pair, pair[::-1])
    got = np.stack([detector.infer(order * copies) for order in orders])
    wanted = np.stack([np.tile(cpu.infer(order), (copies, 1, 1)) for order in orders])
    got, wanted = (rows[..., :_COMPARED_SCORES, 4] for rows in (got, wanted))
    figures.add(score_error_to_cpu=round(float(np.abs(got - wanted).max()), 5))
    np.testing.assert_allclose(got, wanted, _SCORE_SHARE, _SCORE_FLOOR)


def check_shipped(device: Device, figures: Figures) -> None:
    model = ModelFile.read(SHIPPED_MODEL)
    sizes = CPU_SIZES if device is Device.CPU else SHIPPED_SIZES
    detector = load(model, device, sizes[-1], figures)
    labels = sorted({detection.label for detection in detector.detect(sample_fire())})
    figures.add(found_in_sample=labels)
    assert "fire" in labels, "it does not find the sample fire"
    fit = detector.fit(1080, 1920)
    for batch in sizes:
        figures.add(batch=batch, canvas=fit.canvas, fps=round(throughput(detector, batch, TIMED_S)))
    for order, batches in (("same", sorted(sizes * _ROUNDS)), ("changing", sizes * _ROUNDS)):
        began_at = time.monotonic()
        for batch in batches:
            detector.infer([detector.blank(fit)] * batch)
        batch_ms = 1000 * (time.monotonic() - began_at) / len(batches)
        figures.add(batch_sizes=order, mean_batch_ms=round(batch_ms, 2))
    # Last, so that a near miss here does not cost the timings.
    compare_with_cpu(model, detector, figures)
